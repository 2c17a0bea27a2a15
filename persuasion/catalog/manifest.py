"""This module stores the description of a sweep."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Self

from filelock import BaseFileLock
from pydantic import TypeAdapter

from persuasion.base.errors import UserError
from persuasion.base.files import read_versioned, write_json
from persuasion.execution import locks
from persuasion.runs.folder import Run
from persuasion.runs.listing import readable_run

SWEEP_FORMAT = 1
AFTER = "-best"  # ends the name of the grid in which a search refits or joins its best trials


@dataclass
class Cell:
    """A cell is one combination of a grid's choices, and how far its run has come."""

    overrides: dict[str, str]
    settings: dict[str, Any]
    state: str = "pending"  # pending, done, unavailable or failed
    run: str | None = None
    training_key: str | None = None
    reason: str | None = None


@dataclass
class SweepRecord:
    """A sweep's record is the file that describes a grid or a search."""

    FOLDER: ClassVar[str]
    output_dir: Path
    name: str
    hash: str
    updated_at: str = field(default="", kw_only=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = read_versioned(path, SWEEP_FORMAT) | {"output_dir": path.parent.parent}
        try:
            return TypeAdapter(cls).validate_python(stored)
        except ValueError as error:
            raise UserError(f"{path} is damaged. Remove it: finished runs stay.") from error

    @classmethod
    def all_in(cls, output_dir: Path) -> list[Self]:
        """Return every record of this kind in the folder, the latest last."""
        records = map(cls.read, output_dir.glob(f"{cls.FOLDER}/*.json"))
        return sorted(records, key=lambda record: record.updated_at)

    @classmethod
    def called(cls, name: str, output_dir: Path) -> list[Self]:
        """Return the records with that name, or that name and hash, the latest last."""
        paths = output_dir.glob(f"{cls.FOLDER}/*.json")
        records = (
            cls.read(path) for path in paths if name in (path.stem, path.stem.rpartition("-")[0])
        )
        return sorted(records, key=lambda record: record.updated_at)

    def in_use_lock(self) -> BaseFileLock:
        """Return the lock that a command holds while it works on the sweep. `clean` heeds it."""
        return locks.lock(self.output_dir, f"command-{self.path.stem}-{os.getpid()}")

    @property
    def path(self) -> Path:
        return self.output_dir / self.FOLDER / f"{self.name}-{self.hash}.json"

    def write(self) -> None:
        self.updated_at = datetime.now(UTC).isoformat()
        stored = TypeAdapter(type(self)).dump_python(self, exclude={"output_dir"})
        write_json(self.path, {"format": SWEEP_FORMAT, **stored})


@dataclass
class Manifest(SweepRecord):
    """A manifest lists a grid's cells and how far each has come. All its workers share it."""

    FOLDER = "sweeps"
    arguments: list[str]
    cells: list[Cell]
    ensemble: str | None = None  # the folder that its latest command ended with

    def __post_init__(self) -> None:
        self._version: bytes | None = None  # of the file that `cells` agree with

    def run_of(self, cell: Cell) -> Run | None:
        """Return the cell's run, if it is finished and whole."""
        return readable_run(self.output_dir / cell.run) if cell.run else None

    def awaits(self, cell: Cell) -> bool:
        """Return whether the cell's run is still to come."""
        return cell.state == "pending" and self.run_of(cell) is None

    def runs(self) -> list[Run]:
        return [run for cell in self.cells if (run := self.run_of(cell))]

    @contextmanager
    def editing(self, refresh: bool = True) -> Iterator[None]:
        """Take in what other workers wrote, let the block change `cells`, and write them back."""
        with self.reading(refresh):
            yield
            self.write()
            self._version = self._version_on_disk()

    @contextmanager
    def reading(self, refresh: bool = True) -> Iterator[None]:
        """Take in what other workers wrote, and keep them from writing until the block ends."""
        with locks.lock(self.output_dir, f"sweep-{self.hash}"):
            if refresh and (version := self._version_on_disk()) not in (None, self._version):
                self.cells, self._version = Manifest.read(self.path).cells, version
            yield

    def _version_on_disk(self) -> bytes | None:
        return hashlib.sha256(self.path.read_bytes()).digest() if self.path.exists() else None
