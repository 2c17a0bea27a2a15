"""A sweep's cells and how far each has come, in a file that all its workers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from persuasion.files import read_versioned, write_json
from persuasion.runs import locks
from persuasion.runs.folder import Run

SWEEP_FORMAT = 1


@dataclass
class Entry:
    overrides: dict[str, str]
    settings: dict[str, Any]
    state: str = "pending"  # pending, done, unavailable or failed
    run: str | None = None
    training_key: str | None = None
    reason: str | None = None


@dataclass
class Manifest:
    output_dir: Path
    name: str
    hash: str
    arguments: list[str]
    cells: list[Entry]
    updated_at: str = ""

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        stored = read_versioned(path, SWEEP_FORMAT)
        cells = [Entry(**cell) for cell in stored["cells"]]
        facts = (stored[key] for key in ("name", "hash", "arguments"))
        return cls(path.parent.parent, *facts, cells, stored["updated_at"])  # type: ignore[call-arg]

    @property
    def path(self) -> Path:
        return self.output_dir / "sweeps" / f"{self.name}-{self.hash}.json"

    def run_of(self, cell: Entry) -> Run | None:
        """The cell's run, if it is finished and still there."""
        run = Run(self.output_dir / cell.run) if cell.run else None
        return run if run and run.finished else None

    @contextmanager
    def editing(self, refresh: bool = True) -> Iterator[None]:
        """Take in what other workers wrote, let the block change `cells`, and write them back."""
        with locks.lock(self.output_dir, f"sweep-{self.hash}"):
            if refresh and self.path.exists():
                self.cells = Manifest.read(self.path).cells
            yield
            self.updated_at = datetime.now(UTC).isoformat()
            stored = {key: value for key, value in asdict(self).items() if key != "output_dir"}
            write_json(self.path, {"format": SWEEP_FORMAT, **stored})


def manifests(output_dir: Path) -> list[Manifest]:
    """The folder's sweeps, the latest last."""
    found = [Manifest.read(path) for path in output_dir.glob("sweeps/*.json")]
    return sorted(found, key=lambda manifest: manifest.updated_at)
