"""MLflow calls this module to open an export, and so exports hold its name."""

import threading
from typing import Any

import pandas as pd

from persuasion.inference import opening
from persuasion.inference.inputs import as_examples, index_of, is_a_list
from persuasion.inference.model import Model, Options


class PyfuncModel:
    """This wraps a model for MLflow, which wants a DataFrame of predictions."""

    def __init__(self, model: Model) -> None:
        self.model, self.lock = model, threading.Lock()  # MLflow's server calls from many threads

    def predict(self, model_input: Any) -> pd.DataFrame:
        """Label whatever `Model.predict` takes. A missing text is skipped, also in a list."""
        table = {"text": model_input} if is_a_list(model_input) else model_input
        with self.lock:
            predictions = self.model.label(as_examples(table)[0], Options())
        columns = ["labels", "probabilities", "spans", "cut", "skipped"]
        rows = [
            prediction.to_dict() | {"skipped": prediction.skipped or ""}
            for prediction in predictions
        ]
        index = index_of(model_input)
        return pd.DataFrame(
            rows, index if index is not None and len(index) == len(rows) else None, columns
        )


def _load_pyfunc(path: str, precision: str | None = None) -> PyfuncModel:
    return PyfuncModel(opening.load(path, precision=precision))
