"""Where a saved model's files lie: `persuasion.json` says how to use those in `weights/`."""

from pathlib import Path

from persuasion.errors import UserError

MODEL_FORMAT = 1
DESCRIPTION = "persuasion.json"
WEIGHTS = "weights"


def model_folder(path: Path) -> Path:
    """The saved model that a run, an ensemble or a copy of their `model/` holds."""
    for folder in (path, path / "model"):
        if (folder / DESCRIPTION).is_file():
            return folder
    if (path / "result.json").exists():
        raise UserError(
            f"{path} has no weights: a sweep keeps only its best. Train this run again, on its own "
            "or with keep=all; for an ensemble, train its members and build it again."
        )
    raise UserError(f"{path} is not a finished run, a saved model or an ensemble. Check the path.")


def member_folder(ensemble: Path, number: int) -> Path:
    return ensemble / "members" / str(number + 1)
