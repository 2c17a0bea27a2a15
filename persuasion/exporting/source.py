"""This module checks that a model is one that an exporter can take apart."""

from persuasion.base.errors import CannotExport
from persuasion.inference.model import Model
from persuasion.systems.finetune import FineTune


def fine_tuned(model: Model) -> FineTune:
    """Return the model's fine-tuned transformer, or say which export suits it instead."""
    if model.members:
        raise CannotExport("it is an ensemble. Export one member, or use --to onnx or mlflow")
    if model.system is None:
        raise CannotExport("it is an export already. Give the run, or use --to mlflow")
    if not isinstance(model.system, FineTune):
        name = model.system.settings.system["name"]
        raise CannotExport(f"system={name} is no fine-tuned transformer. Use --to mlflow")
    return model.system
