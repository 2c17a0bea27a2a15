"""This module looks closer at a setting: its labels, groups, spans, calibration and cost."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean
from typing import Any

import numpy as np

from persuasion.base.console import gigabytes
from persuasion.config.settings import EXTENDS
from persuasion.reports.document import Table, interval_table
from persuasion.reports.resampling import OUR_METRICS, Named, draws_of, interval_of, labels_of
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
    *("data", "weights", "metric", "translate", "evaluate", "calibrate"),
    *("model used", "folder", "data hash"),
)


def labels_table(suffix: str, name: str, group: Group) -> Table:
    """Return each label's counts, scores and threshold, as means over a setting's runs."""

    def average(label: str, key: str) -> float:
        return mean(by_label[label][key] for by_label in by_run if label in by_label)

    by_run = [judged_labels(run.headline) for run in group.runs]
    judged = set().union(*by_run)
    decisions = [run.record.decision for run in group.runs]
    thresholds = {"threshold": np.mean([decision.thresholds for decision in decisions], axis=0)}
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
        [label, f"{gold:.0f}", f"{predicted:.0f}", *(f"{score:.3f}" for score in scores)]
        for label, gold, predicted, *scores in map(dict.values, records)
    ]
    header = ["label", "gold", "predicted", "P", "R", "F1"]
    header += [key.replace("_", " ") for key in thresholds]
    notes = [f"Means over {len(group.runs)} runs."] if len(group.runs) > 1 else []
    notes += [TWO_THRESHOLDS] if len(thresholds) > 1 else []
    title = f"Each label in {group.headline_split}: {name}"
    return Table(f"labels{suffix}", title, header, rows, notes, records)


def groups_tables(suffix: str, named: Named, is_ranked: bool) -> list[Table]:
    """Return the scores by `data.group_column`: of the best setting, then of all together."""
    named = [(name, group) for name, group in named if "groups" in group.runs[0].headline]
    if not named:
        return []
    best_name, best = named[0]
    metric, split = title_of(best.metric), best.headline_split
    records: list[dict[str, Any]] = []
    for part, value in _scores_by_group(best).items():
        runs = [run for run in best.runs if part in run.headline["groups"]]
        folds = {run.record.splits[split].hash: run.headline["groups"][part] for run in runs}
        size, low, high = sum(fold["examples"] for fold in folds.values()), None, None
        if best.metric in OUR_METRICS:
            _, low, high = estimate(value, draws_of(runs, split, part).mean(axis=1))
        record = {"group": part, "examples": size, best.metric: value}
        records.append(record | {"low": low, "high": high})
    title = f"Groups in {split}: {best_name}"
    of_best = interval_table(f"groups{suffix}", title, ["group", "examples", metric], records)
    for row in of_best.rows:
        row[0] = row[0] or "(none)"
    if best.metric == "macro_f1":
        of_best.notes = ["A label that a group never has counts as 0 there."]
    parts = list(_scores_by_group(best))
    if len(named) == 1 or len(parts) > MOST_GROUP_COLUMNS:
        return [of_best]

    header, rows = ["setting", *(part or "(none)" for part in parts)], []
    for name, group in named:
        scores = _scores_by_group(group)
        rows.append([name, *(f"{scores[part]:.3f}" if part in scores else "" for part in parts)])
    of_all = Table(f"groups-all{suffix}", f"{metric} in each group", header, rows, scores=header)
    of_all.best = 0 if is_ranked else None
    of_all.best_means = best_among(best, [group for _, group in named])
    return [of_best, of_all]


def spans_tables(suffix: str, named: Named) -> list[Table]:
    """Return the table of span scores, or none if no setting predicts spans."""
    named = [
        (name, group) for name, group in named if all(SPAN_F1 in run.headline for run in group.runs)
    ]
    if not named:
        return []
    split = named[0][1].headline_split
    records: list[dict[str, Any]] = [
        {"setting": name}
        | {key: group.mean(key) for key in ("span_precision", "span_recall")}
        | dict(zip((SPAN_F1, "low", "high"), interval_of(group, split, SPAN_F1), strict=True))
        for name, group in named
    ]
    header = ["setting", "P", "R", "span F1"]
    table = interval_table(f"spans{suffix}", f"Spans in {split}", header, records)
    return [replace(table, notes=[SPANS])]


def calibration_of(group: Group, calibrated: bool = False) -> Calibration:
    """Return the calibration of a setting's leaves, over all its runs together."""
    taxonomy, split = group.runs[0].taxonomy, group.headline_split
    scores = [_scores(run, split, calibrated) for run in group.runs]
    gold = np.ma.concatenate([labels_of(run, split)[0] for run in group.runs])
    return Calibration.of(leaves_of(taxonomy, np.concatenate(scores)), leaves_of(taxonomy, gold))


def _scores(run: Run, split: str, calibrated: bool) -> Probabilities:
    """Return a run's scores. Calibration is cross-fitted on the split that it was fitted on."""
    decision, scores = run.record.decision, run.scores(split).values
    if not calibrated:
        return scores
    if decision.calibrator and split == tuning_split(run.record.splits):
        return cross_calibrated(decision, scores, for_choosing(run.examples(split), run.taxonomy))
    return decision.probabilities(scores)


def calibration_table(suffix: str, named: Named) -> Table:
    """Return each setting's calibration errors, also after calibrating if any run did."""
    title, header = (
        f"Calibration on {named[0][1].headline_split}",
        ["setting", "ECE", "Brier score"],
    )
    stages = {"": False}
    if any(run.record.calibration for _, group in named for run in group.runs):
        header += ["ECE, calibrated", "Brier score, calibrated"]
        stages["_calibrated"] = True
    rows, records = [], []
    for name, group in named:
        errors: dict[str, float] = {}
        for ending, is_calibrated in stages.items():
            calibration = calibration_of(group, is_calibrated)
            errors |= {f"ece{ending}": calibration.error, f"brier{ending}": calibration.brier}
        rows.append([name, *(f"{error:.4f}" for error in errors.values())])
        records.append({"setting": name, **errors})
    return Table(f"calibration{suffix}", title, header, rows, [CALIBRATION], records)


def hyperparameters_table(suffix: str, named: Named) -> Table:
    """Return the settings and cost of the first, which is the best, and what else was tried."""
    named = [pair for pair in named if not pair[1].runs[0].is_ensemble] or named
    (name, best), groups = named[0], [group for _, group in named]
    varied = varying_choices([group.choices for group in groups])

    def tried(key: str) -> str:
        values = list(dict.fromkeys(group.choices[key] for group in groups if key in group.choices))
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
    seeds = sorted({run.record.axes.get("seed", "") for run in best.runs})
    rows += [["seeds", ", ".join(seeds), ""], *_compute_rows(best, groups)]
    title, header = f"Hyperparameters and compute: {name}", ["setting", "chosen", "tried"]
    if not any(row[2] for row in rows):
        header, rows = header[:2], [row[:2] for row in rows]
    return Table(f"hyperparameters{suffix}", title, header, rows, [TIMES])


def _is_listed(key: str, best: Group) -> bool:
    value, parent = best.choices[key], key.partition(".")[0]
    unset = value in ("None", "none", "False", "", "['train']") or key.endswith(".grid")
    endings = ("_target_", EXTENDS, ".alias", ".hub_id", ".name")
    is_name = key.endswith(endings) and key != "model.name"
    return has_effect(key, best.record) and not (unset or is_name or parent in UNLISTED)


def _compute_rows(best: Group, groups: Sequence[Group]) -> list[list[str]]:
    results = (run.record for group in groups for run in group.runs if not run.is_ensemble)
    trainings = {
        result.training_key: result
        for result in sorted(results, key=lambda result: result.reused_from is None)
    }
    keys = dict.fromkeys(run.record.training_key for run in best.runs)
    if not (best_trainings := [trainings[key] for key in keys if key in trainings]):
        return []
    facts = [result.training for result in best_trainings if isinstance(result.training, dict)]
    rows = []
    if epochs := [str(fact["best_epoch"]) for fact in facts if "best_epoch" in fact]:
        rows.append(["epoch kept", ", ".join(epochs), ""])
    devices = {
        f"{fact.get('processes', 1)} x {fact['device']}" for fact in facts if "device" in fact
    }
    if devices:
        rows.append(["hardware", ", ".join(sorted(devices)), ""])
    for key, name in (("peak_memory_mb", "peak memory"), ("peak_gpu_memory_mb", "peak GPU memory")):
        if peak := max(getattr(result, key) or 0 for result in best_trainings):
            rows.append([name, gigabytes(peak * 1e6), ""])
    if any(result.reused_from for result in best_trainings):  # its time is in another run
        return rows
    seconds = [result.seconds for result in trainings.values() if not result.reused_from]
    total = f"{_duration(sum(seconds))} for {len(seconds)} trainings" if len(seconds) > 1 else ""
    per_run = _duration(mean(result.seconds for result in best_trainings))
    return [*rows, ["time", f"{per_run} a run", total]]


def _scores_by_group(group: Group) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for run in group.runs:
        for part, metrics in run.headline["groups"].items():
            values.setdefault(part, []).append(metrics[group.metric])
    return {part: mean(values[part]) for part in sorted(values)}


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
