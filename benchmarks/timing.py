"""The benchmarks share clocks, processes, ratios with a spread, and the machine's name."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest.mock import patch

import torch

from persuasion.execution import hardware

ROUNDS = 5
BF16_FLAGS = {"avx512_bf16", "amx_bf16"}


def clock() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def timed(work: Callable[[], object], repeats: int) -> list[float]:
    seconds = []
    for _ in range(repeats):
        start = clock()
        work()
        seconds.append(clock() - start)
    return seconds


def in_turn(ways: dict[str, Callable[[], object]]) -> dict[str, list[float]]:
    """Return the seconds of each way, timed in rounds. The first round warms up."""
    rounds = [{name: timed(way, 1)[0] for name, way in ways.items()} for _ in range(ROUNDS + 1)]
    return {name: [seconds[name] for seconds in rounds[1:]] for name in ways}


def ratio(slower: list[float], faster: list[float]) -> str:
    """Return the ratio of the medians, and those of the least and the most favourable pair."""
    low, high = min(slower) / max(faster), max(slower) / min(faster)
    return f"{median(slower) / median(faster):.2f} ({low:.2f} to {high:.2f})"


def python(*arguments: str) -> str:
    process = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)
    if process.returncode:
        sys.exit(process.stdout + process.stderr)
    return process.stdout


@contextmanager
def from_nothing() -> Iterator[str]:
    """Yield a folder for runs, with an empty cache and an MLflow store of its own."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {
            "PERSUASION_CACHE": f"{folder}/cache",
            "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db",
        }
        with patch.dict(os.environ, environment):
            yield f"{folder}/runs"


def machine() -> str:
    about = Path("/proc/cpuinfo")
    lines = about.read_text().splitlines() if about.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    flags = {flag for line in lines if line.startswith("flags") for flag in line.split()}
    instructions = [torch.backends.cpu.get_cpu_capability(), *sorted(flags & BF16_FLAGS)]
    processor = (
        f"{next(names, platform.processor())} ({', '.join(instructions)}), "
        f"{torch.get_num_threads()} threads"
    )
    if hardware.device_kind() == "cuda":
        processor = f"{torch.cuda.get_device_name()}, beside {processor}"
    return f"{processor}; torch {torch.__version__}"
