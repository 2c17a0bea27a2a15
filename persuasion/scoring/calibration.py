"""This module checks whether a score of 0.8 means that eight in ten are right, and makes it so."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.data.taxonomy import LabelMatrix, known_in
from persuasion.scoring.scores import Floats, Probabilities

BINS = 10
SUREST = 1e-7  # a score counts as at least so far from 0 and 1
# The standard deviations of the priors: of the log slope and the shift, for all labels and for one
SHARED_SPREAD, OWN_SPREAD = (0.7, 2.0), (0.15, 0.8)


class Calibration(NamedTuple):
    """A calibration compares scores with gold in bins of equal width, without the empty ones."""

    sizes: NDArray[np.int64]
    scores: NDArray[np.float64]  # their mean
    shares: NDArray[np.float64]  # of gold labels
    brier: float

    @classmethod
    def of(cls, scores: Probabilities, gold: LabelMatrix) -> "Calibration":
        is_known = known_in(gold)
        predicted, actual = scores[is_known].astype(float).clip(0, 1), np.ma.getdata(gold)[is_known]
        bins = np.digitize(predicted, np.arange(1, BINS) / BINS, right=True)
        sizes = np.bincount(bins)
        filled = sizes > 0
        means = np.bincount(bins, predicted)[filled] / sizes[filled]
        shares = np.bincount(bins, actual)[filled] / sizes[filled]
        return cls(sizes[filled], means, shares, float(np.mean((predicted - actual) ** 2)))

    @property
    def error(self) -> float:
        """The expected calibration error (Naeini et al., 2015) is the bins' mean gap."""
        return float(np.average(abs(self.scores - self.shares), weights=self.sizes))


@dataclass(frozen=True)
class Calibrator:
    """A calibrator applies Platt scaling (Platt, 1999), a line on each label's log odds.

    It keeps the order of the texts.
    """

    slopes: Floats  # [labels], above 0
    shifts: Floats

    @classmethod
    def fit(cls, scores: Probabilities, gold: LabelMatrix, shared: bool = False) -> "Calibrator":
        """Fit a line for each label, or with `shared` one line for all.

        A label's line leaves that of all labels only as far as its examples say.
        """
        from scipy.optimize import minimize

        logits, is_known, is_positive = _logit(scores), known_in(gold), np.ma.filled(gold, False)
        labels = gold.shape[1]
        # A slope turns about the label's usual score, so that it does not act as a shift.
        judged = np.ma.masked_array(logits, ~is_known)
        centres = np.ma.filled(judged.mean(axis=None if shared else 0), 0.0) + np.zeros(labels)
        spreads = np.array([SHARED_SPREAD] + [(0, 0) if shared else OWN_SPREAD] * labels)

        def lines(steps: Floats) -> tuple[Floats, Floats]:
            moves = steps.reshape(-1, 2) * spreads
            log_slopes, shifts = (moves[0] + moves[1:]).T
            return np.exp(log_slopes), shifts

        def cost(steps: Floats) -> tuple[float, Floats]:
            slopes, shifts = lines(steps)
            fitted = (turned := slopes * (logits - centres)) + centres + shifts
            errors = (sigmoid(fitted) - is_positive) * is_known
            by_label = np.stack([(errors * turned).sum(axis=0), errors.sum(axis=0)], axis=1)
            gradient = (np.vstack([by_label.sum(axis=0), by_label]) * spreads).ravel() + steps
            loss = ((np.logaddexp(0, fitted) - fitted * is_positive) * is_known).sum()
            return loss + steps @ steps / 2, gradient

        start = np.zeros(spreads.size)
        best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=[(-20, 20)] * len(start))
        slopes, shifts = lines(best.x)
        return cls(slopes, shifts + (1 - slopes) * centres)

    @classmethod
    def from_dict(cls, labels: Sequence[str], stored: Mapping[str, Any]) -> "Calibrator":
        slopes, shifts = np.array([stored[label] for label in labels], float).T
        if not (slopes > 0).all() or not np.isfinite(slopes + shifts).all():
            raise ValueError("its calibration is no rising line")
        return cls(slopes, shifts)

    def to_dict(self, labels: Sequence[str]) -> dict[str, list[float]]:
        return dict(zip(labels, np.stack([self.slopes, self.shifts], 1).tolist(), strict=True))

    def __call__(self, scores: Any) -> Floats:
        """Calibrate the scores. 0 stays 0, which is the score of a text that was not read."""
        return np.where(scores > 0, sigmoid(self.slopes * _logit(scores) + self.shifts), 0.0)

    def inverse(self, probabilities: Floats) -> Floats:
        """Return the scores that would be calibrated to these probabilities."""
        scores = sigmoid((_logit(probabilities) - self.shifts) / self.slopes)
        scores = np.where(scores < SUREST, 0, np.where(scores > 1 - SUREST, 1, scores))
        return np.where((probabilities > 0) & (probabilities < 1), scores, probabilities)


def _logit(scores: Any) -> Floats:
    bounded = np.asarray(scores, float).clip(SUREST, 1 - SUREST)
    return np.log(bounded) - np.log1p(-bounded)


def sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))
