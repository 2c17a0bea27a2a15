"""The mirror in a real MLflow store."""

import os
import signal
import urllib.request

import pytest
from helpers import (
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
from persuasion.tracking.view import metric_names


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
        for key in ("loss", "validation_hF1"):
            assert mlflow_history(entry, key) == [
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


@pytest.mark.slow
def test_the_ui_serves_the_runs_and_ends_with_its_command(store):
    cli("train", "system=constant", "limit=5")
    server = start(
        "ui", "--no-browser", "--port", 0, env=os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    )
    try:
        url = server.stdout.readline().split()[-1]
        assert url.startswith("http://127.0.0.1:") and "/runs?workflowType=machine_learning" in url
        run_id = mlflow_runs()[0].info.run_id
        api = f"{url.partition('/#')[0]}/api/2.0/mlflow/runs/get?run_id={run_id}"
        with urllib.request.urlopen(api, timeout=120) as reply:
            assert runs()[0].name in reply.read().decode()
    finally:
        server.send_signal(signal.SIGINT)
        finish(server)
