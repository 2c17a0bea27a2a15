"""An MLflow pyfunc model: the saved model, and a copy of this package to run it. No pickle."""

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
from persuasion.tracking.tracker import import_mlflow

NOT_FOR_ONNX = {"torch", "transformers", "accelerate", "peft"}


def write(model: Model, folder: Path) -> Callable[[Sequence[str]], Any]:
    mlflow = import_mlflow()
    own = [one.system.settings for one in model.singles if one.system]
    for settings in own:
        theirs = not all(map(parts.is_ours, (settings.system, settings.head, settings.style)))
        if theirs or settings.model.trust_remote_code:
            raise CannotExport("it runs code from outside persuasion, which would not travel")
    needed = _dependencies()
    if not own:
        needed = [*(name for name in needed if name not in NOT_FOR_ONNX), "onnxruntime"]
    needed += ["openai"] if any("base_url" in one.system for one in own) else []
    needed += ["bitsandbytes"] if any(one.model.quantize for one in own) else []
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
                f"{one}=={metadata.version(one).partition('+')[0]}" for one in needed
            ],
        )
    own_copy = folder / "data" / model.folder.name
    with_its_thresholds = model.description | {"format": MODEL_FORMAT}
    write_json(own_copy / DESCRIPTION, with_its_thresholds)
    remove(own_copy / ORIGINAL)

    def score(texts: Sequence[str]) -> Any:
        from persuasion.inference.pyfunc import _load_pyfunc

        # As MLflow does, but for putting the copy of this package in the place of the running one.
        loaded = _load_pyfunc(str(own_copy), "fp32")
        return loaded.model.score(texts)

    return score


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
