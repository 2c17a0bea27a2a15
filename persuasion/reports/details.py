"""A closer look at a setting: its labels, its groups, its calibration and what it cost."""

from collections.abc import Sequence
from statistics import mean
from typing import Any

import numpy as np

from persuasion.base.console import gigabytes
from persuasion.config.settings import EXTENDS
from persuasion.reports.document import Table
from persuasion.reports.resampling import OUR_METRICS, draws_of, interval_of, labels_of
from persuasion.reports.tables import best_among
from persuasion.runs.card import TWO_THRESHOLDS
from persuasion.runs.choices import has_effect, varying_choices
from persuasion.runs.folder import Run
from persuasion.runs.groups import Group
from persuasion.scoring.base_rates import for_choosing
from persuasion.scoring.calibration import BINS, Calibration
from persuasion.scoring.intervals import estimate
from persuasion.scoring.metrics import judged_labels, leaves_of
from persuasion.scoring.objective import title_of
from persuasion.scoring.outcomes import tuning_split
from persuasion.scoring.recalibrating import cross_calibrated
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.spans import SPAN_F1

MOST_GROUP_COLUMNS = 12
MOST_VALUES = 8
CALIBRATION = (
    f"Over every pair of a text and a leaf. ECE is the mean gap between score and share right, in "
    f"{BINS} bins of equal width. Most scores are near 0, which keeps it small: see the plot too."
)
SPANS = "By the shared characters of spans with one label (Da San Martino et al., 2019)."
TIMES = "Times are those of the process that finished each training, without any pruned trial."
UNLISTED = (
    "data",
    "weights",
    "metric",
    "translate",
    "evaluate",
    "calibrate",
    "model used",
    "folder",
    "data hash",
)
Named = Sequence[tuple[str, Group]]


def labels_table(suffix: str, name: str, group: Group) -> Table:
    def average(label: str, key: str) -> float:
        return mean(one[label][key] for one in by_run if label in one)

    by_run = [judged_labels(run.headline) for run in group.runs]
    judged = set().union(*by_run)
    decisions = [run.record.decision for run in group.runs]
    thresholds = {"threshold": np.mean([one.thresholds for one in decisions], axis=0)}
    if any(decision.calibrator for decision in decisions):
        calibrated = [decision.shown_thresholds for decision in decisions]
        thresholds["calibrated_threshold"] = np.mean(calibrated, axis=0)
    thresholds = {} if decisions[0].single else thresholds
    records: list[dict[str, Any]] = [
        {"label": label}
        | {key: average(label, key) for key in ("gold", "predicted", "precision", "recall", "f1")}
        | {key: float(values[column]) for key, values in thresholds.items()}
        for column, label in enumerate(group.runs[0].taxonomy.labels)
        if label in judged
    ]
    rows = [
        [label, f"{gold:.0f}", f"{predicted:.0f}", *(f"{value:.3f}" for value in rest)]
        for label, gold, predicted, *rest in map(dict.values, records)
    ]
    header = [
        "label",
        "gold",
        "predicted",
        "P",
        "R",
        "F1",
        *(key.replace("_", " ") for key in thresholds),
    ]
    notes = [f"Means over {len(group.runs)} runs."] if len(group.runs) > 1 else []
    notes += [TWO_THRESHOLDS] if len(thresholds) > 1 else []
    return Table(
        f"labels{suffix}", f"Each label in {group.headline}: {name}", header, rows, notes, records
    )


def groups_tables(suffix: str, named: Named, is_ranked: bool) -> list[Table]:
    """By the values of `data.group_column`: the best setting, and then all side by side."""
    if not (named := [(name, g) for name, g in named if "groups" in g.runs[0].headline]):
        return []
    best_name, best = named[0]
    metric, split = title_of(best.metric), best.headline
    records: list[dict[str, Any]] = []
    for part, value in _by_part(best).items():
        runs = [run for run in best.runs if part in run.headline["groups"]]
        folds = {run.record.splits[split].hash: run.headline["groups"][part] for run in runs}
        size, low, high = sum(one["examples"] for one in folds.values()), None, None
        if best.metric in OUR_METRICS:
            _, low, high = estimate(value, draws_of(runs, split, part).mean(axis=1))
        records.append(
            {"group": part, "examples": size, best.metric: value, "low": low, "high": high}
        )
    rows = [
        [
            part or "(none)",
            str(size),
            f"{value:.3f}",
            "" if low is None else f"{low:.3f} to {high:.3f}",
        ]
        for part, size, value, low, high in map(dict.values, records)
    ]
    notes = []
    if best.metric == "macro_f1":
        notes.append("A label that a group never has counts as 0 there.")
    header = ["group", "examples", metric, "95% interval"]
    tables = [
        Table(f"groups{suffix}", f"Groups in {split}: {best_name}", header, rows, notes, records)
    ]

    if len(named) > 1 and len(parts := list(_by_part(best))) <= MOST_GROUP_COLUMNS:
        scores = [(name, _by_part(group)) for name, group in named]
        rows = [
            [name, *(f"{one[p]:.3f}" if p in one else "" for p in parts)] for name, one in scores
        ]
        header = ["setting", *(part or "(none)" for part in parts)]
        tables.append(
            Table(
                f"groups-all{suffix}",
                f"{metric} in each group",
                header,
                rows,
                best=0 if is_ranked else None,
                scores=header,
                best_means=best_among(best, [group for _, group in named]),
            )
        )
    return tables


def spans_tables(suffix: str, named: Named) -> list[Table]:
    if not (
        named := [(name, g) for name, g in named if all(SPAN_F1 in r.headline for r in g.runs)]
    ):
        return []
    split = named[0][1].headline
    records: list[dict[str, Any]] = [
        {"setting": name}
        | {key: group.mean(key) for key in ("span_precision", "span_recall")}
        | dict(zip((SPAN_F1, "low", "high"), interval_of(group, split, SPAN_F1), strict=True))
        for name, group in named
    ]
    rows = [
        [name, *(f"{value:.3f}" for value in scores), f"{low:.3f} to {high:.3f}"]
        for name, *scores, low, high in map(dict.values, records)
    ]
    header = ["setting", "P", "R", "span F1", "95% interval"]
    return [Table(f"spans{suffix}", f"Spans in {split}", header, rows, [SPANS], records)]


def calibration_of(group: Group, calibrated: bool = False) -> Calibration:
    taxonomy, split = group.runs[0].taxonomy, group.headline
    scores = np.concatenate(
        [_calibrated(run, split) if calibrated else run.scores(split).values for run in group.runs]
    )
    gold = np.ma.concatenate([labels_of(run, split)[0] for run in group.runs])
    return Calibration.of(leaves_of(taxonomy, scores), leaves_of(taxonomy, gold))


def _calibrated(run: Run, split: str) -> Probabilities:
    """On the split that it was fitted on, each fifth is calibrated by the others."""
    decision, scores = run.record.decision, run.scores(split).values
    if decision.calibrator and split == tuning_split(run.record.splits):
        return cross_calibrated(decision, scores, for_choosing(run.examples(split), run.taxonomy))
    return decision.probabilities(scores)


def calibration_table(suffix: str, named: Named) -> Table:
    found = [(name, calibration_of(group)) for name, group in named]
    records = [{"setting": name, "ece": one.error, "brier": one.brier} for name, one in found]
    rows = [[name, f"{one.error:.4f}", f"{one.brier:.4f}"] for name, one in found]
    title, header = f"Calibration on {named[0][1].headline}", ["setting", "ECE", "Brier score"]
    if any(run.record.calibration for _, group in named for run in group.runs):
        header += ["ECE, calibrated", "Brier score, calibrated"]
        for (_, group), record, row in zip(named, records, rows, strict=True):
            after = calibration_of(group, calibrated=True)
            record |= {"ece_calibrated": after.error, "brier_calibrated": after.brier}
            row += [f"{after.error:.4f}", f"{after.brier:.4f}"]
    return Table(f"calibration{suffix}", title, header, rows, [CALIBRATION], records)


def hyperparameters_table(suffix: str, named: Named) -> Table:
    """The first is the best. Beside its values stand the others that were tried."""
    named = [one for one in named if not one[1].runs[0].is_ensemble] or named
    (name, best), groups = named[0], [group for _, group in named]
    varied = varying_choices([group.choices for group in groups])

    def tried(key: str) -> str:
        values = list(dict.fromkeys(g.choices[key] for g in groups if key in g.choices))
        if all(value.replace(".", "").replace("e-", "").isdecimal() for value in values):
            values.sort(key=float)
        if len(values) > MOST_VALUES:
            return f"{len(values)} values, {values[0]} to {values[-1]}"
        return ", ".join(values)

    rows = [
        [key, value, tried(key) if key in varied else ""]
        for key, value in sorted(best.choices.items())
        if _is_listed(key, best) or key in varied
    ]
    rows.append(
        ["seeds", ", ".join(sorted({r.record.axes.get("seed", "") for r in best.runs})), ""]
    )
    rows += _compute(best, groups)
    header = ["setting", "chosen", "tried"]
    if not any(row[2] for row in rows):
        header, rows = header[:2], [row[:2] for row in rows]
    return Table(
        f"hyperparameters{suffix}", f"Hyperparameters and compute: {name}", header, rows, [TIMES]
    )


def _is_listed(key: str, best: Group) -> bool:
    value, parent = best.choices[key], key.partition(".")[0]
    unset = value in ("None", "none", "False", "", "['train']") or key.endswith(".grid")
    named = (
        key.endswith(("_target_", EXTENDS, ".alias", ".hub_id", ".name")) and key != "model.name"
    )
    return has_effect(key, best.record) and not (unset or named or parent in UNLISTED)


def _compute(best: Group, groups: Sequence[Group]) -> list[list[str]]:
    results = (run.record for group in groups for run in group.runs if not run.is_ensemble)
    trainings = {
        result.training_key: result
        for result in sorted(results, key=lambda result: result.reused_from is None)
    }
    keys = dict.fromkeys(run.record.training_key for run in best.runs)
    if not (own := [trainings[key] for key in keys if key in trainings]):
        return []
    facts = [one.training for one in own if isinstance(one.training, dict)]
    rows = []
    if epochs := [str(one["best_epoch"]) for one in facts if "best_epoch" in one]:
        rows.append(["epoch kept", ", ".join(epochs), ""])
    if devices := {
        f"{one.get('processes', 1)} x {one['device']}" for one in facts if "device" in one
    }:
        rows.append(["hardware", ", ".join(sorted(devices)), ""])
    for key, name in (("peak_memory_mb", "peak memory"), ("peak_gpu_memory_mb", "peak GPU memory")):
        if peak := max(getattr(one, key) or 0 for one in own):
            rows.append([name, gigabytes(peak * 1e6), ""])
    if any(one.reused_from for one in own):  # its time is in a run that is not here
        return rows
    seconds = [one.seconds for one in trainings.values() if not one.reused_from]
    total = f"{_time(sum(seconds))} for {len(seconds)} trainings" if len(seconds) > 1 else ""
    return [*rows, ["time", f"{_time(mean(one.seconds for one in own))} a run", total]]


def _by_part(group: Group) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for run in group.runs:
        for part, found in run.headline["groups"].items():
            values.setdefault(part, []).append(found[group.metric])
    return {part: mean(values[part]) for part in sorted(values)}


def _time(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
