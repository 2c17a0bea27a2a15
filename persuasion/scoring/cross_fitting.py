"""Scoring a threshold rule on texts that it was not tuned on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from persuasion import parts
from persuasion.config import Part
from persuasion.scoring import mixing, spans
from persuasion.scoring.objective import objective_of
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.word_scores import WordScores
from persuasion.taxonomy import LabelMatrix, Taxonomy

PARTS = 5


def parts_of(examples: int) -> NDArray[np.int64]:
    """Each example's part, where there is one validation split."""
    return np.arange(examples) % PARTS


def rule_of(threshold: Part, metric: Part) -> mixing.Rule:
    return parts.offered(parts.bound(threshold), objective=objective_of(metric))


def labels_by(
    rule: mixing.Rule, taxonomy: Taxonomy, scores: Probabilities, gold: LabelMatrix
) -> LabelMatrix:
    """Each part is labelled by the thresholds that the others choose."""
    evidence = mixing.Evidence(taxonomy, scores[None], gold)
    return mixing.cross_fitted(mixing.Mixer("mean", [0]), rule, evidence, parts_of(len(gold)))[1]


def span_f1_by(
    marker: spans.Marker, words: Sequence[WordScores], given: LabelMatrix, gold: spans.Gold
) -> float:
    """The same for the span threshold."""
    tallies, own = marker.tallies(words, given, gold), parts_of(len(given))
    chosen = [spans.GRID.index(marker.tuned(tallies[:, own != n]).threshold) for n in range(PARTS)]
    return float(spans.f1_of(tallies[np.array(chosen)[own], np.arange(len(own))].sum(axis=0)))
