"""`model.start_from`: the backbone of an earlier run."""

from dataclasses import asdict
from pathlib import Path

from persuasion.config import ModelConfig
from persuasion.errors import UserError
from persuasion.files import read_versioned
from persuasion.systems.layout import DESCRIPTION, MODEL_FORMAT, WEIGHTS, model_folder


def earlier_weights(path: str, model: ModelConfig) -> Path:
    """The run's `weights/`, once it is sure that `model` describes them."""
    folder = model_folder(Path(path).expanduser())
    if not (folder / WEIGHTS / "backbone").is_dir():
        raise UserError(f"model.start_from: {path} has no backbone. Give one fine-tuned run.")
    theirs = read_versioned(folder / DESCRIPTION, MODEL_FORMAT)["settings"]["model"]
    # The model's name picks the rate and stands in every table, so it must be the true one.
    if theirs["name"] != model.name:
        name = f" model.name={theirs['name']}" * (theirs["name"] != theirs["hub_id"])
        raise UserError(f"{path} is another model. Add model={theirs['alias']}{name}.")
    if (folder / WEIGHTS / "base.json").exists():
        for key in ("rank", "alpha", "modules"):
            if asdict(model.lora)[key] != (value := theirs["lora"][key]):
                raise UserError(f"{path} has another adapter. Set model.lora.{key} to {value}.")
    return folder / WEIGHTS
