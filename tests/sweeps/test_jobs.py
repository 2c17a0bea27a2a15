"""`jobs=N`, launchers without a cluster, and what `dry_run` expects."""

import os
import re
import signal
from pathlib import Path

import psutil
import pytest
from helpers import (
    CURVE,
    assert_same_weights,
    cli,
    finish,
    mlflow_runs,
    refusal,
    runs,
    start,
    trainings,
    wait_for,
)

from persuasion.catalog.study import Study
from persuasion.execution import hardware, slurm
from persuasion.sweeps import launcher


def trainers():
    return [int(pid) for pid in Path("trainings.log").read_text().split()]


@pytest.mark.slow
def test_jobs_train_at_once_on_their_share_and_a_dead_one_fails_only_its_cell(store):
    Path("hold").touch()
    environment = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
    command = start("train", *CURVE, "jobs=2", "seed=0,1,2", "tracking=true", env=environment)
    wait_for(lambda: trainings() == 2, command)
    threads = {psutil.Process(pid).environ()["OMP_NUM_THREADS"] for pid in trainers()}
    os.kill(trainers()[0], signal.SIGKILL)
    wait_for(lambda: trainings() == 3, command)
    Path("hold").unlink()

    _, out, log = finish(command, code=3)

    assert threads == {str(max(1, hardware.cores() // 2))} and command.pid not in trainers()
    assert len(runs()) == 2 and out.count("Its job died") == 1
    assert "[cell 3]   epoch 4" in log and not any(map(psutil.pid_exists, trainers()))
    assert sorted(run.info.status for run in mlflow_runs()) == ["FINISHED", "FINISHED", "KILLED"]


@pytest.mark.slow
def test_a_stop_lets_every_job_reach_a_checkpoint(watched):
    Path("hold").touch()
    arguments = [*watched, "jobs=2", "seed=0,1", "keep=all"]
    command = start("train", *arguments)
    wait_for(Path("held").exists, command)
    command.send_signal(signal.SIGINT)
    assert "failed" not in finish(command, code=130).err
    assert not any(map(psutil.pid_exists, trainers()))

    assert "update 5 of 6" in cli("train", *arguments, "jobs=1").err
    cli("train", *arguments, "jobs=1", "output_dir=whole")
    for stopped, whole in zip(runs(), runs("whole"), strict=True):
        assert_same_weights(stopped, whole)


@pytest.mark.slow
def test_a_search_s_trials_run_at_once():
    Path("hold").touch()
    command = start("train", *CURVE, "system.skill=interval(0.1,0.9)", "trials=4", "jobs=2")
    wait_for(lambda: trainings() == 2, command)
    Path("hold").unlink()

    assert "Train the winner" in finish(command).out
    assert (
        len(Study.all_in(Path("runs"))[0].trials()) == trainings() == 4
        and len(set(trainers())) == 2
    )


@pytest.fixture
def sent(monkeypatch):
    """Each job's launcher, in place of sending it."""
    found = []
    monkeypatch.setattr(launcher, "send", lambda _, launchers, __: found.extend(launchers))
    return found


def test_a_launcher_is_used_however_it_is_named(sent):
    Path("sweeps").mkdir()
    Path("sweeps/mine.yaml").write_text(
        "set: {hydra/launcher: slurm, hydra.launcher.partition: a, hydra.launcher.qos: low}\n"
        "grids: [{seed: 1, devices: 2}, {seed: 2, devices: 4}]"
    )
    quick = ["system=constant", "limit=9", "tracking=false"]
    cli("train", *quick, "hydra/launcher=slurm")
    cli("train", *quick, "sweeps=mine", "hydra.launcher.partition=b")

    requests = [one.options for one in sent]
    assert [(one["gpus_per_node"], one["partition"], one["qos"]) for one in requests] == [
        (1, None, None),
        (2, "b", "low"),
        (4, "b", "low"),
    ]
    assert not runs()
    assert "array_parallelism" in refusal("train", *quick, "sweeps=mine", "jobs=2")
    cli("train", *quick, "sweeps=mine", "hydra/launcher=basic")
    assert (len(runs()), len(sent)) == (2, 3)


def test_a_login_node_without_a_gpu_finds_what_the_gpus_finished(small_run, sent):
    cli("train", *small_run, "precision=bf16")
    assert "0 to do" in cli("train", *small_run, "hydra/launcher=slurm").err and not sent


@pytest.mark.parametrize(
    ("asked", "gpus"),
    [
        ({}, None),
        ({"partition": "fast"}, 2),
        ({"partition": "slow,fast"}, 2),
        ({"partition": "fast", "gres": "gpu:a100:2"}, None),
        ({"partition": "fast", "gres": "scratch:10G"}, 2),
        ({"additional_parameters": {"partition": "fast", "gpus": 2}}, None),
    ],
)
def test_gpus_are_asked_for_once_and_only_where_there_are_any(monkeypatch, asked, gpus):
    monkeypatch.setattr(slurm, "_ask", lambda *_: ["slow* (null)", "fast gpu:a100:4(S:0-1)"])
    request = {"partition": None, "gpus_per_node": 2, "additional_parameters": {}}
    assert slurm.fit_gpus(request | asked)["gpus_per_node"] == gpus


def test_a_mistyped_partition_is_named(monkeypatch):
    monkeypatch.setattr(slurm, "_ask", lambda name, *_: ["slow* (null)"] if name == "sinfo" else [])
    launcher = ["hydra/launcher=slurm", "hydra.launcher.partition=slwo"]
    assert "no partition 'slwo'. Choose from: slow." in refusal("train", *CURVE, *launcher)


def test_a_search_s_dry_run_counts_only_the_trials_that_its_space_has():
    assert (
        "For 2 more trials"
        in cli("train", *CURVE, "system.skill=0,1", "trials=9", "dry_run=true").out
    )


def test_without_slurm_the_launcher_says_so(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "no `squeue` here" in refusal("train", *CURVE, "hydra/launcher=slurm")


def test_a_dry_run_expects_the_disk_and_the_time_that_a_run_took(small_run):
    sweep = ["-m", *small_run, "seed=0,1,2", "keep=all", "dry_run=true"]
    assert "Time: unknown" in cli("train", *sweep).out
    cli("train", *small_run)
    (run,) = runs()

    out = cli("train", *sweep, "epochs=400", "seed=1,2,3,4,5,6,7,8,9,10").out

    weights = sum(path.stat().st_size for path in run.model.rglob("*.safetensors"))
    assert float(re.search(r"([\d.]+) MB at the end", out)[1]) == pytest.approx(
        10 * weights / 1e6, rel=0.15
    )
    amount, unit = re.search(r"Time: about (\S+) (\w+)", out).groups()
    seconds = float(amount) * {"s": 1, "min": 60, "h": 3600}[unit]
    assert seconds == pytest.approx(10 * 200 * run.result["seconds"], rel=0.25)
