"""File locks, by which several commands share an output folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


def lock(output_dir: Path, name: str) -> BaseFileLock:
    """The system frees it on any death."""
    (output_dir / ".locks").mkdir(parents=True, exist_ok=True)
    return FileLock(output_dir / ".locks" / f"{name}.lock")


def try_to_take(wanted: BaseFileLock) -> bool:
    try:
        wanted.acquire(blocking=False)
    except Timeout:
        return False
    return True


@contextmanager
def if_free(output_dir: Path, name: str) -> Iterator[bool]:
    """Hold the lock for a block, and say so, unless another process has it."""
    taken = try_to_take(wanted := lock(output_dir, name))
    try:
        yield taken
    finally:
        if taken:
            wanted.release()


def is_held(output_dir: Path, pattern: str) -> bool:
    """Whether a living process has a lock with such a name."""
    for path in output_dir.glob(f".locks/{pattern}.lock"):
        with suppress(OSError), if_free(output_dir, path.stem) as free:
            if not free:
                return True
    return False
