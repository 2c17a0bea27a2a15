"""GPUs, as far as a machine without one can show, and sharing a machine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import ROOT, cli, finish, refusal, runs, start, train

from persuasion.cli import machine_checks
from persuasion.execution import distributed, hardware, sharing
from persuasion.models.batch import Batch
from persuasion.models.fast_paths import packed_inputs
from persuasion.training.memory import TokenBudget


@pytest.fixture
def gpus(monkeypatch):
    """Two GPUs, of which the driver is told nothing."""
    monkeypatch.setattr(sharing, "_claims", [])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)


def test_each_process_takes_the_least_used_gpus(gpus):
    claims = [sharing.take_gpus(["0", "1", "2"], count) for count in (1, 2, 1, 2, 4)]
    assert claims == [["0"], ["1", "2"], ["0"], ["1", "2"], ["0", "1", "2"]]


@pytest.mark.parametrize(
    "command", [[], ["-m", "seed=0,1"], ["head=flat,dag", "trials=1"]], ids=str
)
def test_a_command_has_its_gpu_before_cuda_starts(gpus, small_run, monkeypatch, command):
    seen = []
    monkeypatch.setattr(hardware, "require_usable_gpu", lambda: None)
    monkeypatch.setattr(
        torch.cuda, "is_available", lambda: bool(seen.append(os.environ["CUDA_VISIBLE_DEVICES"]))
    )
    other = sharing._take("gpu-3-0") and sharing._claims.pop()  # as another command would hold it

    cli("train", *small_run, "epochs=1", *command)

    assert other.is_locked and set(seen) == {"5"}


@pytest.mark.parametrize("command", [[], ["-m", "seed=0,1"]], ids=str)
def test_a_gpu_with_an_old_driver_stops_the_command(gpus, small_run, command):
    message = refusal("train", *small_run, *command)
    assert "Update the driver" in message and "CUDA_VISIBLE_DEVICES=" in message
    assert not list(Path().glob("runs/[!.]*"))
    cli("train", *small_run, "system=constant")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that sees no GPU")
def test_a_gpu_that_torch_was_not_built_for_stops_it_too(small_run, monkeypatch):
    Path("nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: a card'")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert "does not see it" in refusal("train", *small_run)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert train(*small_run).result["training"]["device"] == "cpu"


def test_ranks_on_a_mac_use_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert hardware.device_kind() == "mps"
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert hardware.device_kind() == "cpu"


def test_no_model_uses_cudnn_s_attention(small_run):
    torch.backends.cuda.enable_cudnn_sdp(True)
    train(*small_run, "epochs=1")
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_the_mask_stays_finite_in_bf16_and_hides_all():
    batch = Batch.of([[0, 1]], [[5, 6], [7]], 0, torch.device("cpu"))
    mask = packed_inputs(batch, 0, False, torch.float32)["attention_mask"].bfloat16()
    assert (mask + mask).isfinite().all()
    assert mask.softmax(-1)[0, 0].tolist() == [[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 1]]


def test_cublas_s_own_word_for_no_memory_lowers_the_budget():
    def work(tokens):
        if tokens > 16:
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate")
        return tokens

    assert TokenBudget(64, torch.device("cpu")).attempt(work) == 16


@pytest.mark.parametrize(
    ("chosen", "taken", "expected"), [(0, [], 0), (0, ["3"], 1), (1, ["5"], 1)]
)
def test_a_model_goes_to_the_least_used_gpu_even_after_cuda_has_started(
    gpus, monkeypatch, chosen, taken, expected
):
    current = [chosen]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current[-1])
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    others = [sharing._take(f"gpu-{name}-0") and sharing._claims.pop() for name in taken]

    assert distributed.process_device.__wrapped__() == torch.device("cuda", expected)
    assert current[-1] == expected and os.environ["CUDA_VISIBLE_DEVICES"] == "3,5"
    assert all(other.is_locked for other in others)


def test_every_model_is_put_where_the_process_has_its_device(small_run, tiny, tiny_nli):
    described = ["system=zeroshot", "data=demo", "limit=4", "tracking=false"]
    for overrides in (small_run, *([*described, f"system.model={m}"] for m in (tiny_nli, tiny()))):
        run = train(*overrides)
        distributed.process_device.cache_clear()
        cli("predict", run.path, "--text", "Wake up, all of you!")
        assert distributed.process_device.cache_info().currsize == 1


def test_zeroshot_checks_the_machine_first(tiny_nli, monkeypatch):
    monkeypatch.setattr(hardware, "total_memory", lambda: 1000)
    assert "will not fit" in refusal("train", "system=zeroshot", f"system.model={tiny_nli}")


@pytest.mark.slow
def test_the_doctor_proves_a_machine_without_mlflow_or_the_hub():
    Path("absent/mlflow").mkdir(parents=True)
    Path("absent/mlflow/__init__.py").write_text("raise ImportError")
    bare = {"PYTHONPATH": str(Path("absent").resolve()), "HF_HOME": "hub", "HF_TOKEN": "hf_secret"}

    out = finish(start("doctor", env=os.environ | bare)).out

    assert "Checks: 8 ok, 0 failed, 0 skipped." in out and f"torch {torch.__version__}"[:10] in out
    assert "hf_secret" not in out and not runs() and not Path("mlflow.db").exists()


def test_the_doctor_fails_where_a_shortcut_is_wrong_or_locks_do_not_hold(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")  # so that the doctor's own value goes afterwards
    monkeypatch.setattr("persuasion.models.fast_paths.HIDDEN", 0.0)
    monkeypatch.setattr(machine_checks, "HOLD_A_LOCK", "input('\\n')")
    monkeypatch.setattr(machine_checks, "FAMILIES", ["llama"])
    first = list(machine_checks.Checks.all(machine_checks.Checks(Path(), Path("runs"))))[:3]
    monkeypatch.setattr(machine_checks.Checks, "all", lambda _: first)

    out = cli("doctor", code=1).out

    assert "FAILED   file locks: they do not hold" in out and "should agree differ" in out
    assert "1 ok, 2 failed" in out


@pytest.mark.slow
def test_the_benchmark_runs_on_random_weights_without_the_hub():
    line = [sys.executable, "-m", "benchmarks.speed", "--random", "--quick", "--examples=32"]
    bare = {"PYTHONPATH": str(ROOT), "HF_HOME": "hub"}
    done = subprocess.run([*line, "--repeats=1"], env=os.environ | bare, capture_output=True)
    assert b"(c) ours" in done.stdout, done.stderr
    assert not list(Path("hub").rglob("models--*"))
