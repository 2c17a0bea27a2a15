"""This module measures how far coders agree, by Krippendorff's alpha for nominal values.

See Krippendorff (2011), Computing Krippendorff's Alpha-Reliability.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.scoring.scores import Floats

RESAMPLES = 2000
PRIOR_TEXTS = 0.5  # for each pair of answers that two coders can give

Votes = NDArray[np.int64]  # [texts, values], how many coders gave each text each value


class Agreement(NamedTuple):
    """An agreement is Krippendorff's alpha with its 95% interval."""

    alpha: float
    low: float
    high: float


def alpha(votes: Votes) -> float | None:
    """Return Krippendorff's alpha, or None if the texts with two coders have only one value."""
    votes = votes[votes.sum(axis=1) > 1]
    if np.count_nonzero(votes.sum(axis=0)) < 2:
        return None
    pairable = int(votes.sum())
    return 1 - _disagreement(votes, np.ones((1, len(votes)))).item() * (pairable - 1) / pairable


def on_a_label(
    yes: NDArray[np.int64], coders: NDArray[np.int64], seed: int = 0
) -> Agreement | None:
    """Return the agreement on one label, from each text's coders and how many of them gave it.

    The interval is a Bayesian bootstrap's. Its prior keeps three agreements from seeming certain.
    """
    votes = np.stack([yes, coders - yes], axis=1)[coders > 1]
    if (value := alpha(votes)) is None:
        return None
    kinds, texts = np.unique(votes, axis=0, return_counts=True)
    kinds = np.vstack([kinds, [[2, 0], [1, 1], [1, 1], [0, 2]]])
    weights = np.random.default_rng(seed).gamma(
        [*texts, *[PRIOR_TEXTS] * 4], size=(RESAMPLES, len(kinds))
    )
    low, high = np.quantile(1 - _disagreement(kinds, weights), [0.025, 0.975]).tolist()
    return Agreement(value, min(low, value), max(high, value))


def _disagreement(votes: Votes, weights: Floats) -> Floats:
    """Return the observed disagreement over that of chance, under each row of texts' weights."""
    coders = votes.sum(axis=1)
    observed = weights @ ((coders**2 - (votes**2).sum(axis=1)) / (coders - 1))
    totals = weights @ votes
    pairable = totals.sum(axis=1)
    return observed * pairable / (pairable**2 - (totals**2).sum(axis=1))
