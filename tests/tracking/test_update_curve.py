"""The loss and the learning rate within an epoch."""

from helpers import cli, mlflow_history, mlflow_runs, runs

from persuasion.runs.update_curve import UpdateCurve, read_points
from persuasion.tracking.tracker import Tracker

STEPPING = ["data=demo", "limit=20", "system=constant", "system._target_=stepping.Stepping"]


def test_a_resumed_run_has_each_point_once_and_sync_restores_them(store, monkeypatch):
    monkeypatch.setenv("UPDATES", "1-150")
    cli("train", *STEPPING, code=130)
    assert len(mlflow_history(mlflow_runs()[0], "by_update/lr")) == 150
    monkeypatch.setenv("UPDATES", "101-1000")
    cli("train", *STEPPING)

    points = [(point["update"], point["loss"]) for point in read_points(runs()[0].path)]
    assert points[:256] == [(update, update) for update in range(1, 257)]
    assert points[256] == (258, 257.5) and points[-1] == (1000, 998.5)
    assert mlflow_history(*mlflow_runs(), "by_update/loss") == points
    assert not runs()[0].foreign_files

    Tracker().client.delete_run(mlflow_runs()[0].info.run_id)
    monkeypatch.setenv("UPDATES", "1-1000")
    cli("train", *STEPPING, "seed=1", "tracking=false")  # as a job on a cluster has it
    cli("sync")
    assert [mlflow_history(entry, "by_update/loss") for entry in mlflow_runs()] == [points] * 2


def test_a_long_training_has_few_points_and_a_bad_file_stops_none(tmp_path):
    (tmp_path / "updates.json").mkdir()
    curve = UpdateCurve(tmp_path)
    for update in range(1, 2**16 + 1):
        curve.add(update, {"loss": 1.0})
    curve.save()
    assert len(curve.points) == 256 + 8 * 128
