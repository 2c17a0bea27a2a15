"""What MLflow calls to open an export."""

import threading
from typing import Any

import pandas as pd

from persuasion.inference import opening
from persuasion.inference.inputs import as_examples, index_of, is_a_list
from persuasion.inference.model import Model, Options


class PyfuncModel:
    def __init__(self, model: Model) -> None:
        self.model, self.turn = model, threading.Lock()  # MLflow's server calls from many threads

    def predict(self, model_input: Any) -> pd.DataFrame:
        """It takes whatever a model's `predict` does. A missing text is skipped, also in a list."""
        table = {"text": model_input} if is_a_list(model_input) else model_input
        with self.turn:
            found = self.model.label(as_examples(table)[0], Options())
        columns = ["labels", "probabilities", "spans", "cut", "skipped"]
        rows = [one.to_dict() | {"skipped": one.skipped or ""} for one in found]
        index = index_of(model_input)
        return pd.DataFrame(
            rows, index if index is not None and len(index) == len(rows) else None, columns
        )


def _load_pyfunc(path: str, precision: str | None = None) -> PyfuncModel:
    return PyfuncModel(opening.load(path, precision=precision))
