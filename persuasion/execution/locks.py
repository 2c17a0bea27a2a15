"""This module has the file locks by which several commands share an output folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


def lock(output_dir: Path, name: str) -> BaseFileLock:
    """Return the lock of this name, not yet taken. The system frees it if its process dies."""
    (output_dir / ".locks").mkdir(parents=True, exist_ok=True)
    return FileLock(output_dir / ".locks" / f"{name}.lock")


def try_to_take(file_lock: BaseFileLock) -> bool:
    """Take the lock unless another process has it, and return whether that worked."""
    try:
        file_lock.acquire(blocking=False)
    except Timeout:
        return False
    return True


@contextmanager
def if_free(output_dir: Path, name: str) -> Iterator[bool]:
    """Hold the lock for a block unless another process has it, and yield whether we do."""
    is_taken = try_to_take(file_lock := lock(output_dir, name))
    try:
        yield is_taken
    finally:
        if is_taken:
            file_lock.release()


def is_held(output_dir: Path, pattern: str) -> bool:
    """Return whether a living process has a lock whose name matches the pattern."""
    for path in output_dir.glob(f".locks/{pattern}.lock"):
        with suppress(OSError), if_free(output_dir, path.stem) as is_free:
            if not is_free:
                return True
    return False
