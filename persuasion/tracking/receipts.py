"""Receipts say what a local store shows, since importing MLflow to ask it takes seconds."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from persuasion.base.cache import TextCache
from persuasion.tracking import store


@contextmanager
def editing(uri: str) -> Iterator[dict[str, str]]:
    """Yield the receipts for what we have written to the store, and save them after the block.

    They are void once the database has changed outside such a block, as when a user deletes a
    run. A server has none.
    """
    if not (database := store.database_of(uri)):
        yield {}
        return
    cache, key = TextCache("mlflow", store.experiment_name()), ascii(str(database.resolve()))
    saved = cache.get(key)
    receipts = dict(saved["receipts"]) if saved and saved["stamp"] == _stamp(database) else {}
    yield receipts
    updated = {"stamp": _stamp(database), "receipts": receipts}
    if updated != saved:
        with suppress(OSError):  # without them, the next command asks MLflow
            cache.put(key, updated)


def _stamp(database: Path) -> list[list[int]]:
    stamp = []
    for path in (database, Path(f"{database}-wal")):
        with suppress(FileNotFoundError):
            stat = path.stat()
            stamp.append([stat.st_ino, stat.st_size, stat.st_mtime_ns])
    return stamp
