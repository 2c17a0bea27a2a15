"""This module gives settings their intervals and differences, from their runs' stored labels."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from persuasion.data.taxonomy import LabelMatrix
from persuasion.runs.folder import Run
from persuasion.runs.groups import Group
from persuasion.scoring import differences, spans
from persuasion.scoring.differences import Difference, Repeat, Scored
from persuasion.scoring.intervals import Draws, Estimate, estimate, resampled, resampled_spans
from persuasion.scoring.metrics import by_group
from persuasion.scoring.objective import OBJECTIVES

OUR_METRICS = (*OBJECTIVES, spans.SPAN_F1)

Named = Sequence[tuple[str, Group]]  # settings, each with its name in a report


def draws_of(
    runs: Sequence[Run], split: str, part: str | None = None, metric: str | None = None
) -> Draws:
    """Return each run's score on each resample, as [resamples, runs].

    A fold's examples are drawn once, for all its runs. `part` is a value of `data.group_column`,
    and needs one of our own metrics.
    """
    if (metric := metric or runs[0].metric) not in OUR_METRICS:
        return np.array([run.resamples(split) for run in runs]).T
    columns: dict[Run, Draws] = {}
    for seed, places in enumerate(_places_by_texts(runs, split)):
        fold = [runs[place] for place in places]
        rows = slice(None) if part is None else by_group(fold[0].examples(split).groups or ())[part]
        if metric == spans.SPAN_F1:
            draws = resampled_spans([_span_tally(run, split)[rows] for run in fold], seed)
        else:
            gold = labels_of(fold[0], split)[0][rows]
            predictions = [labels_of(run, split)[1][rows] for run in fold]
            draws = resampled(OBJECTIVES[metric], fold[0].taxonomy, gold, predictions, seed)
        columns.update(zip(fold, draws.T, strict=True))
    return np.stack([columns[run] for run in runs], axis=1)


@lru_cache(maxsize=4096)
def interval_of(group: Group, split: str, metric: str | None = None) -> Estimate:
    """Return the bootstrap interval of the mean over seeds and folds."""
    draws = draws_of(group.runs, split, metric=metric)
    return estimate(group.mean(metric or group.metric, split), draws.mean(axis=1))


def difference_of(runs: Sequence[Run], other_runs: Sequence[Run], split: str) -> Difference:
    """Return the runs' mean score less the others', paired over texts, seeds and folds."""
    scored = scored_runs([*runs, *other_runs], split)
    return differences.difference(scored, [*map(repeat_of, runs)], [*map(repeat_of, other_runs)])


def compared_score(run: Run, split: str) -> float:
    """Return a run's score, cross-fitted on validation, where many thresholds would flatter it."""
    return run.validation_score if split == "validation" else run.metrics[split][run.metric]


def _compared(run: Run, split: str) -> LabelMatrix:
    """Return the labels behind `compared_score`, so that a difference has its own spread."""
    return run.ranked_labels if split == "validation" else labels_of(run, split)[1]


def repeat_of(run: Run) -> Repeat:
    """Return a run's seed and fold. A fold is known by its texts, since a number may be reused."""
    axes = run.record.axes
    return Repeat(
        axes.get("seed"), run.record.splits["validation"].hash if "fold" in axes else None
    )


def scored_runs(runs: Sequence[Run], split: str) -> Scored:
    """Return the runs' scores on a split, and how they would move together on other texts."""
    metric, parts = runs[0].metric, []
    for places in _places_by_texts(runs, split):
        fold = [runs[place] for place in places]
        scores = [compared_score(run, split) for run in fold]
        if metric == spans.SPAN_F1:
            part = differences.scored_spans([_span_tally(run, split) for run in fold])
        elif metric in OBJECTIVES:
            gold, labels = labels_of(fold[0], split)[0], [_compared(run, split) for run in fold]
            part = differences.scored_labels(OBJECTIVES[metric], fold[0].taxonomy, gold, labels)
        else:
            texts = fold[0].record.splits[split].examples
            part = differences.scored_draws(scores, draws_of(fold, split), texts)
        parts.append((places, part._replace(scores=scores)))
    return differences.joined(parts)


def _places_by_texts(runs: Sequence[Run], split: str) -> list[list[int]]:
    """Return the places of the runs that share their texts. On validation, each fold has others."""
    places: dict[str, list[int]] = {}
    for place, run in enumerate(runs):
        places.setdefault(run.record.splits[split].hash, []).append(place)
    return list(places.values())


def _span_tally(run: Run, split: str) -> spans.SpanTally:
    return spans.tally_of(run.examples(split), run.spans(split), run.taxonomy)


def labels_of(run: Run, split: str) -> tuple[LabelMatrix, LabelMatrix]:
    """Return a run's gold and predicted labels of a split."""
    return _cached_labels(run, split, run.record.finished_at)


@lru_cache(maxsize=1024)
def _cached_labels(run: Run, split: str, finished_at: str) -> tuple[LabelMatrix, LabelMatrix]:
    return run.gold(split)[1], run.predicted(split)[1]
