"""Sharing this machine's GPUs and cores with our other processes."""

import itertools
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import BaseFileLock, FileLock

from persuasion.base.console import log
from persuasion.base.files import digest
from persuasion.execution.hardware import allowed_cores, cores, may_have_a_gpu
from persuasion.execution.locks import try_to_take

LOOK_SECONDS = 0.5
LONGEST_PASS_SECONDS = 120  # a process that is silent for longer has been suspended

_claims: list[BaseFileLock] = []  # held for as long as this process lives


def machine_lock(name: str) -> BaseFileLock:
    """A lock among our processes on this machine, whichever folders they work in."""
    return FileLock(_folder() / f"{name.replace('/', '-')}.lock")


def claim_gpus(count: int) -> None:
    """Show this process only the least used GPUs. It must come before anything starts CUDA."""
    if not may_have_a_gpu():
        return
    import torch

    visible = torch.cuda.device_count()  # this asks the driver, and starts nothing
    if visible and not _claims:
        names = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(visible)))
        mine = take_gpus(names.split(",")[:visible], count)
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(mine)


def take_gpus(names: Sequence[str], count: int) -> list[str]:
    """A GPU has a lock for its first user, one for its second, and so on."""
    mine: list[str] = []
    for turn in itertools.count():
        for name in names:
            if len(mine) < count and name not in mine and _take(f"gpu-{name}-{turn}"):
                mine.append(name)
                if turn:
                    log.warning("No GPU is free, so GPU %s is shared with another job.", name)
        if len(mine) == min(count, len(set(names))):
            break
    return mine


class CoreShare:
    """Torch's threads spin while they wait, so processes that each take all cores crawl.

    Inside this block, a process says that it computes, and takes its share among those that do.
    """

    active: "CoreShare | None" = None

    def __enter__(self) -> None:
        self._most: int | None = None
        self._next_look = 0.0
        CoreShare.active = self
        balance_cores()

    def __exit__(self, *_: object) -> None:
        CoreShare.active = None
        with suppress(OSError):
            (_folder() / f"{_cores_name()}-{os.getpid()}").unlink()
        if self._most:
            sys.modules["torch"].set_num_threads(self._most)

    def balance(self) -> None:
        if "torch" not in sys.modules or time.monotonic() < self._next_look:
            return
        torch, self._next_look = sys.modules["torch"], time.monotonic() + LOOK_SECONDS
        self._most = most = self._most or torch.get_num_threads()
        with suppress(OSError):
            (_folder() / f"{_cores_name()}-{os.getpid()}").touch()
            busy = sum(map(_is_busy, _folder().glob(f"{_cores_name()}-*")))
            torch.set_num_threads(most if busy < 2 else max(1, min(most, cores() // busy)))


def balance_cores(*_: object) -> None:
    """Cheap enough for every forward pass."""
    if CoreShare.active:
        CoreShare.active.balance()


def _is_busy(sign: Path) -> bool:
    with suppress(OSError):
        if not psutil.pid_exists(int(sign.name.rpartition("-")[2])):
            sign.unlink()
        return time.time() - sign.stat().st_mtime < LONGEST_PASS_SECONDS
    return False


def _cores_name() -> str:
    """Processes that are pinned to other cores are no rivals."""
    return f"cores-{digest(allowed_cores())}"


def _take(name: str) -> bool:
    if taken := try_to_take(claim := machine_lock(name)):
        _claims.append(claim)
    return taken


def _folder() -> Path:
    # Slurm numbers each job's GPUs from 0, so its jobs must not see each other's claims.
    owner = f"{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'here')}"
    folder = Path(tempfile.gettempdir(), f"persuasion-{owner}")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder
