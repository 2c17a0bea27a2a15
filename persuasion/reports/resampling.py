"""This module gives settings their bootstrap intervals, from the stored labels of their runs."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from persuasion.data.taxonomy import LabelMatrix
from persuasion.runs.folder import Run
from persuasion.runs.groups import Group
from persuasion.scoring import spans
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
    folds: dict[str, list[Run]] = {}
    for run in runs:
        folds.setdefault(run.record.splits[split].hash, []).append(run)
    columns: dict[Run, Draws] = {}
    for seed, fold in enumerate(folds.values()):
        rows = slice(None) if part is None else by_group(fold[0].examples(split).groups or ())[part]
        if metric == spans.SPAN_F1:
            tallies = [
                spans.tally_of(run.examples(split), run.spans(split), run.taxonomy) for run in fold
            ]
            draws = resampled_spans([tally[rows] for tally in tallies], seed)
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


def labels_of(run: Run, split: str) -> tuple[LabelMatrix, LabelMatrix]:
    """Return a run's gold and predicted labels of a split."""
    return _cached_labels(run, split, run.record.finished_at)


@lru_cache(maxsize=1024)
def _cached_labels(run: Run, split: str, finished_at: str) -> tuple[LabelMatrix, LabelMatrix]:
    return run.gold(split)[1], run.predicted(split)[1]
