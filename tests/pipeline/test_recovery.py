"""After a kill, a deletion or damage, the same command puts things right."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    CURVE,
    assert_same_weights,
    cli,
    mlflow_runs,
    runs,
    start,
    train,
    trainings,
    wait_for,
)

import persuasion
from persuasion.base.files import atomic
from persuasion.systems.finetune import FineTune
from persuasion.tracking.tracker import Tracker
from persuasion.training.loop import Trainer

CONSTANT = ["system=constant", "data=demo", "limit=9"]


def left_over():
    return sorted(p.name for p in Path().rglob("*") if p.suffix == ".partial" or "checkp" in p.name)


@pytest.mark.slow
def test_a_kill_while_mlflow_s_database_is_made_in_a_folder_of_any_name(monkeypatch):
    Path("what? 100%20").mkdir()
    monkeypatch.chdir("what? 100%20")
    command = start("train", *CONSTANT)
    wait_for(lambda: any(p.stat().st_size > 50_000 for p in Path().glob(".mlflow*/*d")), command)
    command.kill()
    command.communicate()

    assert "failed" not in cli("train", *CONSTANT).err

    assert [run.info.status for run in mlflow_runs()] == ["FINISHED"] and not left_over()
    assert Path("mlflow.db").stat().st_size and len(list(Path("..").iterdir())) == 1


def test_a_database_that_an_earlier_release_left_half_made_is_named_and_stops_no_run(store):
    with sqlite3.connect("mlflow.db") as half:
        half.executescript(
            "DELETE FROM experiment_tags; DELETE FROM experiments; DROP TABLE latest_metrics;"
            "CREATE TABLE _alembic_tmp_runs (a);"
            "UPDATE alembic_version SET version_num = 'cfd24bdc0731'"
        )
    assert "is damaged" in cli("train", *CONSTANT).err and len(runs()) == 1


def test_a_deleted_experiment_is_restored(store):
    cli("train", *CONSTANT)
    Tracker().client.delete_experiment(Tracker().experiment_id)
    assert "failed" not in cli("train", *CONSTANT, "seed=1").err
    assert [run.info.status for run in mlflow_runs()] == ["FINISHED"] * 2


def test_what_a_kill_left_goes_and_what_is_being_written_stays():
    command = ["-m", *CURVE, "seed=0,1", "keep=all"]
    cli("train", *command)
    first = runs()[0].path
    killed = "import os, sys, pathlib, persuasion.base.files as f\nfor name in sys.argv[1:]:\n"
    killed += (
        " (w := f.atomic(pathlib.Path(name))).__enter__().touch(); sys.path.append(w)\nos._exit(0)"
    )
    targets = [first / "result.json", "runs/vote", "runs/sweeps/grid.json"]
    subprocess.run([sys.executable, "-c", killed, *targets], check=True)
    for name in (".model.partial", ".staging", "../.mean-1.0badcafe.partial"):
        (first / name).mkdir()
    (first / "checkpoint.safetensors").touch()
    assert len(left_over()) == 6
    (not_ours := Path("runs/.film.partial")).touch()

    with atomic(Path("runs/mine")) as scratch:
        scratch.write_text("mine")
        cli("train", *command)

    assert left_over() == [not_ours.name] and not (first / ".staging").exists() and trainings() == 2
    assert Path("runs/mine").read_text() == "mine"


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-9])


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: cut_short(model / "weights/backbone/model.safetensors"),
        lambda model: cut_short(model / "weights/backbone/tokenizer.json"),
        lambda model: (model / "weights/backbone/tokenizer_config.json").unlink(),
        lambda model: (model / "weights/backbone/config.json").write_text("{xxx}"),
        lambda model: (model / "persuasion.json").write_text(""),
        lambda model: shutil.rmtree(model / "weights"),
    ],
)
def test_a_damaged_model_is_trained_again(small_run, damage):
    settings = persuasion.compose(*small_run, "epochs=1", "evaluate=false")
    run = persuasion.run(settings)
    expected = persuasion.load(run.path).predict("the cat")
    assert len({path.stat().st_mode for path in run.model.rglob("*.*")}) == 1
    damage(run.model)

    assert run.finished and not run.has_weights
    assert persuasion.load(persuasion.run(settings).path).predict("the cat") == expected


def test_an_ensemble_s_damaged_model_is_linked_again():
    command = ["-m", *CURVE, "seed=0,1", "ensemble.method=mean"]
    cli("train", *command)
    (ensemble,) = (run for run in runs() if run.result["kind"] == "ensemble")
    (ensemble.model / "members/2/weights/skill.txt").unlink()
    assert not ensemble.has_weights

    cli("train", *command)
    assert ensemble.has_weights and trainings() == 2


@pytest.mark.parametrize("step", ["infer", "save"])
def test_a_stop_after_the_last_update_loses_no_training(small_run, monkeypatch, step):
    command = [*small_run, "epochs=6", "lr=0.1"]  # its best epoch is not its last
    whole = train(*command, "output_dir=whole")
    with monkeypatch.context() as patch:
        patch.setattr(FineTune, step, lambda *_: signal.raise_signal(signal.SIGTERM))
        cli("train", *command, code=130)

    monkeypatch.setattr(Trainer, "update", None)
    resumed = train(*command)

    assert_same_weights(resumed, whole)
    assert resumed.result["history"] == whole.result["history"] and not left_over()


def test_a_system_without_checkpoints_is_stored_before_a_stop(monkeypatch):
    monkeypatch.setattr("curve.Curve.save", lambda *_: signal.raise_signal(signal.SIGTERM))
    cli("train", "-m", *CURVE, "seed=0,1", code=130)
    assert len(runs()) == trainings() == 1
