"""Real processes: killed, signalled, side by side, and under launchers."""

import os
import signal
import socket
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from helpers import (
    CURVE,
    NO_DROPOUT,
    assert_same_weights,
    cli,
    finish,
    folder_of,
    mlflow_history,
    mlflow_runs,
    runs,
    start,
    trainings,
)


def stopping_with(name):
    return os.environ | {"STOP_WITH": name}


@pytest.mark.slow
def test_a_run_killed_and_resumed_ends_as_one_that_was_never_stopped(watched, store):
    command = [*watched, "epochs=3", "checkpoint_minutes=0"]
    finish(
        start("train", *command, "tracking=true", env=stopping_with("SIGKILL")),
        code=-signal.SIGKILL,
    )
    assert len(list(Path("runs").glob("*/checkpoint.safetensors"))) == 1 and not runs()
    assert "1 to resume" in cli("train", *command, "dry_run=true").out
    cli("train", "-m", "system=constant", "limit=5", "output_dir=other")
    assert sorted(run.info.status for run in mlflow_runs()) == ["FINISHED", "KILLED"]

    log = cli("train", *command, "tracking=true").err
    cli("train", *command, "output_dir=whole")

    (resumed,), (whole,) = runs(), runs("whole")
    assert "update 4 of 9" in log and not resumed.checkpoint.exists()
    assert_same_weights(resumed, whole)
    assert resumed.result["history"] == whole.result["history"]
    (tracked,) = [run for run in mlflow_runs() if folder_of(run) == resumed.name]
    assert tracked.info.status == "FINISHED"
    assert [step for step, _ in mlflow_history(tracked, "loss")] == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "family"),
    [("SIGTERM", "llama"), ("SIGINT", "xlm-roberta"), ("SIGUSR1", "bert"), ("SIGUSR2", "bert")],
)
def test_a_signal_stops_the_whole_sweep_at_a_checkpoint(watched, tiny, monkeypatch, name, family):
    command = ["-m", *watched, f"model.name={tiny(family)}", "seed=0,1"]
    with monkeypatch.context() as patch:
        patch.setenv("STOP_WITH", name)
        assert "same command" in cli("train", *command, code=130).err
    assert trainings() == 1

    assert "update 5 of 6" in cli("train", *command).err
    cli("train", *command, "seed=0", "output_dir=whole")
    assert_same_weights(runs()[0], runs("whole")[0])


@pytest.mark.slow
def test_two_processes_give_the_weights_and_rates_of_one_also_across_a_stop(watched):
    # 17 examples in updates of 8: in the last one, a rank has nothing to do.
    command = [*watched, *NO_DROPOUT, "limit=17", "epochs=4", "lr=1e-3", "recipe.warmup=0.3"]
    finish(start("train", *command, "devices=2", env=stopping_with("SIGTERM")), code=130)
    assert not runs() and list(Path("runs").glob("*/checkpoint.safetensors"))
    cli("train", *command, "devices=2")
    cli("train", *command, "fast=false", "output_dir=one")

    (two,), (one,) = runs(), runs("one")
    assert (two.name, two.result["training"]["processes"]) == (one.name, 2)
    assert Path("patience.log").read_text() == "7"  # days
    assert_same_weights(two, one, tolerance=2e-5)
    for found, expected in zip(two.result["history"], one.result["history"], strict=True):
        assert found["lr"] == expected["lr"] and found == pytest.approx(expected, abs=1e-5)
    np.testing.assert_allclose(two.scores("test").values, one.scores("test").values, atol=1e-5)


@pytest.mark.slow
def test_a_two_process_sweep_survives_one_rank_failing(watched, tiny):
    command = [*watched, *NO_DROPOUT, f"model.name={tiny('llama')}", "lr=1e-3"]
    out = cli("train", "-m", *command, "devices=2", "loss.fail_on_rank=1,-1", code=3).out
    cli("train", *command, "fast=false", "output_dir=one")

    assert "this loss was told to fail (on rank 1)" in out
    assert not [
        child for child in psutil.Process().children() if "ranks" in " ".join(child.cmdline())
    ]
    (survivor,) = runs()
    assert_same_weights(survivor, runs("one")[0], tolerance=2e-5)


@pytest.mark.slow
def test_two_processes_share_a_step_unless_it_needs_the_whole_batch(small_run, ideas, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
    command = [*small_run, *ideas, *NO_DROPOUT, "lr=1e-3"]
    Path("myconf/step/pairs.yaml").write_text("name: pairs\n_target_: own_steps.contrastive")
    command.remove("step=rdrop")
    out = cli("train", "-m", *command, "devices=2", "step=rdrop,pairs", code=3).out
    cli("train", *command, "step=rdrop", "output_dir=one")

    assert "devices=1" in out
    (two,), (one,) = runs(), runs("one")
    assert_same_weights(two, one, tolerance=2e-5)


@pytest.mark.slow
def test_a_single_run_under_a_launcher_of_ranks(watched, tiny, store):
    # As torchrun does, we host the store where the ranks meet; ours listens on loopback only.
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    meeting = torch.distributed.TCPStore(
        "127.0.0.1",
        port,
        is_master=True,
        wait_for_workers=False,
        master_listen_fd=listener.detach(),
    )
    command = [*watched, *NO_DROPOUT, f"model.name={tiny('xlm-roberta')}", "lr=1e-3"]
    # What `accelerate launch` and torchrun set for each rank, here as two nodes of one process.
    place = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "WORLD_SIZE": "2",
        "LOCAL_RANK": "0",
    }
    place |= {
        "LOCAL_WORLD_SIZE": "1",
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "GLOO_SOCKET_IFNAME": next(n for n in psutil.net_if_addrs() if n.startswith("lo")),
    }
    ranks = [
        start("train", *command, "tracking=true", env=os.environ | place | {"RANK": rank})
        for rank in "01"
    ]
    outputs = [finish(rank).out for rank in ranks]
    cli("train", *command, "fast=false", "output_dir=one")

    (run,) = runs()
    assert run.result["training"]["processes"] == 2 and len(mlflow_runs()) == 1
    assert meeting.num_keys() > 0 and Path("patience.log").read_text() == "7"  # days
    assert "Saved in" in outputs[0] and "Saved in" not in outputs[1]
    assert_same_weights(run, runs("one")[0], tolerance=2e-5)


@pytest.mark.slow
def test_four_commands_on_an_empty_folder_train_each_cell_once():
    command = ["-m", *CURVE, "tracking=true", "seed=0,1,2", "threshold=global,fixed"]
    outputs = [finish(copy) for copy in [start("train", *command) for _ in range(4)]]

    assert (len(runs()), trainings()) == (6, 3)
    assert sorted(map(folder_of, mlflow_runs())) == [run.name for run in runs()]
    assert {run.info.status for run in mlflow_runs()} == {"FINISHED"}
    for _, out, err in outputs:
        assert "PENDING" not in out, out
        assert "failed" not in err, err


@pytest.mark.slow
def test_a_sweep_under_submitit_and_only_its_parent_fills_mlflow(watched, store):
    launcher = ["hydra/launcher=submitit_local", "tracking=true"]
    out = cli("train", "-m", *watched, *launcher, "loss.fail_on_rank=-1,0", code=3).out

    assert "this loss was told to fail" in out
    assert str(os.getpid()) not in Path("trainings.log").read_text().split()
    assert list(map(folder_of, mlflow_runs())) == [run.name for run in runs()] != []
