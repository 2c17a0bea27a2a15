"""This module tabulates settings against the corpora of their mixtures, which may differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from persuasion.reports.document import Table
from persuasion.reports.resampling import Named
from persuasion.runs import corpus_table
from persuasion.runs.groups import Group
from persuasion.scoring.by_corpus import MEASURES, CorpusKey, Measurement, measure_corpora
from persuasion.scoring.intervals import estimate
from persuasion.scoring.outcomes import VALIDATION

MOST_COLUMNS = 8
EACH, LEFT_OUT = TABLE_NAMES = ("corpora", "left-out")


def corpus_tables(named: Named) -> list[Table]:
    """Return the tables of scores on each corpus, and on each corpus that was left out.

    The former are on the evaluation splits, or else on validation.
    """
    by_setting, left_out = {}, {}
    for name, group in named:
        splits = [split for split, metrics in group.record.metrics.items() if "corpora" in metrics]
        if group.record.data.left_out and VALIDATION in splits:
            left_out[name] = _records(group, VALIDATION)
        scored = [split for split in splits if not split.startswith(VALIDATION)]
        if splits and (not group.record.data.left_out or (scored and group.runs[0].is_ensemble)):
            records = [record for split in scored or splits for record in _records(group, split)]
            by_setting[name if scored else f"{name} (validation)"] = records
    tables = [_table(EACH, "Each corpus", by_setting, [])] if by_setting else []
    if left_out:
        tables.append(_table(LEFT_OUT, "Leave one corpus out", left_out, [corpus_table.LEFT_OUT]))
    return tables


def _table(
    name: str, title: str, models: dict[str, list[dict[str, Any]]], notes: list[str]
) -> Table:
    header, rows = corpus_table.matrix(dict(list(models.items())[:MOST_COLUMNS]))
    if len(models) > MOST_COLUMNS:
        notes = [*notes, f"These are {MOST_COLUMNS} of {len(models)} settings. The CSV has all."]
    records = [
        {"setting": setting, **{key: record[key] for key in ("corpus", "language", "examples")}}
        | {"measure": key, **dict(zip(("value", "low", "high"), record[key], strict=True))}
        for setting, setting_records in models.items()
        for record in setting_records
        for key in MEASURES
        if key in record
    ]
    return Table(name, title, header, rows, [*notes, corpus_table.NOTE], records)


def _records(group: Group, split: str) -> list[dict[str, Any]]:
    """Return a setting's records by corpus, as the mean over its seeds and folds.

    A fold's examples are drawn once, for all its seeds.
    """
    if len(group.runs) == 1:
        return list(group.record.metrics[split]["corpora"])
    folds = list(group.examples(split))
    sizes: dict[CorpusKey, dict[int, int]] = {}
    measurements: dict[CorpusKey, dict[str, list[Measurement]]] = {}
    for run in sorted(group.runs, key=lambda run: run.record.settings.fold or 0):
        fold = folds.index(run.record.splits[split].hash)
        for part, size, measures in measure_corpora(run.taxonomy, run.outcome(split), fold):
            sizes.setdefault(part, {})[fold] = size
            for key, measurement in measures.items():
                measurements.setdefault(part, {}).setdefault(key, []).append(measurement)
    return [
        {"corpus": part[0], "language": part[1], "examples": sum(sizes[part].values())}
        | {key: _mean(repeats) for key, repeats in measures.items()}
        for part, measures in measurements.items()
    ]


def _mean(repeats: Sequence[Measurement]) -> list[float]:
    values, draws = zip(*repeats, strict=True)
    return list(estimate(float(np.mean(values)), np.mean(draws, axis=0)))
