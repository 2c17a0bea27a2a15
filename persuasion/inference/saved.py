"""Writing the description and the card of a saved model."""

from pathlib import Path
from typing import Any

from persuasion.files import write_json, write_text
from persuasion.inference.card import model_card
from persuasion.systems.layout import DESCRIPTION, MODEL_FORMAT

SETTINGS_THAT_TRAVEL = ("system", "model", "style", "head", "recipe", "seed")


def describe_model(folder: Path, result: dict[str, Any]) -> None:
    """Write the description of a run's or an ensemble's model. Paths to data stay behind."""
    description = {
        "format": MODEL_FORMAT,
        "kind": result["kind"],
        "taxonomy": result["taxonomy"],
        "thresholds": result["thresholds"],
        "ancestor_floor": result["ancestor_floor"],
        "caveat": result["data"]["caveat"],
    }
    if result["kind"] == "ensemble":
        description |= {key: result[key] for key in ("method", "teams", "stack")}
        description["members"] = len(result["members"])
    else:
        description["settings"] = {key: result["settings"][key] for key in SETTINGS_THAT_TRAVEL}
    write_json(folder / DESCRIPTION, description)
    write_text(folder / "README.md", model_card(result))
