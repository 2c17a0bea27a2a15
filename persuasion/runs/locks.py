"""Locks that let several commands share one output folder. The system frees them on any death."""

import os
import socket
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from persuasion.console import log

_claimed: list[BaseFileLock] = []


def lock(output_dir: Path, name: str) -> BaseFileLock:
    (output_dir / ".locks").mkdir(parents=True, exist_ok=True)
    return FileLock(output_dir / ".locks" / f"{name}.lock")


def try_to_take(wanted: BaseFileLock) -> bool:
    try:
        wanted.acquire(blocking=False)
    except Timeout:
        return False
    return True


def claim_gpus(output_dir: Path, count: int) -> None:
    """Before CUDA starts, show this process only GPUs that no other command here has."""
    import torch

    visible = torch.cuda.device_count()
    if visible <= count or _claimed:
        return
    names = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(visible)))
    mine = free_gpus(output_dir, names.split(",")[:visible], count)
    if len(mine) < count:
        log.warning("Other commands hold the GPUs, so this one shares theirs.")
        return
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(mine)


def free_gpus(output_dir: Path, names: list[str], count: int) -> list[str]:
    """Take up to `count` of the named GPUs, for as long as this process lives."""
    mine: list[str] = []
    for name in names:
        claim = lock(output_dir, f"gpu-{socket.gethostname()}-{name.replace('/', '-')}")
        if len(mine) < count and try_to_take(claim):
            _claimed.append(claim)
            mine.append(name)
    return mine
