"""Composing settings, and what a mistake in them says."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    OWN_CONFIGS,
    ROOT,
    QuietHandler,
    cli,
    finish,
    refusal,
    runs,
    serving,
    start,
    table,
    train,
)

import persuasion
from persuasion.base.files import CONF
from persuasion.config.settings import flatten
from persuasion.formats import hashes
from persuasion.pipeline.checks import check_settings
from persuasion.pipeline.training_plan import TrainingPlan


@pytest.mark.parametrize(
    "group",
    sorted(path.parent.name for path in {p.parent: p for p in CONF.glob("*/*.yaml")}.values()),
)
def test_every_config_composes(group):
    for path in (CONF / group).glob("*.yaml"):
        chosen = check_settings(persuasion.compose(f"{group}={path.stem}")).to_dict()[group]
        assert path.stem.startswith(chosen.get("alias") or chosen["name"])


def test_the_rate_comes_from_the_command_line_then_the_model_then_the_recipe():
    def rate(*overrides):
        return persuasion.compose(*overrides).effective_lr

    assert (rate(), rate("model=llama-2-7b"), rate("model=llama-2-7b", "lr=1e-3")) == (
        5e-5,
        5e-4,
        1e-3,
    )
    assert rate("model=llama-2-7b", "model.name=/models/copy") == 5e-4


def test_the_best_recipe_is_what_was_cross_validated():
    assert persuasion.compose("recipe=best").model.alias == "roberta-base"
    rates = {"minilm": 3e-4, "roberta-base": 4e-5, "mpnet": 1e-4, "modernbert": 8e-5}
    for model, rate in rates.items():
        best = persuasion.compose(f"model={model}", "recipe=best").to_dict()
        tried = persuasion.compose(f"model={model}", "recipe=small", "epochs=4", f"lr={rate}")
        assert best | {"recipe": None} == tried.to_dict() | {"recipe": None}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["epoch=1"], "no setting 'epoch'. Did you mean 'epochs'?"),
        (["-m", "seed=0,1", "modle=minilm"], "Did you mean 'model'?"),
        (["+sed=1"], "Did you mean 'seed'?"),
        (["+recipe.warm_up=1"], "Did you mean 'recipe.warmup'?"),
        (["+data.extra.more.file=x"], "+data.extra.NAME.path=FILE"),
        (["recipe.warm_up=0.1"], "Did you mean 'recipe.warmup'?"),
        (["model=bert-bse"], "Did you mean 'bert-base'?"),
        (["-m", "loss=bce,wieghted"], "Did you mean 'weighted'?"),
        (["sweeps=table6"], "Choose from:"),
        (["vision=null"], "no vision=null. Choose from: none, siglip."),
        (["-m", "metric=hF1,nan"], "no metric=nan."),
        (["head.dense=false"], "another choice of head="),
        (["head=flat", "head.dense=maybe"], "head.dense=maybe"),
        (["head=flat", "+head.dence=true"], "Did you mean 'dense'?"),
        (["system=fralak", "system.cell=cnn"], "'rnn', 'gru' or 'lstm'"),
        (["threshold=fixed", "threshold.value=2"], "less than or equal to 1"),
        (["lr=fast"], "lr: Value 'fast'"),
        (["batch_size=0"], "at least 1"),
        (["keep=some"], "best, all, none"),
        (["seed=0,1"], "Add -m"),
        (["seed"], "key=value"),
        (["data=custom"], "data.train=FILE"),
        (["data=custom", "data.train=absent.csv"], "absent.csv: there is no such file"),
        (["model.name=./absent/folder"], "no such folder"),
        (["--from", "absent.yaml"], "no such file"),
    ],
    ids=str,
)
def test_a_mistake_gets_a_short_message_and_leaves_nothing(arguments, expected):
    message = refusal("train", *arguments)
    assert expected in message and len(message.splitlines()) <= 2
    assert not list(Path().iterdir())


def test_a_secret_in_a_url_is_refused_unseen():
    message = refusal(
        "train", "translate=openai", "translate.base_url='http://me:hunter2@127.0.0.1/v1'"
    )
    assert "OPENAI_BASE_URL" in message and "hunter2" not in message


@pytest.mark.slow
def test_gated_unknown_and_unreachable_models_each_name_their_fix():
    class Hub(QuietHandler):
        def do_HEAD(self):
            status, code = (401, "GatedRepo") if "llama" in self.path else (404, "RepoNotFound")
            self.reply(status, headers={"X-Error-Code": code})

    with serving(Hub) as url:
        environment = os.environ | {"HF_ENDPOINT": url, "HF_HOME": "hub", "HF_TOKEN": "hf_secret"}
        arguments = ["-m", "model=llama-2-7b,hatebert", "dry_run=true"]
        online = finish(start("train", *arguments, env=environment), code=4)
        offline = finish(start("train", env=environment | {"HF_HUB_OFFLINE": "1"}), code=1)

    assert "hf auth login" in online.out and "the hub does not have it" in online.out
    assert "out of reach" in offline.err
    assert not any(word in "".join(online[1:] + offline[1:]) for word in ("Traceback", "hf_secret"))


def test_the_hash_covers_what_changes_the_result_and_nothing_else(small_run, tiny):
    def hashed(*overrides):
        return TrainingPlan(persuasion.compose(*small_run, *overrides)).hash

    Path("elsewhere").symlink_to(tiny())
    neutral = [
        "devices=2",
        "output_dir=x",
        "keep=none",
        "token_budget=9",
        "fast=false",
        "precision=fp32",
    ]
    neutral += ["model.name=elsewhere", "model.lora.rank=2", "recipe.lr=1", "data=auto"]
    assert {hashed(override) for override in neutral} == {hashed()}

    changes = [
        "seed=1",
        "lr=1",
        "limit=9",
        "style=raw",
        "head=flat",
        "loss=weighted",
        "precision=bf16",
    ]
    changes += [
        "threshold=per_class",
        "recipe.warmup=0.5",
        "model.max_length=9",
        f"model.name={tiny('roberta')}",
    ]
    assert len({hashed(), *map(hashed, changes)}) == len(changes) + 1


def test_hashes_stay_what_they_were_so_that_stored_runs_are_found():
    assert TrainingPlan(persuasion.compose("data=demo", "system=tfidf")).hash == "f405ddfbbf5a"
    assert (
        TrainingPlan(
            persuasion.compose(
                *("data=demo", "model=minilm", "recipe=paper"),
                "precision=fp32",
                f"model.revision={MINILM}",
            )
        ).hash
        == "be235480b720"
    )


MINILM = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"


@pytest.mark.slow
def test_a_setting_added_later_orphans_no_run_sweep_or_study_and_regroups_no_folds(small_run):
    commands = [
        ["-m", *small_run, "epochs=1", "head=flat", "folds=2", "fold=0,1"],
        ["system=tfidf", "system.c=1,9", "trials=1", "limit=9", "tracking=false"],
    ]
    cli("train", *commands[0])
    cli("train", *commands[1])
    shutil.rmtree(runs()[0].path)  # the later release trains this fold
    before = sorted(Path("runs").glob("s*/*.json"))

    # A later release, with one more key in every section of the settings, and in our parts.
    for folder in ("persuasion", "conf", "sweeps"):
        shutil.copytree(ROOT / folder, Path("later", folder))

    def edit(name, pattern, new):
        text, times = re.subn(pattern, new, (path := Path("later", name)).read_text())
        assert times and path.write_text(text)

    fields = r'(@dataclass.*\nclass .*\n(?:    """(?s:.*?)"""\n\n)?)'
    for name in ("settings", "file_layout", "sweep_options"):
        later = r'\1    later: int = __import__("dataclasses").field(default=3, kw_only=True)\n'
        edit(f"persuasion/config/{name}.py", fields, later)
    edit("persuasion/models/heads/flat.py", "dense: bool = True", r"\g<0>, later: int = 3")
    edit("persuasion/systems/tfidf.py", "= 100_000,", r"\g<0> later: int = 3,")
    for name in ("head/flat", "system/tfidf"):
        edit(f"conf/{name}.yaml", r"\Z", "later: 3")
    edit("conf/recipe/paper.yaml", "smollm2: 5e-4", r"\g<0>, later: 1e-3")
    changed = [*commands[0], "recipe.later=4", "head.later=4", "dry_run=true"]
    script = f"""from persuasion import report, train
for command in {commands!r}: train.main(command)
report.main(["grid", "--no-baselines"])
train.main({changed!r})"""
    later = os.environ | {"PYTHONPATH": str(Path("later").resolve())}
    done = subprocess.run([sys.executable, "-c", script], env=later, capture_output=True, text=True)

    assert done.stderr.count("Training on") == 1 and "2 to train." in done.stdout, done.stderr
    assert sorted(Path("runs").glob("s*/*.json")) == before and len(runs()) == 3
    assert runs()[0].result["settings"]["data"]["later"] == 3
    assert [row["runs"] for row in table("reports/grid/results.csv")] == ["2"]


def test_the_defaults_put_only_the_first_release_s_keys_in_a_hash():
    def keys(values):
        return {key.rpartition(".")[2] for key in flatten(values)}

    first = {"_target_", *" ".join([*hashes.FIRST_KEYS.values(), hashes.FIRST_RATES]).split()}
    assert keys(hashes.cell_identity(persuasion.compose("model=llama-2-70b"))) <= first
    assert "gradient_checkpointing" in keys(persuasion.compose().to_dict()) - first


def test_a_run_s_config_repeats_it(small_run):
    first = train(*small_run, "threshold=fixed", "head=flat", "recipe=small")
    cli("train", "--from", first.path / "config.yaml", "output_dir=again")
    (again,) = runs("again")
    assert (again.name, again.metrics) == (first.name, first.metrics)


def test_one_yaml_file_sets_up_own_data():
    Path("d.tsv").write_text("".join(f"text {n}\t{n % 2}\n" for n in range(30)))
    Path("names.txt").write_text("no\nyes")
    Path("mine.yaml").write_text(
        "system: tfidf\ntracking: false\nseed: 1\n"
        "data: {train: d.tsv, text_column: 0, label_column: 1,\n"
        "  label_names: names.txt, taxonomy: infer}"
    )
    cli("train", "--from", "mine.yaml", "seed=2")
    (run,) = runs()
    assert (run.taxonomy.labels, run.result["axes"]["seed"]) == (("no", "yes"), "2")


def test_a_user_s_own_head_loss_backbone_and_system(tiny, monkeypatch):
    monkeypatch.setenv("OWN_MODEL", str(tiny()))
    own = ["model=mine", "head=scaled", "head.scale=2", "loss=watched", "system=finetune,priors"]
    cli("train", *OWN_CONFIGS, "-m", *own, "limit=16", "epochs=1", "tracking=false")

    assert [run.name.split("-")[0] for run in runs()] == ["mine", "priors"]
    for run in runs():
        assert "--trust-code" in refusal("predict", run.path, "--text", "hello")
        assert len(persuasion.load(run.path, trust_code=True).predict("hello").probabilities) == 28
