"""Receipts say what a local store shows, since importing MLflow to ask it takes seconds."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from persuasion.base.files import write_json
from persuasion.tracking import store

RECEIPTS_FORMAT = 1  # those of any other are void


@contextmanager
def editing(uri: str) -> Iterator[dict[str, str]]:
    """Yield the receipts for what we have written to the store, and then save them beside it.

    They are void once the database has changed outside such a block, as when a user deletes a
    run. A server has none.
    """
    if not (database := store.database_of(uri)):
        yield {}
        return
    path, saved = Path(f"{database}.receipts"), {}
    with suppress(OSError, ValueError):  # without them, we only ask MLflow
        saved = json.loads(path.read_text(encoding="utf-8"))
    receipts = dict(saved["receipts"]) if saved.get("stamp") == _stamp(database) else {}
    yield receipts
    updated = {"stamp": _stamp(database), "receipts": receipts}
    if updated != saved:
        with suppress(OSError, ValueError):
            write_json(path, updated)


def _stamp(database: Path) -> list[object]:
    stamp: list[object] = [RECEIPTS_FORMAT, store.experiment_name()]
    for path in (database, Path(f"{database}-wal")):
        with suppress(FileNotFoundError):
            stat = path.stat()
            stamp += [stat.st_ino, stat.st_size, stat.st_mtime_ns]
    return stamp
