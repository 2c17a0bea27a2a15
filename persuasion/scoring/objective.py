"""This module resolves the metric that `metric=` names: a built-in one, or a user's function."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from persuasion.base.errors import UserError
from persuasion.config import parts
from persuasion.config.settings import Part
from persuasion.data.taxonomy import LabelMatrix, Taxonomy, where_known
from persuasion.scoring import metrics
from persuasion.scoring.metrics import Tally
from persuasion.scoring.spans import SPAN_F1, span_f1

TITLES = {"micro_f1": "micro-F1", "macro_f1": "macro-F1", SPAN_F1: "span F1"}
TAKEN_NAMES = ("hP", "hR", "examples", "levels", "labels", "groups", "loss", "lr", "threshold")


@dataclass(frozen=True)
class Objective:
    """An objective is the metric that chooses epochs, thresholds, votes, weights and best runs.

    More is better. The built-in ones are functions of counts that add up over the examples, and so
    are quick to resample.
    """

    name: str
    measure: Callable[[Taxonomy, LabelMatrix, LabelMatrix], float]  # of gold and predicted
    tally: Callable[[Taxonomy, LabelMatrix, LabelMatrix], Tally] | None = None
    of_totals: Callable[[NDArray[Any]], NDArray[np.float64]] = metrics.f1_of

    @property
    def epoch_key(self) -> str:
        return epoch_key(self.name)


HF1 = Objective("hF1", metrics.hierarchical_f1, metrics.all_counts)
OBJECTIVES = {
    objective.name: objective
    for objective in (
        HF1,
        Objective("micro_f1", metrics.micro_f1, metrics.leaf_counts),
        Objective("macro_f1", metrics.macro_f1, metrics.counts_by_leaf, metrics.mean_f1_of),
        Objective("accuracy", metrics.exact_match, metrics.match_counts),
    )
}


def objective_of(part: Part) -> Objective:
    """Return the objective by which labels are judged under a `metric=` choice.

    Span F1 says nothing of labels, so for that choice it is hF1.
    """
    if part.get("name") == SPAN_F1 and parts.resolve(part) is span_f1:
        return HF1
    name, function = str(part.get("name")), parts.bind_options(part)
    if name in OBJECTIVES and parts.resolve(part) is OBJECTIVES[name].measure:
        return OBJECTIVES[name]
    is_taken = name in (*OBJECTIVES, SPAN_F1, *TAKEN_NAMES)
    if is_taken or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise UserError(
            f"A metric cannot be called {name!r}. In its YAML, give it a name of its own, of "
            "letters, digits and underscores."
        )

    def measure(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> float:
        value = function(taxonomy, *where_known(gold, predicted))
        if not isinstance(value, int | float | np.number) or not math.isfinite(value):
            raise UserError(
                f"The metric {name} gave {value!r:.40}. It must give one finite number, "
                "also where nothing is predicted."
            )
        return float(value)

    return Objective(name, measure)


def epoch_key(metric: str) -> str:
    """Return the metric's name in an epoch's record."""
    return f"validation_{metric}"


def title_of(metric: str) -> str:
    return TITLES.get(metric, metric)


def score_names(*metrics: str) -> list[str]:
    """Return the scores that a table shows: hP, hR and hF1, and last the metric that counts."""
    return list(dict.fromkeys(["hP", "hR", HF1.name, *metrics]))
