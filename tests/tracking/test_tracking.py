"""The mirror in a real MLflow store."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path
from threading import Lock
from unittest.mock import Mock

from helpers import (
    CURVE,
    QuietHandler,
    cli,
    finish,
    folder_of,
    mlflow_history,
    mlflow_runs,
    refusal,
    runs,
    serving,
    start,
)

import persuasion
from persuasion.catalog import standings
from persuasion.tracking.entries import FOLDER
from persuasion.tracking.mlflow_app import Focus, make_app
from persuasion.tracking.tracker import Tracker
from persuasion.tracking.view import RANK, metric_names


def test_each_cell_is_one_run_with_its_parameters_history_and_scores(small_run, store):
    command = ["-m", *small_run, "tracking=true", "loss=bce,weighted"]
    assert "persuasion ui" in cli("train", *command).out
    cli("train", *command)

    tracked = sorted(mlflow_runs(), key=folder_of)
    assert list(map(folder_of, tracked)) == [run.name for run in runs()]
    for entry, run in zip(tracked, runs(), strict=True):
        found = entry.data.metrics
        assert [found[key] for key in ("hP", "hR", "hF1")] == [
            run.metrics["test"][key] for key in ("hP", "hR", "hF1")
        ]
        assert sum(key.startswith("label_f1/") for key in found) == 28
        assert min(found["threshold"], found["seconds"], found["peak_memory_mb"]) > 0
        assert found["kept_epoch"] == run.result["training"]["best_epoch"]
        assert entry.info.end_time - entry.info.start_time > 500 * found["seconds"]
        for name, key in (("loss", "loss"), ("by_epoch/hF1", "validation_hF1")):
            assert mlflow_history(entry, name) == [
                (e["epoch"], e[key]) for e in run.result["history"]
            ]
        assert (
            entry.data.params.items()
            >= {"data": "demo", "data_hash": run.result["data"]["hash"], "epochs": "2"}.items()
        )
        assert (
            "version.torch" in entry.data.tags
            and "mean nothing" in entry.data.tags["mlflow.note.content"]
        )
    frame = persuasion.mlflow_table().sort_values("run")
    assert list(frame["loss"]) == ["bce", "weighted"]
    assert list(frame["loss_value"]) == [run.result["history"][-1]["loss"] for run in runs()]


def test_a_failing_server_harms_no_run_shows_no_secret_and_sync_fills_the_gap(
    small_run, store, monkeypatch
):
    class Broken(QuietHandler):
        def do_GET(self):
            self.reply(400, b"out of order")

    with serving(Broken) as url, monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", url.replace("//", "//me:hunter2@"))
        _, out, log = cli("train", "-m", *small_run, "tracking=true", "seed=0,1")
        assert "not up to date" in refusal("sync")

    assert len(runs()) == 2 and log.count("persuasion sync") == 1
    assert "hunter2" not in out + log
    cli("sync")
    cli("sync")
    assert [len(mlflow_history(run, "loss")) for run in mlflow_runs()] == [2, 2]


def test_any_label_gets_a_metric_name_of_its_own():
    names = metric_names(["a/b", "a, b", "A b", "cliché", "..", "😀", "съмнение"])
    assert len({name.lower() for name in names.values()}) == 7
    assert (names["a/b"], names["cliché"], names["съмнение"]) == ("a_b", "cliche", "съмнение")


def test_sweeps_are_tagged_and_a_moved_project_is_mirrored_as_it_is(store, monkeypatch):
    Path("old").mkdir(), Path("mlflow.db").rename("old/mlflow.db")
    monkeypatch.chdir("old")
    cli("train", "-m", "data=demo", "system=tfidf", "seed=0,1", "threshold=fixed,fine")
    cli("ensemble", *(run.path for run in runs()[:2]), "-o", "runs/both")
    tags = {folder_of(one): one.data.tags for one in mlflow_runs()}
    best = [name for name, own in tags.items() if own.get("sweep.grid") == "best"]
    assert best == [persuasion.find_run("best:grid").name]
    assert [own["sweep"] for own in tags.values()] == ["grid"] * 5
    (record,) = Path("runs/sweeps").glob("*.json")  # the name that the summary prints
    assert len(Tracker().entries.search(f"tags.`sweep.{record.stem}` != ''")) == 5

    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("new")))
    shutil.rmtree([run for run in runs() if "tfidf" in run.name][-1].path)
    log = cli("train", "data=demo", "system=constant").err
    assert "has moved" in log and "persuasion sync" in log and not Path("../old").exists()
    earlier = Tracker().experiment_id
    assert "has moved" in cli("sync").err and "has moved" not in cli("sync").err
    assert len(Tracker().client.search_runs([earlier])) == 6
    assert sorted(map(folder_of, mlflow_runs())) == [run.name for run in runs()]
    for entry in mlflow_runs():
        card = Tracker().client.download_artifacts(entry.info.run_id, "model_card.md")
        assert Path(card).read_text().startswith("# ")
        assert entry.info.artifact_uri.startswith(Path.cwd().as_uri())


def test_a_mirrored_run_needs_no_mlflow_until_someone_else_changes_the_store(store):
    def asks_mlflow(run):
        (tracker := Tracker()).mirror(run)
        return "client" in vars(tracker)

    for seed in (0, 1):
        cli("train", "data=demo", "system=tfidf", f"seed={seed}")
    cli("sync")
    assert not any(map(asks_mlflow, runs()))

    Tracker().client.delete_run(mlflow_runs()[0].info.run_id)
    assert all(map(asks_mlflow, runs())) and len(mlflow_runs()) == 2

    folder = runs()[0].path
    folder.rename("away")
    cli("sync")
    Path("away").rename(folder)
    assert list(map(asks_mlflow, runs())) == [True, False] and len(mlflow_runs()) == 2


def test_a_damaged_database_is_named_and_sync_makes_a_new_one():
    Path("mlflow.db").write_text("no database")
    log = cli("train", "data=demo", "system=constant").err
    assert "mlflow.db is damaged" in log and len(runs()) == 1
    Path("mlflow.db").write_text("")
    finish(start("sync"))  # this process keeps its connection to the damaged file
    assert Path("mlflow.db").stat().st_size > 50_000


def test_the_app_opens_without_our_script_if_mlflow_s_page_has_moved(store, monkeypatch):
    monkeypatch.setattr("mlflow.server.handlers.initialize_backend_stores", lambda *_: None)
    monkeypatch.setattr("mlflow.server.app.static_folder", "elsewhere")
    monkeypatch.setattr("persuasion.tracking.mlflow_app.log", log := Mock())
    assert callable(make_app(Tracker(), Focus())) and log.warning.called


def test_commands_that_end_together_all_reach_mlflow(store):
    cli("train", "-m", *CURVE, "seed=0,1", "threshold=global,fixed")
    trackers, writing = [Tracker() for _ in range(3)], Lock()
    for run in runs():
        trackers[0].mirror(run)

    def slowly(write):
        def alone(*arguments):
            assert writing.acquire(blocking=False), "two write the same tags at once"
            time.sleep(0.05)
            write(*arguments)
            writing.release()

        return alone

    for tracker in trackers:
        tracker.client.log_batch = slowly(tracker.client.log_batch)
    with ThreadPoolExecutor(len(trackers)) as pool:
        list(pool.map(standings.mirror, trackers, repeat(Path("runs"))))

    assert [tracker.failure for tracker in trackers] == [None] * 3
    assert sorted(one.data.metrics[RANK] for one in mlflow_runs()) == [1, 2, 3, 4]


def curves_in_mlflow():
    """Each MLflow run's folder, hF1 and loss curve."""
    return sorted(
        (one.data.tags[FOLDER], one.data.metrics["hF1"], mlflow_history(one, "loss"))
        for one in mlflow_runs()
    )


def curves_on_disk(*folders):
    return sorted(
        (
            str(run.path.resolve()),
            run.headline["hF1"],
            [(epoch["epoch"], epoch["loss"]) for epoch in run.result["history"]],
        )
        for folder in folders
        for run in runs(folder)
    )


def test_one_mlflow_run_never_mixes_two_runs_of_one_hash(small_run, store):
    command = [*small_run, "tracking=true"]  # a token budget changes which dropout is drawn
    cli("train", *command)
    cli("train", *command, "output_dir=other", "token_budget=16")
    assert curves_in_mlflow() == curves_on_disk("runs", "other")
    assert runs()[0].result["history"] != runs("other")[0].result["history"]

    shutil.rmtree("runs")
    cli("train", *command, "token_budget=32")
    assert curves_in_mlflow() == curves_on_disk("runs", "other")
    shutil.rmtree("runs")
    cli("train", *small_run)
    cli("sync")
    assert curves_in_mlflow() == curves_on_disk("runs", "other")

    ids = {one.info.run_id for one in mlflow_runs()}
    runs()[0].drop_weights()
    cli("train", *command)
    assert {one.info.run_id for one in mlflow_runs()} == ids


def test_the_parameters_are_those_that_the_run_used(small_run, store):
    cli("train", *small_run, "tracking=true")
    (parameters,) = (one.data.params for one in mlflow_runs())
    assert "None" not in parameters.values() and "bert-base" not in str(parameters)
    assert not any(key.startswith(("teacher.", "model.lora")) for key in parameters)
    assert parameters["model.name"] == runs()[0].result["settings"]["model"]["name"]
