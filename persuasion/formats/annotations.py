"""A run's tags and note lie in a file of their own, since they change after its result is fixed."""

from dataclasses import asdict, dataclass
from pathlib import Path

from persuasion.base.errors import UserError
from persuasion.base.files import read_versioned, write_json
from persuasion.config.constraints import validate

ANNOTATIONS, ANNOTATIONS_FORMAT = "annotations.json", 1


@dataclass(frozen=True)
class Annotations:
    """Annotations are what a user says of a run. They enter no hash and no saved model."""

    tags: tuple[str, ...] = ()
    note: str = ""
    given_note: str = ""  # the last that a command gave, before any edit in MLflow

    @classmethod
    def read(cls, folder: Path) -> "Annotations":
        """Return the annotations in a run's folder, which are empty if it has no such file."""
        if not (path := folder / ANNOTATIONS).is_file():
            return cls()
        stored = read_versioned(path, ANNOTATIONS_FORMAT)
        try:
            return validate(cls, stored)
        except UserError as error:
            raise UserError(f"{path} is damaged ({error}) Mend it or remove it.") from None

    def write(self, folder: Path) -> None:
        write_json(folder / ANNOTATIONS, {"format": ANNOTATIONS_FORMAT, **asdict(self)})
