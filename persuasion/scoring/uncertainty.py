"""This module finds the labels that are likely wrong, and the texts a model is least sure of."""

import numpy as np

from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in
from persuasion.scoring.decisions import Decision
from persuasion.scoring.metrics import leaves_of
from persuasion.scoring.scores import Floats, Probabilities

SUREST = 1e-6


def surprises(
    taxonomy: Taxonomy, scores: Probabilities, gold: LabelMatrix
) -> tuple[Floats, Floats]:
    """Return −log p of each gold label, and −log(1 − p) of each other leaf that was judged.

    Both are [examples, labels], and 0 elsewhere.
    """
    bounded = np.clip(scores.astype(np.float64), SUREST, 1 - SUREST)
    absent, is_known, gold = np.zeros(gold.shape, bool), known_in(gold), np.ma.filled(gold, False)
    leaves_of(taxonomy, absent)[:] = leaves_of(taxonomy, is_known & ~gold)
    return -np.log(bounded) * gold, -np.log1p(-bounded) * absent


def uncertainty(decision: Decision, probabilities: Probabilities) -> Floats:
    """Return the entropy of each text's leaves, in bits.

    Each score is first moved so that its threshold is at 0.5. Where a text has one label, it is the
    entropy of the leaves' shares.
    """
    bounded = np.clip(probabilities.astype(np.float64), SUREST, 1 - SUREST)
    if decision.single:
        leaves = leaves_of(decision.taxonomy, bounded)
        shares = leaves / leaves.sum(axis=1, keepdims=True)
        return -(shares * np.log2(shares)).sum(axis=1)
    thresholds = np.clip(decision.shown_thresholds, 0.01, 0.99)
    odds = leaves_of(decision.taxonomy, bounded / (1 - bounded) * (1 - thresholds) / thresholds)
    return (np.log2(1 + odds) - odds / (1 + odds) * np.log2(odds)).sum(axis=1)
