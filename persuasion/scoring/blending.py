"""Choosing an ensemble's stack and thresholds, and judging that choice on examples it never saw."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.scoring import decisions, thresholds
from persuasion.scoring.decisions import Decision
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.stacking import Stack
from persuasion.scoring.voting import Mixer
from persuasion.taxonomy import LabelMatrix, Taxonomy

Rule = Callable[[Taxonomy, Probabilities, LabelMatrix], Decision | thresholds.Thresholds]
RULES: dict[str, Rule] = {
    "global": thresholds.shared,
    "per_class": thresholds.per_class,
    "fine": thresholds.fine,
    "gated": decisions.gated,
}


class Evidence(NamedTuple):
    """What the members said of the validation examples."""

    taxonomy: Taxonomy
    pooled: Probabilities  # [inputs, examples, labels], from `Mixer.pool`
    gold: LabelMatrix

    def take(self, rows: NDArray[np.bool_]) -> "Evidence":
        return Evidence(self.taxonomy, self.pooled[:, rows], self.gold[rows])


def choose(mixer: Mixer, rule: Rule, evidence: Evidence) -> tuple[Mixer, Decision]:
    taxonomy, pooled, gold = evidence
    if mixer.method == "stack":
        mixer = replace(mixer, stack=Stack.fit(pooled, gold))
    return mixer, Decision.of(taxonomy, rule(taxonomy, mixer.finish(pooled), gold))


def cross_fitted(
    mixer: Mixer, rule: Rule, evidence: Evidence, folds: NDArray[np.int64]
) -> tuple[Probabilities, LabelMatrix]:
    """Each fold's scores and labels under the choice that the other folds make.

    `folds` has each example's fold. A single fold has no others, and chooses for itself.
    """
    scores, labels = np.zeros_like(evidence.pooled[0]), np.zeros_like(evidence.gold)
    for fold in np.unique(folds):
        own = folds == fold
        fitted, decision = choose(mixer, rule, evidence if own.all() else evidence.take(~own))
        scores[own] = fitted.finish(evidence.pooled[:, own])
        labels[own] = decision(scores[own])
    return scores, labels
