"""This module shares the machine's GPUs between our processes."""

import itertools
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from filelock import BaseFileLock, FileLock

from persuasion.base.console import log
from persuasion.execution.hardware import may_have_a_gpu
from persuasion.execution.locks import try_to_take

_claims: list[BaseFileLock] = []  # held for as long as this process lives


def machine_lock(name: str) -> BaseFileLock:
    """Return a lock among our processes on this machine, whichever folders they work in."""
    return FileLock(_lock_folder() / f"{name.replace('/', '-')}.lock")


def claim_gpus(count: int) -> None:
    """Show this process only the least used GPUs. It must come before anything starts CUDA."""
    if may_have_a_gpu() and not _claims and (names := _visible_gpus()):
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(take_gpus(names, count))


def least_used_gpu() -> int:
    """Claim a GPU and return its index. Unlike `claim_gpus`, this works after CUDA has started."""
    names = _visible_gpus()
    return 0 if _claims else names.index(take_gpus(names, 1)[0])


def _visible_gpus() -> list[str]:
    import torch

    count = torch.cuda.device_count()  # this asks the driver, and starts nothing
    names = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))
    return names.split(",")[:count]


def take_gpus(names: Sequence[str], count: int) -> list[str]:
    """Claim the `count` least used of these GPUs, and return their names.

    A GPU has a lock for its first user, one for its second, and so on.
    """
    claimed: list[str] = []
    for turn in itertools.count():
        for name in names:
            if len(claimed) < count and name not in claimed and _take(f"gpu-{name}-{turn}"):
                claimed.append(name)
                if turn:
                    log.warning("No GPU is free, so GPU %s is shared with another job.", name)
        if len(claimed) == min(count, len(set(names))):
            break
    return claimed


def _take(name: str) -> bool:
    if is_taken := try_to_take(claim := machine_lock(name)):
        _claims.append(claim)
    return is_taken


def _lock_folder() -> Path:
    # Slurm numbers each job's GPUs from 0, so its jobs must not see each other's claims.
    owner = f"{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'here')}"
    folder = Path(tempfile.gettempdir(), f"persuasion-{owner}")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder
