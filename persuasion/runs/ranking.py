"""The score by which a run is ranked, and the constant's, both from its files on validation."""

from collections.abc import Sequence
from statistics import mean
from typing import TYPE_CHECKING

import numpy as np

from persuasion import parts
from persuasion.scoring import cross_fitting, mixing, spans
from persuasion.scoring.constant import best_constant
from persuasion.scoring.decisions import single
from persuasion.scoring.objective import objective_of
from persuasion.scoring.scores import positions
from persuasion.taxonomy import LabelMatrix

if TYPE_CHECKING:
    from persuasion.runs.folder import Run

SPLIT = "validation"


def standing(run: "Run", rests_on: Sequence["Run"], votes: int | None = None) -> dict[str, float]:
    """`rests_on` are a refit's folds or an ensemble's members; `votes`, any that were given."""
    objective, gold = objective_of(run.metric_config), run.gold(SPLIT)[1]
    constant = best_constant(objective, run.taxonomy, gold)[1]
    return {"cross_fitted": _cross_fitted(run, rests_on, votes), "constant": constant}


def vote_labels(run: "Run", shares: np.ndarray, votes: int | None) -> LabelMatrix:
    by_votes = mixing.by_votes(len(run.result["members"]), votes)
    rule = parts.offered(by_votes, objective=objective_of(run.metric_config))
    gold = run.gold(SPLIT)[1]
    return cross_fitting.labels_by(
        single if run.decision.single else rule, run.taxonomy, shares, gold
    )


def _cross_fitted(run: "Run", rests_on: Sequence["Run"], votes: int | None) -> float:
    if "refit" in run.result and rests_on:  # as the settings that were not refitted are judged
        return mean(fold.merit for fold in rests_on)
    (ids, gold), by_spans = run.gold(SPLIT), run.metric == spans.SPAN_F1
    if not run.is_ensemble:
        labels = _labels(run)
    elif run.result["method"] == "vote" and rests_on and not by_spans:
        # Its members' own labels come from thresholds that were tuned on these texts.
        rows = (positions(ids, one.predicted(SPLIT)[0], "ids", one.path) for one in rests_on)
        each = [_labels(one)[own] for one, own in zip(rests_on, rows, strict=True)]
        labels = vote_labels(run, np.mean(each, axis=0).astype(np.float32), votes)
    else:
        return float(run.metrics[SPLIT][run.metric])
    if by_spans and (marker := spans.Marker.from_dict(run.taxonomy, run.result)):
        return cross_fitting.span_f1_by(marker, run.words(SPLIT), labels, run.gold_spans(SPLIT))
    return objective_of(run.metric_config).measure(run.taxonomy, gold, labels)


def _labels(run: "Run") -> LabelMatrix:
    if run.is_ensemble:
        return run.predicted(SPLIT)[1]
    rule = cross_fitting.rule_of(run.result["settings"]["threshold"], run.metric_config)
    return cross_fitting.labels_by(rule, run.taxonomy, run.scores(SPLIT).values, run.gold(SPLIT)[1])
