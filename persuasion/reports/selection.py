"""This module selects the runs that a report is about."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from persuasion.base.console import explain, log, pluralize
from persuasion.base.errors import UserError, damaged_run_error
from persuasion.base.files import digest
from persuasion.catalog import filters, run_names, sweep_names
from persuasion.catalog.manifest import Cell, Manifest
from persuasion.catalog.study import Study
from persuasion.config import parts
from persuasion.config.settings import ADDED_DATA_KEYS, ARRANGEMENT_KEYS, Settings
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import DESCRIBED
from persuasion.formats.hashes import cell_identity
from persuasion.reports.resampling import OUR_METRICS, labels_of
from persuasion.runs.folder import Run
from persuasion.runs.groups import BASELINES, FOR_A_REPORT, SUPERSEDED, Group, superseded
from persuasion.runs.listing import finished_runs, readable_runs, runs_to_show
from persuasion.scoring.spans import SPAN_F1, tally


@dataclass
class Selection:
    """A selection holds a report's runs, and what is known of the sweep or search behind them."""

    name: str
    output_dir: Path
    runs: list[Run]
    missing: list[Cell] = field(default_factory=list)
    sweep: str | None = None
    study: Study | None = None
    cells: int = 0
    added: list[Run] = field(default_factory=list)  # the baselines that nobody asked for
    warnings: list[str] = field(default_factory=list)
    conditions: Sequence[str] = ()

    @property
    def folder_name(self) -> str:
        """The folder's name has the filters, so a filtered report stands beside the whole."""
        filters = sorted(condition.replace("!=", "-not-") for condition in self.conditions)
        safe = [re.sub(r"[^\w.=,+-]+", "_", condition)[:60] for condition in filters]
        return "-".join([self.name, *safe, *([digest(filters)[:4]] if safe != filters else [])])


def select(target: str | None, output_dir: Path, conditions: Sequence[str] = ()) -> Selection:
    """Select a sweep or search by its name, a run or ensemble by any of its names, or all runs."""
    selection = _of_target(target, output_dir)
    sound = [run for run in selection.runs if is_sound(run, selection)]
    selection.runs, selection.conditions = filters.matching(sound, conditions), conditions
    states = [cell.state for cell in selection.missing]
    had_runs = selection.study.best() if selection.study else "done" in states
    if had_runs and not sound:
        raise UserError(
            f"The runs of {selection.name} were removed or damaged. Repeat its command."
        )
    if conditions and not selection.runs:
        raise UserError(f"No finished run has {' '.join(conditions)}. See `persuasion ls`.")
    return selection


def _of_target(target: str | None, output_dir: Path) -> Selection:
    if target is None:
        stale = superseded(runs_to_show(output_dir))
        current = (run for run in finished_runs(output_dir) if run.name not in stale)
        left_out = f"Left out {pluralize(len(stale), 'run')}, {SUPERSEDED} and again since."
        warnings = [left_out] if stale else []
        return Selection("all", output_dir, sorted(current, key=_natural_key), warnings=warnings)
    name = "table2" if target == "table1" else target  # both tables come from the same runs
    if sweep := sweep_names.find_sweep(name, output_dir):
        return _of_sweeps(target, sweep) if isinstance(sweep, list) else _of_search(target, sweep)
    runs = [Run.open(run.path) for run in run_names.runs_called(target, output_dir)]
    target_run = runs[0]
    near = [
        Run(folder / member)
        for member in target_run.record.members
        for folder in dict.fromkeys([output_dir, target_run.path.parent])
    ]
    members = [run for run in near if run.finished]
    return Selection(target_run.path.resolve().name, output_dir, members + runs)


def _natural_key(run: Run) -> list[str | float]:
    """Order runs by name, with c=3 before c=10."""
    pieces = re.split(r"(\d+(?:\.\d+)?)", run.name)
    return [float(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def is_sound(run: Run, selection: Selection) -> bool:
    """Return whether all that a report reads of a run can be read, and else add a warning."""
    try:
        if not run.record.scored:
            raise UserError("it was scored on no text. Train it with data.test=FILE.")
        for split, metrics in run.metrics.items():
            sizes = {len(array) for array in (*labels_of(run, split), run.scores(split).values)}
            if sizes != {metrics["examples"]} or set(metrics["labels"]) != set(run.taxonomy.labels):
                raise damaged_run_error(run.path, f"its files for {split} do not match its result")
            run.examples(split)
            if SPAN_F1 in metrics:
                tally(run.gold_spans(split), run.spans(split))
            if run.metric not in OUR_METRICS:
                run.resamples(split)
    except (UserError, OSError, KeyError, ValueError) as error:
        selection.warnings.append(f"{run.name} is left out: {explain(error)}")
        return False
    return True


def add_baselines(selection: Selection, train_missing: bool) -> None:
    """Add both baselines for each corpus among the runs. New ones take seconds to train."""

    def task(run: Run) -> str:
        groups = run.record.identity.get("groups")
        return digest([run.record.data.hash, run.record.taxonomy, run.record.metric, groups])

    # The baselines mark no spans.
    runs = [run for run in selection.runs if not run.is_ensemble and run.metric != SPAN_F1]
    runs = [run for run in runs if run.record.data.name != DESCRIBED]  # and need training texts
    stored = list(filter(_is_plain_baseline, readable_runs(selection.output_dir)))
    for key, run in {task(run): run for run in runs}.items():
        for system in BASELINES:
            alike = (
                candidate
                for candidate in (*runs, *stored)
                if candidate.record.axes["system"] == system
            )
            baselines = [candidate for candidate in alike if task(candidate) == key]
            if baselines and baselines[0] in runs:
                continue
            if not baselines and train_missing:
                baselines = _train_baseline(system, run, selection.output_dir)
            if baselines and is_sound(baselines[0], selection):
                selection.added.append(baselines[0])
    selection.runs += selection.added


def baselines_among(groups: Sequence[Group], selection: Selection) -> list[Group]:
    """Return the baselines that the report added, or that stand alone beside a trained model."""
    times = Counter(group.choices["system"] for group in groups)
    trained = any(not group.is_baseline for group in groups)
    baselines = [
        group
        for group in groups
        if set(group.runs) <= set(selection.added)
        or (group.is_unasked and selection.sweep is None and selection.study is None)
        or (trained and group.is_baseline and times[group.choices["system"]] == 1)
    ]
    return baselines if len(baselines) < len(groups) else []


def _is_plain_baseline(run: Run) -> bool:
    axes = run.record.axes
    if axes["system"] not in BASELINES or axes["threshold"] not in ("global", "single"):
        return False
    if "added" in run.record.identity:
        return False
    shipped = parts.shipped_part("system", axes["system"])
    return run.record.settings.system == shipped and axes["style"] == "all_lower"


def _train_baseline(system: str, beside: Run, output_dir: Path) -> list[Run]:
    from persuasion.pipeline.leaks import settings_of
    from persuasion.pipeline.plan import Request
    from persuasion.pipeline.scheduler import finish
    from persuasion.pipeline.training_plan import TrainingPlan
    from persuasion.tracking.tracker import Tracker

    try:
        like = settings_of(beside, corpora := Corpora())
        parts.require_same_code(like.metric, f"{beside.name} was scored", "Repeat its command.")
        no_additions: dict[str, Any] = dict.fromkeys(ADDED_DATA_KEYS)
        rule = "single" if beside.record.decision.single else "global"
        settings = Settings(
            data=replace(like.data, **no_additions),
            system=parts.shipped_part("system", system),
            style=parts.shipped_part("style", "all_lower"),
            threshold=parts.shipped_part("threshold", rule),
            metric=like.metric,
            translate=parts.shipped_part("translate", "none"),
            output_dir=str(output_dir),
            **{key: getattr(like, key) for key in ARRANGEMENT_KEYS},
        )
        request = Request(Tracker(like.tracking), False, FOR_A_REPORT)
        return [finish(TrainingPlan(settings, corpora), request)]
    except (UserError, OSError) as error:
        log.warning("No %s baseline: %s", system, explain(error))
        return []


def _of_sweeps(name: str, sweeps: list[Manifest]) -> Selection:
    cells = {
        frozenset(_cell_key(cell).items()): (sweep, cell)
        for sweep in sweeps
        for cell in sweep.cells
    }
    runs = [run for sweep, cell in cells.values() if (run := sweep.run_of(cell))]
    missing = [cell for sweep, cell in cells.values() if not sweep.run_of(cell)]
    output_dir = sweeps[0].output_dir
    for cell in (cell for cell in missing if cell.state == "done"):
        cell.reason = "Its run is damaged or was removed. Repeat the sweep's command."
    runs += sweep_names.ensembles_of(runs, output_dir)
    return Selection(name, output_dir, runs, missing, sweeps[0].name, cells=len(cells))


def _of_search(name: str, study: Study) -> Selection:
    complete = (trial for trial in study.trials() if trial.state == "complete")
    runs = [run for trial in complete for run in study.finished_runs(trial)]
    return Selection(name, study.output_dir, runs, study=study)


def _cell_key(cell: Cell) -> dict[str, str]:
    identity = {key: str(value) for key, value in cell_identity(cell.settings).items()}
    return identity | {"windows": str(cell.overrides.get("model.windows") == "null")}
