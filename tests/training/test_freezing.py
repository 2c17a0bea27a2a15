"""Frozen layers: what trains, and that their cache changes no result."""

import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    FAMILIES,
    NO_DROPOUT,
    assert_same_weights,
    cli,
    finish,
    refusal,
    runs,
    start,
    train,
    wait_for,
    weights,
)
from safetensors.torch import load_file

import persuasion
from persuasion.base.cache import frozen_dir, frozen_shards
from persuasion.base.files import disk_use
from persuasion.models import freezing
from persuasion.models.random import TINY, make_random_model
from persuasion.training import frozen_states

TEXTS = ["Everyone is switching. Why haven't you?", "", "no", "The printer is a heap of junk"]


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    root = tmp_path_factory.mktemp("deep")

    def folder(family="bert"):
        if not (root / family).exists():
            make_random_model(family, root / family, TINY | {"num_hidden_layers": 4})
        return root / family

    return folder


@pytest.fixture
def frozen(small_run, deep):
    return [*small_run, f"model.name={deep()}", "model.freeze=2", "model.layers=3"]


@pytest.fixture
def computed(monkeypatch):
    """The texts that go through frozen layers, but for the check when a model is built."""
    texts, alone = [], freezing.FrozenPart._computed

    def counted(self, batch):
        texts.extend(tuple(text) for text in batch.texts if list(text) != freezing.PROBE)
        return alone(self, batch)

    monkeypatch.setattr(freezing.FrozenPart, "_computed", counted)
    return texts


@pytest.mark.parametrize("family", [*FAMILIES, "mpnet", "modernbert"])
def test_the_cache_changes_no_result(frozen, deep, family):
    command = [*frozen, f"model.name={deep(family)}", "head=evidence", "lr=1e-3"]
    without = train(*command, "cache_gb=0", "output_dir=without")
    assert not frozen_shards()
    cold, warm = train(*command, "output_dir=cold"), train(*command, "output_dir=warm")
    assert frozen_shards() and without.hash == cold.hash
    assert_same_weights(cold, warm)
    assert_same_weights(without, cold, 2e-5)
    texts = persuasion.load_corpus(persuasion.compose("data=demo").data).validation
    by_id, stored = dict(zip(texts.ids, texts.texts, strict=True)), cold.scores("validation")
    again = persuasion.load(cold.path).score([by_id[text_id] for text_id in stored.ids])
    np.testing.assert_allclose(again, stored.values, atol=1e-5)


def test_only_the_layers_between_train_and_transformers_loads_them(frozen, deep):
    from transformers import AutoModel

    saved = AutoModel.from_pretrained(train(*frozen).model / "weights/backbone").state_dict()
    before = load_file(deep() / "model.safetensors")
    changed = {name for name in saved if not torch.equal(saved[name], before[name])}
    assert {name.split(".")[2] for name in changed if "pooler" not in name} == {"2"}
    assert not any(".layer.3." in name for name in saved)


def test_lora_trains_only_above_the_frozen_layers(frozen, deep):
    adapter = weights(train(*frozen, f"model.name={deep('llama')}"))
    moved = {n.split(".layers.")[1][0] for n, w in adapter.items() if "lora_B" in n and w.any()}
    assert moved == {"2"}


def test_two_parts_give_the_gradient_of_one(frozen, monkeypatch):
    in_two = train(*frozen, *NO_DROPOUT, "lr=1e-3")
    monkeypatch.setattr(freezing, "FrozenPart", lambda *_: None)
    assert_same_weights(in_two, train(*frozen, *NO_DROPOUT, "lr=1e-3", "output_dir=one"), 2e-5)


@pytest.mark.slow
def test_a_text_is_computed_once_for_all_epochs_folds_seeds_and_cells(frozen, computed):
    cli("train", "-m", *frozen, "seed=0,1", "head=flat,evidence", "folds=2", "fold=all")
    probes = 3 * len(runs())  # of the memory that a token takes
    assert len(runs()) == 8 and len(computed) - probes == len(set(computed)) > 23


@pytest.mark.parametrize("more", ["model.freeze=0", "model.freeze=3", "precision=bf16"])
def test_any_depth_trains_and_predicts(frozen, more):
    run = train(*frozen, more, "gradient_checkpointing=true")
    assert len(persuasion.load(run.path).predict(TEXTS)) == 4


@pytest.mark.skipif(torch.cuda.is_available(), reason="int8 is for a CPU")
def test_int8_layers_give_nearly_the_scores_of_fp32_and_save_the_same_weights(frozen, monkeypatch):
    exact, quick = (train(*frozen, "lr=1e-3", f"precision={name}") for name in ("fp32", "int8"))
    shards = [next(run.model.rglob("frozen-*")).read_bytes() for run in (exact, quick)]
    assert shards[0] == shards[1] and len({path.parent for path in frozen_shards()}) == 2
    int8, fp32 = (
        persuasion.load(quick.path, precision=name).score(TEXTS) for name in (None, "fp32")
    )
    assert 0 < abs(int8 - fp32).max() < 0.03 and "int8" in (quick.model / "README.md").read_text()
    assert 0 < abs(exact.scores("test").values - quick.scores("test").values).max() < 0.03

    monkeypatch.setattr("persuasion.execution.hardware.has_int8", lambda: False)
    assert (persuasion.load(quick.path).score(TEXTS) == fp32).all()
    assert "x86" in refusal("train", *frozen, "precision=int8")
    assert "x86" in refusal("predict", exact.path, "--text", "a", "--precision", "int8")


@pytest.mark.skipif(torch.cuda.is_available(), reason="int8 is for a CPU")
def test_int8_says_where_it_cannot_apply(frozen, deep):
    grid = ["model.freeze=0,1", "precision=int8,fp32", "epochs=1", "ensemble.method=mean"]
    printed = cli("train", "-m", *(word for word in frozen if "freeze" not in word), *grid)
    assert "int8 needs model.freeze" in printed.err and "mean of 3" in printed.out + printed.err
    whole = next(run for run in runs() if run.result["identity"]["training"].get("freeze") == 0)
    assert "changes nothing" in cli("predict", whole.path, "--text=a", "--precision=int8").err
    assert "decoder" in refusal("train", *frozen, f"model.name={deep('llama')}", "precision=int8")


def test_depths_precisions_and_models_never_share_states(frozen, deep):
    for more in ("seed=1", "model.freeze=1", "precision=bf16", f"model.name={deep('xlm-roberta')}"):
        train(*frozen, "epochs=1", more)
    train(*frozen, "epochs=1", "model.layers=4")  # what lies above changes nothing
    assert len({path.parent for path in frozen_shards()}) == 4


def test_too_many_layers_are_refused(frozen):
    assert "4 layers" in refusal("train", *frozen, "model.layers=5")
    assert "3 layers under model.layers" in refusal("train", *frozen, "model.freeze=4")


def test_the_cache_keeps_its_bound_and_the_result_stands(frozen):
    whole = train(*frozen, "output_dir=whole")
    room, old = sum(frozen_shards().values()) // 2, set(frozen_shards())
    train(*frozen, "model.freeze=1", f"cache_gb={room / 1e9}")
    assert 0 < sum(frozen_shards().values()) <= room and not old >= set(frozen_shards())
    printed = cli("train", *frozen, f"cache_gb={room / 1e9}", "output_dir=short").err
    assert "Raise cache_gb" in printed and sum(frozen_shards().values()) <= room
    assert_same_weights(whole, runs("short")[0], 1e-4)


def test_a_damaged_shard_is_computed_again_and_clean_empties_the_cache(frozen):
    first = train(*frozen)
    for shard in list(frozen_shards())[:3]:
        shard.write_bytes(shard.read_bytes()[:-9])
    assert_same_weights(first, train(*frozen, "output_dir=again"), 2e-5)
    cli("clean", "--cache", "--yes")
    assert not frozen_shards() and first.has_weights


def test_mapped_states_outlive_their_files():
    states = frozen_states.StatesOnDisk("maker", 1e9, 8)
    states.fill([[1, 2], [3]], lambda texts: [torch.tensor(t)[:, None] * 1.0 for t in texts])
    shutil.rmtree(frozen_dir())
    assert states.get([1, 2]).tolist() == [[1.0], [2.0]] and states.get([4]) is None


def test_predicting_leaves_no_text_in_the_cache(frozen):
    run, before = train(*frozen), frozen_shards()
    persuasion.load(run.path).predict(TEXTS)
    assert frozen_shards() == before


def test_an_ensemble_stores_and_runs_a_frozen_part_once(frozen, computed):
    cli("train", "-m", *frozen, "seed=0,1,2", "ensemble.method=mean")
    members = [run for run in runs() if not run.is_ensemble]
    (ensemble,) = (run for run in runs() if run.is_ensemble)
    assert len({path.stat().st_ino for path in Path("runs").rglob("frozen-*")}) == 1
    copy = shutil.copytree(ensemble.model, "copy")
    assert len(list(Path(copy).rglob("frozen-*"))) == 1
    assert disk_use([copy]) < sum(disk_use([run.model]) for run in members)

    alone = np.mean([persuasion.load(run.path).score(TEXTS) for run in members], axis=0)
    model = persuasion.load(copy)
    computed.clear()
    np.testing.assert_allclose(model.score(TEXTS), alone, atol=1e-5)
    assert len(computed) == len(TEXTS)


@pytest.mark.slow
def test_several_writers_and_ranks_fill_one_cache_once(frozen):
    command = [*frozen, *NO_DROPOUT, "lr=1e-3"]
    finish(start("train", "-m", *command, "seed=0,1", "jobs=2", "keep=all"))
    names = [bytes(n) for path in frozen_shards() for n in load_file(path)["names"].numpy()]
    assert len(names) == len(set(names)) > 23
    shutil.rmtree(frozen_dir())
    finish(start("train", *command, "devices=2", "output_dir=ranks"))
    (alone,) = (run for run in runs() if run.result["axes"]["seed"] == "0")
    assert_same_weights(alone, runs("ranks")[0], 2e-5)


@pytest.mark.slow
def test_a_kill_while_the_cache_fills_costs_no_result(frozen):
    command = [*frozen, "limit=280", "epochs=1", "lr=1e-3"]
    process = start("train", *command)
    wait_for(frozen_shards, process)
    process.kill()
    finish(process, -signal.SIGKILL)
    resumed = train(*command)
    assert not list(frozen_dir().rglob("*.partial"))
    assert_same_weights(resumed, train(*command, "cache_gb=0", "output_dir=plain"), 2e-5)
