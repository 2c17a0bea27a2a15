"""Whether a score of 0.8 means that eight in ten are right."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.data.taxonomy import LabelMatrix, known_in
from persuasion.scoring.scores import Probabilities

BINS = 10


class Calibration(NamedTuple):
    """Each bin of equal width that holds a score."""

    sizes: NDArray[np.int64]
    scores: NDArray[np.float64]  # their mean
    shares: NDArray[np.float64]  # of gold labels
    brier: float

    @classmethod
    def of(cls, scores: Probabilities, gold: LabelMatrix) -> "Calibration":
        known = known_in(gold)
        said, true = scores[known].astype(float).clip(0, 1), np.ma.getdata(gold)[known]
        bins = np.digitize(said, np.arange(1, BINS) / BINS, right=True)
        sizes = np.bincount(bins)
        means = (np.bincount(bins, one)[sizes > 0] / sizes[sizes > 0] for one in (said, true))
        return cls(sizes[sizes > 0], next(means), next(means), float(np.mean((said - true) ** 2)))

    @property
    def error(self) -> float:
        """The expected calibration error (Naeini et al., 2015)."""
        return float(np.average(abs(self.scores - self.shares), weights=self.sizes))
