"""Optuna's journal: one file of appended lines, which any number of workers share."""

import os
from pathlib import Path

import optuna
from filelock import BaseFileLock
from optuna.storages.journal import JournalFileBackend, JournalStorage

from persuasion.errors import UserError


class WritersLock:
    """Unlike Optuna's own locks, the system frees this one when its holder is killed."""

    def __init__(self, path: Path, lock: BaseFileLock) -> None:
        self.path, self.lock = path, lock

    def acquire(self) -> bool:
        self.lock.acquire()
        # A crash or a full disk may leave half a line, which would spoil the next one.
        with self.path.open("rb+") as journal:
            journal.seek(max(0, journal.seek(0, os.SEEK_END) - 1))
            if journal.read() not in (b"", b"\n"):
                journal.truncate(self.path.read_bytes().rfind(b"\n") + 1)
        return True

    def release(self) -> None:
        self.lock.release()


def open_journal(path: Path, lock: BaseFileLock) -> JournalStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        return JournalStorage(JournalFileBackend(str(path), WritersLock(path, lock)))  # type: ignore[arg-type]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} is damaged. Restore it, or remove it to search again. Finished runs stay."
        ) from error
