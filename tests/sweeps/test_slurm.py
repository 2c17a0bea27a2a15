"""Sweeps on a real Slurm, which has no `sacct`, no GPU and no way out to the internet."""

import os
import re
import signal
import tempfile
from pathlib import Path

import cluster
import pytest
from helpers import (
    CURVE,
    assert_same_weights,
    cli,
    finish,
    folder_of,
    mlflow_runs,
    runs,
    trainings,
    wait_for,
)

pytestmark = pytest.mark.slow
SLURM = "hydra/launcher=slurm"


@pytest.fixture
def slurm():
    if reason := cluster.obstacle():
        (pytest.fail if "PERSUASION_NEEDS_PROGRAMS" in os.environ else pytest.skip)(reason)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, cluster.running(Path(folder)) as one:
        yield one


def test_a_cancelled_job_fails_its_cell_and_the_command_waits_for_the_rest(slurm, store):
    Path("hold").touch()
    command = slurm.train("-m", *CURVE, SLURM, "tracking=true", "seed=0,1,2")
    wait_for(lambda: trainings() == 2, command)
    first = min(slurm.jobs("running"))
    slurm.ask("scancel", first)
    wait_for(lambda: trainings() == 3, command)
    Path("hold").unlink()

    _, out, log = finish(command, code=3)

    assert [run.result["axes"]["seed"] for run in runs()] == ["1", "2"]
    assert f"Not run (cell 1): Its job {first} ended early (CANCELLED)" in out
    assert "has no GPUs" in log and "Traceback" not in log
    assert sorted(map(folder_of, mlflow_runs())) == [run.name for run in runs()]


def test_a_second_submission_joins_the_jobs_of_the_first(slurm):
    Path("hold").touch()
    arguments = ["-m", *CURVE, SLURM, "seed=0,1,2", "threshold=global,fixed"]
    first = slurm.train(*arguments)
    wait_for(lambda: trainings() == 2, first)
    jobs = slurm.jobs()
    first.send_signal(signal.SIGINT)
    cancel = re.search(r"These jobs go on: .* To cancel them: scancel (.*)", finish(first, 130).err)
    assert sorted(cancel[1].split()) == sorted(jobs) and len(slurm.jobs("pending")) == 1

    second = slurm.train(*arguments)
    assert any("Joining 3 jobs" in line for line in second.stderr)
    Path("hold").unlink()
    finish(second)

    assert sorted(slurm.jobs()) == sorted(jobs) and (len(runs()), trainings()) == (6, 3)


def test_a_job_that_is_warned_of_its_time_limit_requeues_and_resumes(slurm, watched):
    Path("hold").touch()
    command = slurm.train(*watched, SLURM)  # without -m
    wait_for(Path("held").exists, command)
    (job,) = slurm.jobs()
    slurm.ask("scancel", "--signal=USR2", job)  # as Slurm does, `signal_delay_s` before the limit
    wait_for(lambda: not Path("held").exists(), command)
    finish(command)

    (run,) = runs()
    assert "Restarts=1" in slurm.ask("scontrol", "show", "job", job)
    assert run.result["training"]["resumed_after"] == 5
    cli("train", *watched, "output_dir=whole")
    assert_same_weights(run, runs("whole")[0])


def test_a_sweep_file_names_the_launcher_and_each_cell_s_request(slurm):
    Path("sweeps").mkdir()
    Path("sweeps/mine.yaml").write_text(
        "set: {hydra/launcher: slurm, hydra.launcher.cpus_per_task: 1, limit: 9,\n"
        "  system: constant, tracking: false, output_dir: 'runs 100%20?'}\n"
        "grids: [{seed: 0}, {seed: 1, hydra.launcher.cpus_per_task: 2}]"
    )
    refused = finish(slurm.train("sweeps=mine", "hydra.launcher.mem_gb=999"), code=1).err
    assert "Slurm refused the jobs" in refused and "Traceback" not in refused

    finish(slurm.train("sweeps=mine", "hydra.launcher.timeout_min=7"))

    asked = slurm.ask("squeue", "-h", "-t", "completed", "-o", "%c,%l").split()
    assert sorted(asked) == ["1,7:00", "2,7:00"] and len(runs("runs 100%20?")) == 2


def test_a_search_s_workers_are_jobs_and_a_finished_one_sends_none(slurm):
    search = [*CURVE, SLURM, "system.skill=interval(0.1,0.9)", "trials=3", "search.workers=2"]
    for _ in range(2):
        assert "Train the winner" in finish(slurm.train(*search)).out
        assert (len(slurm.jobs()), trainings()) == (2, 3)
