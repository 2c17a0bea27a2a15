"""What MLflow calls to open an export."""

import threading

import pandas as pd

from persuasion.data.examples import numbered
from persuasion.inference import loading
from persuasion.inference.model import Model, Options


class Labeller:
    def __init__(self, model: Model) -> None:
        self.model, self.turn = model, threading.Lock()  # MLflow's server calls from many threads

    def predict(self, model_input: pd.DataFrame) -> pd.DataFrame:
        with self.turn:
            found = self.model.label(numbered(model_input["text"]), Options())
        columns = ["labels", "probabilities", "spans", "cut", "skipped"]
        rows = [one.to_dict() | {"skipped": one.skipped or ""} for one in found]
        return pd.DataFrame(rows, model_input.index, columns)


def _load_pyfunc(path: str, precision: str | None = None) -> Labeller:
    return Labeller(loading.load(path, precision=precision))
