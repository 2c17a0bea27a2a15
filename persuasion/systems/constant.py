"""The constant baseline ignores the text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from persuasion.data.examples import Split
from persuasion.scoring.base_rates import for_choosing
from persuasion.scoring.best_constant import best_constant
from persuasion.scoring.objective import objective_of
from persuasion.scoring.scores import Probabilities
from persuasion.systems.base import Session, System


class Constant(System):
    """The constant system always gives the label set with the best score on the training split."""

    refits = weighs = True
    label_set: Probabilities

    def fit(self, train: Split, validation: Split, session: Session) -> dict[str, Any]:
        gold, objective = for_choosing(train, self.taxonomy), objective_of(self.settings.metric)
        self.label_set = best_constant(objective, self.taxonomy, gold)[0].astype(np.float32)
        return {}

    def score(self, texts: Sequence[str]) -> Probabilities:
        return np.tile(self.label_set, (len(texts), 1))

    def save(self, folder: Path) -> None:
        save_file({"chosen": self.label_set}, folder / "constant.safetensors")

    def load(self, folder: Path) -> None:
        self.label_set = load_file(folder / "constant.safetensors")["chosen"]
