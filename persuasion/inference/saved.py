"""A saved model: `persuasion.json`, which says how to use the files in `weights/`."""

from pathlib import Path
from typing import Any

from persuasion.files import write_json

MODEL_FORMAT = 1
DESCRIPTION = "persuasion.json"
WEIGHTS = "weights"
SETTINGS_THAT_TRAVEL = ("system", "model", "style", "head", "recipe", "seed")


def describe_model(folder: Path, result: dict[str, Any]) -> None:
    """Write the description of a run's model. Paths to data and servers stay behind."""
    write_json(
        folder / DESCRIPTION,
        {
            "format": MODEL_FORMAT,
            "kind": "model",
            "taxonomy": result["taxonomy"],
            "thresholds": result["thresholds"],
            "caveat": result["data"]["caveat"],
            "settings": {key: result["settings"][key] for key in SETTINGS_THAT_TRAVEL},
        },
    )
