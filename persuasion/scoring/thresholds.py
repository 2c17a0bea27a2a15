"""This module holds the rules that choose each label's threshold on validation."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from annotated_types import Gt, Interval, MinLen
from numpy.typing import NDArray

from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in, where_known
from persuasion.scoring.metrics import counts, f1_of
from persuasion.scoring.objective import HF1, Objective
from persuasion.scoring.scores import Probabilities

PAPER_GRID = (0.001, 0.01, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.7)

Thresholds = NDArray[np.float64]  # [labels]
Metric = Literal["f1", "accuracy"]
Threshold = Annotated[float, Interval(ge=0, le=1)]
Candidates = Annotated[Sequence[Threshold], MinLen(1)]


def passes(scores: Probabilities, thresholds: Thresholds | float) -> LabelMatrix:
    """Return where scores are above their thresholds.

    The comparison is strict, and in the scores' own precision: a score of 0.2 does not pass 0.2.
    """
    return scores > np.asarray(thresholds, dtype=scores.dtype)


def decide(
    taxonomy: Taxonomy, scores: Probabilities, thresholds: Thresholds | float
) -> LabelMatrix:
    """Return the labels that pass their thresholds, and all their ancestors."""
    return taxonomy.close(passes(scores, thresholds))


def of_known_labels(taxonomy: Taxonomy, scores: Probabilities, gold: LabelMatrix) -> Probabilities:
    """Zero the scores that bear on no judged label. An ancestor's does, as a floor may gate it."""
    return scores * taxonomy.close(known_in(gold)) if np.ma.is_masked(gold) else scores


def shared(
    taxonomy: Taxonomy,
    scores: Probabilities,
    gold: LabelMatrix,
    metric: Metric = "f1",
    grid: Candidates = PAPER_GRID,
    objective: Objective = HF1,
) -> Thresholds:
    """Choose one threshold for all labels, by the objective or by accuracy over all labels."""

    def score_of(threshold: float) -> float:
        predicted = decide(taxonomy, scores, threshold)
        if metric == "f1":
            return objective.measure(taxonomy, gold, predicted)
        return float(np.mean(np.equal(*where_known(gold, predicted))))

    return np.full(len(taxonomy), max(_cautious_first(grid), key=score_of))


def fine(
    taxonomy: Taxonomy,
    scores: Probabilities,
    gold: LabelMatrix,
    steps: Annotated[int, Interval(ge=2, le=10_000)] = 100,
    objective: Objective = HF1,
) -> Thresholds:
    """Choose one threshold for all labels, from an even grid between 0 and 1."""
    grid = [step / steps for step in range(1, steps)]
    return shared(taxonomy, scores, gold, "f1", grid, objective)


def per_class(
    taxonomy: Taxonomy,
    scores: Probabilities,
    gold: LabelMatrix,
    metric: Metric = "f1",
    grid: Candidates = PAPER_GRID,
) -> Thresholds:
    """Choose each label's own best threshold."""

    def scores_of(threshold: float) -> NDArray[np.float64]:
        predicted = passes(scores, threshold)
        if metric == "f1":
            return f1_of(counts(gold, predicted, axis=0))
        return np.mean(np.equal(*where_known(gold, predicted)), axis=0)

    candidates = _cautious_first(grid)
    return np.array(candidates)[np.argmax([scores_of(value) for value in candidates], axis=0)]


def shrunk(
    taxonomy: Taxonomy,
    scores: Probabilities,
    gold: LabelMatrix,
    spread: Annotated[float, Gt(0)] = 0.1,
    objective: Objective = HF1,
) -> Thresholds:
    """Choose a threshold for each label, leaving the shared one only as far as evidence says.

    It is a mean of all thresholds. One weighs e times more for every two examples' worth that it
    adds to the objective, the other labels held fixed, and less by a bell around the shared one.
    """
    thresholds = fine(taxonomy, scores, gold, objective=objective)
    passed, grid = passes(scores, thresholds), np.arange(1, 100) / 100
    bell = -(((grid - thresholds[0]) / spread) ** 2) / 2
    for label in np.flatnonzero(np.ma.filled(gold, False).any(axis=0)):
        other_labels = taxonomy.close(passed & (np.arange(len(taxonomy)) != label))
        lineage = taxonomy.encode([[taxonomy.labels[label]]])
        passing = passes(scores[:, label, None], grid)  # [examples, thresholds]
        sizes, firsts, outcome = np.unique(passing.sum(axis=0), True, True)
        predictions = (other_labels | (passing[:, column, None] & lineage) for column in firsts)
        values = np.array([objective.measure(taxonomy, gold, labels) for labels in predictions])
        if np.ptp(values):
            an_example = np.sqrt(np.mean(np.diff(values) ** 2 / np.diff(sizes)))
            weights = bell + values[outcome] / (2 * an_example)
            thresholds[label] = np.average(grid, weights=np.exp(weights - weights.max()))
    return thresholds


def fixed(
    taxonomy: Taxonomy, scores: Probabilities, gold: LabelMatrix, value: Threshold = 0.5
) -> Thresholds:
    """Give every label the same threshold, whatever validation says."""
    return np.full(len(taxonomy), value)


def _cautious_first(grid: Candidates) -> list[float]:
    # Ties go to the highest: a label that validation lacks must not be on for every text.
    return sorted(grid, reverse=True)
