"""`precision=auto`, on machines that have instructions for bf16 and on those that lack them."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, finish, runs, start, train, trainings

import persuasion
from persuasion.execution import hardware

SEARCH = ["head=flat,dag", "search.prune=false"]
TEXTS = ["Wake up, they are lying to you!", "The library opens at nine."]


@pytest.fixture
def move_to(monkeypatch):
    """`move_to("bf16")` makes this a machine on which that precision is the quickest."""
    return lambda quickest: monkeypatch.setattr(
        hardware, "emulates_bf16", lambda: quickest == "fp32"
    )


def precisions():
    return sorted(run.record.precision for run in runs())


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="it reads the processor's flags")
def test_auto_follows_the_real_processor(small_run):
    unlimited = {key: value for key, value in os.environ.items() if key != "ONEDNN_MAX_CPU_ISA"}
    finish(start("train", *small_run, env=unlimited | {"CUDA_VISIBLE_DEVICES": ""}))
    has_it = re.search("avx512_bf16|amx_bf16", Path("/proc/cpuinfo").read_text())
    assert precisions() == ["bf16" if has_it else "fp32"]


def test_auto_is_bf16_for_training_the_frozen_layers_and_predicting(small_run, move_to):
    move_to("bf16")
    run = train(*small_run, "model.freeze=1")
    asked = train(*small_run, "model.freeze=1", "precision=bf16", "output_dir=asked", "cache_gb=0")

    assert run.hash == asked.hash and run.record.precision == "bf16"
    np.testing.assert_allclose(run.scores("test").values, asked.scores("test").values, atol=5e-3)
    own, fp32 = (persuasion.load(run.path, precision=one).score(TEXTS) for one in (None, "fp32"))
    assert 0 < abs(own - fp32).max() < 0.02


def test_a_model_of_fp32_keeps_its_probabilities_unless_it_is_told_to_be_quick(small_run, move_to):
    run = train(*small_run)
    expected = persuasion.load(run.path).score(TEXTS)
    move_to("bf16")
    assert (persuasion.load(run.path).score(TEXTS) == expected).all()
    assert 0 < abs(persuasion.load(run.path, precision="auto").score(TEXTS) - expected).max() < 0.02


@pytest.mark.parametrize(("first", "then"), [("fp32", "bf16"), ("bf16", "fp32")])
@pytest.mark.parametrize(
    "command", [[], ["-m", "seed=0,1"], ["head=flat,dag", "trials=2"]], ids=str
)
def test_finished_work_stays_finished_on_another_machine(watched, move_to, first, then, command):
    move_to(first)
    cli("train", *watched, *command)
    before = trainings(), sorted(Path().glob("runs/s*s/*.json"))
    move_to(then)
    cli("train", *watched, *command)
    assert (trainings(), sorted(Path().glob("runs/s*s/*.json"))) == before
    assert set(precisions()) == {first}


@pytest.mark.parametrize(
    ("begun", "widened"),
    [
        (["-m", "lr=0.2"], ["-m", "lr=0.1,0.2"]),
        ([*SEARCH, "trials=1"], [*SEARCH, "trials=2"]),
        (["fold=all", "folds=2", "evaluate=false"], ["refit=true", "folds=2"]),
        ([*SEARCH, "trials=1"], [*SEARCH, "trials=1", "refit=true"]),
        (["seed=1"], ["seed=2"]),
    ],
    ids=["grid", "search", "refit", "refit after a search", "another seed"],
)
def test_work_that_began_in_fp32_goes_on_in_it(small_run, move_to, begun, widened):
    cli("train", *small_run, *begun)
    before = len(runs())
    move_to("bf16")
    cli("train", *small_run, *widened)
    assert len(runs()) > before and set(precisions()) == {"fp32"}


def test_a_checkpoint_and_a_training_in_fp32_are_taken_up(watched, move_to, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("STOP_WITH", "SIGTERM")
        cli("train", *watched, code=130)
    move_to("bf16")
    said = cli("train", *watched).err
    assert "Resuming after update 5" in said and "precision=bf16" in said
    assert "Same training" in cli("train", *watched, "threshold=fine").err
    assert "Precision: bf16" in cli("train", *watched, "lr=0.1", "dry_run=true").out
    cli("train", *watched, "lr=0.1")
    assert precisions() == ["bf16", "fp32", "fp32"]


def test_a_sweep_that_must_change_its_precision_says_so_before_and_after(small_run, move_to):
    move_to("bf16")
    cli("train", *small_run, "seed=1")
    move_to("fp32")
    said = cli("train", "-m", *small_run, "seed=0,1,2")

    assert precisions() == ["bf16", "fp32", "fp32"] and "began in bf16" in said.err
    assert "Precisions are mixed" in said.out
    assert re.findall(r"^\d .*(bf16|fp32)", said.out, re.MULTILINE) == ["fp32", "bf16", "fp32"]
    assert "precision" in cli("ls").out


def test_a_search_that_must_change_its_precision_names_the_trials(small_run, move_to):
    move_to("bf16")
    cli("train", *small_run, *SEARCH, "trials=1")
    move_to("fp32")
    assert "the trials in bf16 are 0," in cli("train", *small_run, *SEARCH, "trials=2").out


def test_a_checkpoint_in_bf16_that_cannot_go_on_here_is_named_and_kept(
    watched, move_to, monkeypatch
):
    move_to("bf16")
    with monkeypatch.context() as patch:
        patch.setenv("STOP_WITH", "SIGTERM")
        cli("train", *watched, code=130)
    move_to("fp32")
    assert "began in bf16" in cli("train", *watched).err
    assert precisions() == ["fp32"] and list(Path("runs").glob("*/checkpoint.safetensors"))


def test_nothing_is_trained_in_emulated_bf16_for_its_weights(small_run, move_to):
    move_to("bf16")
    shutil.rmtree(train(*small_run).model)
    move_to("fp32")
    assert train(*small_run).record.precision == "fp32"


def test_a_student_stays_finished_when_its_teacher_has_no_weights_left(small_run, move_to):
    teacher = train(*small_run, "seed=5")
    student = train(*small_run, f"model.teacher={teacher.path}")
    shutil.rmtree(teacher.model)
    move_to("bf16")
    assert train(*small_run, f"model.teacher={teacher.path}") == student


def test_zeroshot_follows_the_machine_and_its_saved_model_does_not(tiny_nli, move_to):
    command = ["system=zeroshot", f"system.model={tiny_nli}", "data=demo", "tracking=false"]
    fp32 = train(*command, "limit=4")
    expected = persuasion.load(fp32.path).score(TEXTS)
    move_to("bf16")
    bf16 = train(*command, "limit=4", "output_dir=other")

    assert train(*command, "limit=4") == fp32 and bf16.record.precision == "bf16"
    assert (persuasion.load(fp32.path).score(TEXTS) == expected).all()
    assert 0 < abs(fp32.scores("test").values - bf16.scores("test").values).max() < 0.02
