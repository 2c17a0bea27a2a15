"""Settings against the corpora of their mixtures. They need not have the same mixture."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from persuasion.reports.document import Table
from persuasion.runs import corpus_table
from persuasion.runs.groups import Group
from persuasion.scoring import by_corpus
from persuasion.scoring.by_corpus import MEASURES, Measured, Part
from persuasion.scoring.intervals import estimate
from persuasion.scoring.outcomes import VALIDATION

MOST_COLUMNS = 8
EACH, LEFT_OUT = TABLE_NAMES = ("corpora", "left-out")

Named = Sequence[tuple[str, Group]]


def corpus_tables(named: Named) -> list[Table]:
    """On the evaluation splits, or else on validation; and on each corpus that was left out."""
    usual, left_out = {}, {}
    for name, group in named:
        splits = [split for split, found in group.record.metrics.items() if "corpora" in found]
        if group.record.data.left_out and VALIDATION in splits:
            left_out[name] = _records(group, VALIDATION)
        scored = [split for split in splits if not split.startswith(VALIDATION)]
        if splits and (not group.record.data.left_out or (scored and group.runs[0].is_ensemble)):
            records = [one for split in scored or splits for one in _records(group, split)]
            usual[name if scored else f"{name} (validation)"] = records
    tables = [
        (EACH, "Each corpus", usual, []),
        (LEFT_OUT, "Leave one corpus out", left_out, [corpus_table.LEFT_OUT]),
    ]
    return [_table(*one) for one in tables if one[2]]


def _table(
    name: str, title: str, models: dict[str, list[dict[str, Any]]], notes: list[str]
) -> Table:
    header, rows = corpus_table.matrix(dict(list(models.items())[:MOST_COLUMNS]))
    if len(models) > MOST_COLUMNS:
        notes = [*notes, f"These are {MOST_COLUMNS} of {len(models)} settings. The CSV has all."]
    records = [
        {"setting": setting, **{key: one[key] for key in ("corpus", "language", "examples")}}
        | {"measure": key, **dict(zip(("value", "low", "high"), one[key], strict=True))}
        for setting, own in models.items()
        for one in own
        for key in MEASURES
        if key in one
    ]
    return Table(name, title, header, rows, [*notes, corpus_table.NOTE], records)


def _records(group: Group, split: str) -> list[dict[str, Any]]:
    """The mean over its repeats. A fold's examples are drawn once, for all its seeds."""
    if len(group.runs) == 1:
        return list(group.record.metrics[split]["corpora"])
    folds = list(group.examples(split))
    sizes: dict[Part, dict[int, int]] = {}
    found: dict[Part, dict[str, list[Measured]]] = {}
    for run in sorted(group.runs, key=lambda run: run.record.settings.fold or 0):
        fold = folds.index(run.record.splits[split].hash)
        for part, size, measures in by_corpus.measured(run.taxonomy, run.outcome(split), fold):
            sizes.setdefault(part, {})[fold] = size
            for key, one in measures.items():
                found.setdefault(part, {}).setdefault(key, []).append(one)
    return [
        {"corpus": part[0], "language": part[1], "examples": sum(sizes[part].values())}
        | {key: _mean(each) for key, each in measures.items()}
        for part, measures in found.items()
    ]


def _mean(each: Sequence[Measured]) -> list[float]:
    values, draws = zip(*each, strict=True)
    return list(estimate(float(np.mean(values)), np.mean(draws, axis=0)))
