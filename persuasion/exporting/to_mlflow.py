"""This module writes an MLflow pyfunc model: the saved model and this package, with no pickle."""

import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from persuasion.base.errors import CannotExport
from persuasion.base.files import CONF, PACKAGE, remove, write_json
from persuasion.config import parts
from persuasion.formats.adapted import ORIGINAL
from persuasion.formats.saved_model import DESCRIPTION, MODEL_FORMAT
from persuasion.inference.model import Model
from persuasion.inference.pyfunc import _load_pyfunc
from persuasion.tracking.tracker import import_mlflow

NOT_FOR_ONNX = {"torch", "transformers", "accelerate", "peft"}


def write(model: Model, folder: Path) -> Callable[[Sequence[str]], Any]:
    """Write the export, and return a function that scores texts with the written model."""
    mlflow = import_mlflow()
    of_systems = [single.system.settings for single in model.singles if single.system]
    for settings in of_systems:
        is_ours = all(map(parts.is_ours, (settings.system, settings.head, settings.style)))
        if not is_ours or settings.model.trust_remote_code:
            raise CannotExport("it runs code from outside persuasion, which would not travel")
    needed = _dependencies()
    if not of_systems:
        needed = [*(name for name in needed if name not in NOT_FOR_ONNX), "onnxruntime"]
    needed += ["openai"] if any("base_url" in settings.system for settings in of_systems) else []
    needed += ["bitsandbytes"] if any(settings.model.quantize for settings in of_systems) else []
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        package = Path(scratch, "persuasion")
        shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__", "bundled"))
        shutil.copytree(CONF, package / "bundled" / "conf")
        warnings.filterwarnings("ignore", ".*An input example")  # that would load it again
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module="persuasion.inference.pyfunc",
            data_path=str(model.folder),
            code_paths=[str(package)],
            signature=_signature(),
            pip_requirements=[
                f"{name}=={metadata.version(name).partition('+')[0]}" for name in needed
            ],
        )
    model_copy = folder / "data" / model.folder.name
    with_its_thresholds = model.description | {"format": MODEL_FORMAT}
    write_json(model_copy / DESCRIPTION, with_its_thresholds)
    remove(model_copy / ORIGINAL)
    # As MLflow does, but for putting the copy of this package in the place of the running one.
    return _load_pyfunc(str(model_copy), "fp32").model.score


def _dependencies() -> list[str]:
    """Return the names of all that this package requires, since the export holds all of it."""
    required = (line for line in metadata.requires("persuasion") or () if "extra ==" not in line)
    return [re.split(r"[^\w.-]", line)[0] for line in required]


def _signature() -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types.schema import Array, ColSpec, DataType, Map, Object, Property, Schema

    fields = {"start": "long", "end": "long", "label": "string", "score": "double"}
    span = Object([Property(name, DataType[kind]) for name, kind in fields.items()])
    outputs = {
        "labels": Array(DataType.string),
        "probabilities": Map(DataType.double),
        "spans": Array(span),
        "cut": DataType.boolean,
        "skipped": DataType.string,
    }
    # With a schema for its input, MLflow would refuse a list, and take a dict of lists for one row.
    return ModelSignature(outputs=Schema([ColSpec(kind, name) for name, kind in outputs.items()]))
