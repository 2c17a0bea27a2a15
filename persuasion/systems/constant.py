"""The baseline that ignores the text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from persuasion.data.examples import Split
from persuasion.scoring.metrics import ratio
from persuasion.scoring.scores import Probabilities
from persuasion.systems.base import Session, System


class Constant(System):
    """Always gives the label set with the best hF1 on the training split."""

    chosen: Probabilities

    def fit(self, train: Split, validation: Split, session: Session) -> dict[str, Any]:
        # The best set of k labels is the k most frequent. No label is more frequent than its
        # parent, and parents come first on ties, so that set is closed under ancestors.
        positives = self.taxonomy.encode(train.gold).sum(axis=0)
        ranked = np.argsort(-positives, kind="stable")
        sizes = np.arange(1, len(ranked) + 1)
        f1 = ratio(2 * positives[ranked].cumsum(), sizes * len(train) + positives.sum())
        self.chosen = np.zeros(len(ranked), dtype=np.float32)
        self.chosen[ranked[: f1.argmax() + 1]] = 1
        return {}

    def score(self, texts: Sequence[str]) -> Probabilities:
        return np.tile(self.chosen, (len(texts), 1))

    def save(self, folder: Path) -> None:
        save_file({"chosen": self.chosen}, folder / "constant.safetensors")

    def load(self, folder: Path) -> None:
        self.chosen = load_file(folder / "constant.safetensors")["chosen"]
