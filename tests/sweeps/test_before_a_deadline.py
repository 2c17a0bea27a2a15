"""A dry run says what the real one does, and nothing that is still wanted is deleted."""

import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import cli, folder_of, mlflow_runs, runs, train, write_rows

import persuasion
from persuasion.base.files import RESOURCES
from persuasion.tracking.view import RANK

DEMO = RESOURCES / "demo"
TFIDF = ["-m", "system=tfidf", "limit=40", "tracking=false"]
GRID = [*TFIDF, "data=demo", "system.c=0.1,3,1000"]


def foretold_and_trained(*command):
    summary = cli("train", *command, "dry_run=true").out.splitlines()[-1]
    foretold = sum(map(int, re.findall(r"(\d+) to train", summary)))
    return foretold, cli("train", *command).err.count("Training on")


@pytest.mark.parametrize(
    ("first", "then", "trainings"),
    [
        ([], ["+data.extra.more.path=more.json"], 2),
        (["keep=all"], ["+data.extra.more.path=more.json"], 0),
        ([], ["keep=all"], 2),
        ([], ["ensemble.method=mean"], 2),
        (["keep=none"], [], 1),
        (["keep=none"], ["keep=none", "threshold=fine,fixed"], 0),
        ([], [], 0),
    ],
)
def test_a_dry_run_counts_the_trainings_that_follow(first, then, trainings):
    write_rows("more.json", [{"text": "Nobody has seen this text.", "labels": ["Doubt"]}])
    assert foretold_and_trained(*GRID, *first) == (3, 3)
    assert foretold_and_trained(*GRID, *then) == (trainings, trainings)


def test_a_single_run_without_its_weights_is_foretold_too():
    cli("train", *TFIDF[1:], "data=demo", "keep=none")
    assert foretold_and_trained(*TFIDF[1:], "data=demo") == (1, 1)


@pytest.fixture
def task():
    """`task(name, split)` releases a file of a shared task, of which two are out already."""

    def release(name, split):
        lines = (DEMO / f"{split}.jsonl").read_text("utf-8").splitlines()
        write_rows(f"data/semeval2024/{name}.json", list(map(json.loads, lines)))

    release("train", "train"), release("validation", "validation")
    return release


def test_weights_wait_for_a_task_s_test_files(task):
    command = [*GRID, "data=semeval2024"]
    assert "no dev, test_en" in cli("train", *command).out
    for name, split in (("dev", "test"), ("test_subtask1_bg", "test_bg")):
        task(name, split)
        assert foretold_and_trained(*command) == (0, 0)


def test_weights_wait_for_an_own_test_file_only_while_the_disk_has_room(monkeypatch):
    files = [f"data.{split}={DEMO / split}.jsonl" for split in ("train", "validation")]
    cli("train", *GRID, "data=custom", *files)
    ranked = sorted(runs(), key=lambda run: run.validation_score)
    assert all(run.has_weights for run in ranked)

    monkeypatch.setattr(
        "persuasion.runs.weights.free_space", lambda _: 0 if ranked[0].has_weights else 10**12
    )
    cli("train", *GRID, "data=custom", *files)
    assert [run.has_weights for run in ranked] == [False, True, True]


def test_cleaning_a_sweep_leaves_what_another_has(store):
    for name, rates in {"wide": [0.001, 0.01, 3, 1000], "narrow": [0.001, 0.01]}.items():
        write_rows(f"sweeps/{name}.yaml", {"grids": [{"system.c": rates}]})
        cli("train", *TFIDF, "data=demo", f"sweeps={name}", "keep=all", "tracking=true")
    best = persuasion.find_run("best:narrow")
    assert best != persuasion.find_run("best:wide")

    cli("clean", "wide", "--yes")
    assert best.has_weights
    assert "the sweep narrow-" in cli("clean", "wide", "--all", "--remove", "--yes").out
    assert len(runs()) == 2 and best.has_weights
    assert sorted(map(folder_of, mlflow_runs())) == [run.name for run in runs()]
    assert sorted(entry.data.metrics[RANK] for entry in mlflow_runs()) == [1, 2]

    cli("clean", "narrow", "--all", "--remove", "--yes")
    assert not runs() and not mlflow_runs()


def test_cleaning_a_sweep_leaves_a_run_that_was_also_trained_on_its_own():
    cli("train", *TFIDF[1:], "data=demo", "system.c=0.1")
    alone = runs()
    cli("train", *GRID)
    cli("clean", "grid", "--all", "--remove", "--yes")
    assert runs() == alone and not Path("mlflow.db").exists()


def test_the_ui_shows_no_run_whose_folder_was_removed_by_hand(store, monkeypatch):
    cli("train", *GRID, "tracking=true")
    shutil.rmtree(persuasion.find_run("best").path)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    monkeypatch.setattr("persuasion.tracking.mlflow_app.make_app", lambda *_: None)
    cli("ui", "--no-browser", "--port", 0)
    assert sorted(entry.data.metrics[RANK] for entry in mlflow_runs()) == [1, 2]


def test_corrected_gold_labels_supersede_the_runs_that_were_scored_on_the_earlier_ones():
    rows = [one.to_row() for one in persuasion.read_examples(RESOURCES / "demo/train.jsonl")]
    data = [f"data.train={write_rows('train.json', rows[:150])}", "data.test=test.json"]
    for first in range(150, 154):
        write_rows("test.json", rows[first:200])
        latest = train("system=tfidf", *data, "tracking=false")
        assert persuasion.find_run("best") == latest
    assert "Left out 3 runs" in cli("report", "--no-baselines").out
    assert cli("ls").out.count("earlier evaluation files") == 3
