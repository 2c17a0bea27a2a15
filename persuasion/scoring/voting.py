"""Combining several systems into one set of scores."""

from collections.abc import Sequence

import numpy as np

from persuasion.scoring.scores import Probabilities
from persuasion.taxonomy import LabelMatrix

METHODS = ("vote", "mean")


def combine(method: str, members: Sequence[tuple[Probabilities, LabelMatrix]]) -> Probabilities:
    """The share of members that give each label, or the mean of their probabilities."""
    opinions = [labels if method == "vote" else scores for scores, labels in members]
    return np.asarray(np.mean(opinions, axis=0, dtype=np.float64), dtype=np.float32)


def vote_threshold(votes: int, members: int) -> float:
    """The threshold that a share of at least `votes` in `members` passes."""
    return (votes - 0.5) / members
