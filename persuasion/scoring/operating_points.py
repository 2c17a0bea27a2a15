"""This module holds threshold rules that meet a wanted precision or recall, or say none does."""

from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Interval

from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in
from persuasion.scoring.decisions import Decision
from persuasion.scoring.metrics import PRF, leaves_of, micro
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.thresholds import decide

GRID = (0.0, 1e-4, 1e-3, *(step / 200 for step in range(1, 200)), 0.999, 0.9999)
FEWEST_LABELS = 10  # a precision over fewer says nothing
UNMET = "Warning: no threshold meets {}. The nearest"

Wanted = Annotated[float, Interval(gt=0, le=1)]


def precision(
    taxonomy: Taxonomy,
    scores: Probabilities,
    gold: LabelMatrix,
    wanted: Wanted = 0.8,
    leaves: bool = False,
) -> Decision:
    """Choose the shared threshold with the best recall, of those with the wanted precision."""
    return _meeting("precision", "recall", taxonomy, scores, gold, wanted, leaves)


def recall(
    taxonomy: Taxonomy,
    scores: Probabilities,
    gold: LabelMatrix,
    wanted: Wanted = 0.8,
    leaves: bool = False,
) -> Decision:
    """Choose the shared threshold with the best precision, of those with the wanted recall."""
    return _meeting("recall", "precision", taxonomy, scores, gold, wanted, leaves)


def _meeting(
    fixed: str,
    free: str,
    taxonomy: Taxonomy,
    scores: Probabilities,
    gold: LabelMatrix,
    wanted: float,
    leaves: bool,
) -> Decision:
    counted = partial(leaves_of, taxonomy) if leaves else np.asanyarray
    points: dict[float, PRF] = {}
    for threshold in reversed(GRID):
        predicted = counted(decide(taxonomy, scores, threshold) & known_in(gold))
        if predicted.sum() >= FEWEST_LABELS or not threshold:
            points[threshold] = micro(counted(gold), predicted)

    def score_of(threshold: float) -> tuple[float, float]:
        return min(getattr(points[threshold], fixed), wanted), getattr(points[threshold], free)

    best = max(points, key=score_of)
    aim = f"a {fixed} of {wanted:g} over {'the leaves' if leaves else 'all labels'} on validation"
    verdict = "The threshold meets {}: it" if score_of(best)[0] == wanted else UNMET
    reached = "has precision {:.3f} and recall {:.3f}".format(*points[best])
    note = f"{verdict.format(aim)} is {best:g}, and {reached}."
    return Decision(taxonomy, np.full(len(taxonomy), best), note=note)
