"""This module finds the best labels that a system can give without reading the texts."""

import numpy as np

from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in
from persuasion.scoring.metrics import ratio
from persuasion.scoring.objective import HF1, Objective

CANDIDATES = 100


def best_constant(
    objective: Objective, taxonomy: Taxonomy, gold: LabelMatrix
) -> tuple[LabelMatrix, float]:
    """Return the one set of labels that scores best when given to every text, and its score."""

    def score(labels: LabelMatrix) -> float:
        return objective.measure(taxonomy, gold, np.broadcast_to(labels, gold.shape))

    exact = objective is HF1 and not np.ma.is_masked(gold)
    best = _best_by_hf1(gold) if exact else max(_candidates(taxonomy, gold), key=score)
    return best, score(best)


def _candidates(taxonomy: Taxonomy, gold: LabelMatrix) -> LabelMatrix:
    """Return the commonest sets, and the k commonest leaves, or labels if some are unknown."""
    names = taxonomy.labels if np.ma.is_masked(gold) else taxonomy.leaves
    judged, gold = known_in(gold).sum(axis=0), np.ma.filled(gold, False)
    sets, frequencies = np.unique(gold, axis=0, return_counts=True)
    shares = dict(zip(taxonomy.labels, ratio(gold.sum(axis=0), judged), strict=True))
    ranked = sorted(names, key=lambda name: -shares[name])
    sizes = np.unique(np.geomspace(1, len(ranked), CANDIDATES).round().astype(int))
    commonest_labels = taxonomy.encode([ranked[:size] for size in sizes])
    commonest_sets = taxonomy.close(sets[np.argsort(-frequencies, kind="stable")[:CANDIDATES]])
    return np.vstack([commonest_sets, commonest_labels])


def _best_by_hf1(gold: LabelMatrix) -> LabelMatrix:
    # The best set of k labels is the k most frequent. No label is more frequent than its
    # parent, and parents come first on ties, so that set is closed under ancestors.
    positives = gold.sum(axis=0)
    ranked = np.argsort(-positives, kind="stable")
    sizes = np.arange(1, len(ranked) + 1)
    f1 = ratio(2 * positives[ranked].cumsum(), sizes * len(gold) + positives.sum())
    return np.isin(np.arange(len(ranked)), ranked[: f1.argmax() + 1])
