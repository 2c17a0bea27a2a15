"""This module frees weights and removes runs, without harm to whatever still needs them."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from persuasion.base.errors import first_few
from persuasion.base.files import remove
from persuasion.catalog import run_names, sweep_names
from persuasion.catalog.manifest import Manifest
from persuasion.catalog.queued_jobs import has_queued_jobs
from persuasion.config.settings import Settings
from persuasion.execution import locks
from persuasion.pipeline.plan import Stored, named_in
from persuasion.runs import weights
from persuasion.runs.folder import Run
from persuasion.runs.listing import all_runs

REASONS = {
    "start": "{.name} starts from it",
    "teacher": "{.name} learns from it",
    "member": "it is a member of the ensemble {.path}",
}


def reasons_to_stay(runs: Sequence[Run], output_dir: Path, removing: bool) -> dict[Run, str]:
    """Return the reason for each of these runs that may not be touched."""
    by_path = {run.path.resolve(): run for run in runs}
    folders = dict.fromkeys([output_dir, *(run.path.parent for run in runs)])
    reasons = {run: reason for run in runs if (reason := _reason_of_its_own(run, removing))}
    for folder in folders:
        for path, reason in _used_by_sweeps(folder):
            if path.resolve() in by_path:
                reasons.setdefault(by_path[path.resolve()], reason)

    neighbours = [run for folder in folders for run in all_runs(folder)]
    neighbours += [dependant for run in runs for dependant in weights.dependants(run)]
    needs = [
        (neighbour, need)
        for neighbour in dict.fromkeys(neighbours)
        for need in _needs(neighbour, runs)
    ]
    while True:  # a run that stays keeps what it needs, and so on
        going = {path for path, run in by_path.items() if run not in reasons} if removing else ()
        needed = {
            by_path[path]: reason
            for neighbour, (path, reason) in needs
            if neighbour.path.resolve() not in going
            and path in by_path
            and by_path[path] not in reasons
        }
        if not needed:
            return reasons
        reasons |= needed


def wanted_by_others(names: Sequence[str], output_dir: Path, removing: bool) -> dict[Run, str]:
    """Return the runs of the named sweeps that another command asked for too, with the reason.

    Another sweep needs the results of all its runs, and the weights of its best.
    """
    sweeps = [name for name in names if sweep_names.is_sweep(name, output_dir)]
    named_runs = {run for name in sweeps for run in run_names.runs_called(name, output_dir)}
    records = {
        record.path.stem for name in sweeps for record in sweep_names.records_of(name, output_dir)
    }
    reasons = {
        run: "you also trained it on its own"
        for run in named_runs
        if run.readable and not run.is_ensemble
        if run.record.sweep is None or weights.SINGLE_RUN in run.pins
    }
    for other_sweep in sorted(sweep_names.record_names(output_dir) - records) if named_runs else ():
        runs = run_names.runs_called(other_sweep, output_dir)
        if named_runs.issuperset(runs) and _was_removed(other_sweep, output_dir):
            continue  # all that is left of it is what the named sweep kept
        shared = named_runs.intersection(runs if removing else weights.best_to_keep(runs))
        reasons |= dict.fromkeys(shared, f"the sweep {other_sweep} has it too")
    singly = (name for name in names if name not in sweeps)
    by_name = {run for name in singly for run in run_names.runs_called(name, output_dir)}
    return {run: reason for run, reason in reasons.items() if run not in by_name}


def _was_removed(sweep: str, output_dir: Path) -> bool:
    """Return whether any of its finished runs is gone."""
    (record, *_) = sweep_names.records_of(sweep, output_dir)
    if isinstance(record, Manifest):
        names = [cell.run for cell in record.cells if cell.state == "done"]
    else:
        names = [
            run for trial in record.trials() if trial.state == "complete" for run in trial.runs
        ]
    return not all((output_dir / str(name)).is_dir() for name in names)


def clean(run: Run, removing: bool) -> bool:
    """Free a run's weights or remove it, and return False if a job has taken it up meanwhile."""
    names = [run.lock_name, *([run.record.training_key] if run.readable else [])]
    with ExitStack() as held_locks:
        if not all(
            held_locks.enter_context(locks.if_free(run.path.parent, name)) for name in names
        ):
            return False
        if removing:
            # Renamed first, so that half a run never passes for a whole one.
            remove(scratch := run.path.with_name(f".{run.name}.00000000.partial"))
            remove(run.path.rename(scratch))
        else:
            run.drop_weights()
    return True


def _reason_of_its_own(run: Run, removing: bool) -> str | None:
    if run.is_running:
        return "it is running"
    if run.readable and locks.is_held(run.path.parent, run.record.training_key):
        return "a job is using its training"
    if weights.is_pinned_by_user(run):
        return "you gave it a keep.txt"
    if removing and run.foreign_files:
        return f"it holds your {first_few(run.foreign_files)}"
    return None


def _used_by_sweeps(output_dir: Path) -> list[tuple[Path, str]]:
    in_use: list[tuple[Path, str]] = []
    queued = has_queued_jobs(output_dir)
    for record in sweep_names.record_names(output_dir):
        live = locks.is_held(output_dir, f"command-{record}-*")
        if (live or queued) and (sweep := sweep_names.find_sweep(record, output_dir)):
            cells = (
                [cell for grid in sweep for cell in grid.cells] if isinstance(sweep, list) else None
            )
            if live or cells is None or any(cell.state == "pending" for cell in cells):
                paths = [run.path for run in sweep_names.runs_of_sweep(record, output_dir) or ()]
                planned = (Settings.from_dict(cell.settings) for cell in cells or ())
                paths += [need.plan.run.path for settings in planned for need in named_in(settings)]
                in_use += [(path, f"the sweep {record} is running") for path in paths]
    return in_use


def _needs(run: Run, candidates: Sequence[Run]) -> list[tuple[Path, str]]:
    """Return the folders that this run rests on. An ensemble may lie far from its members."""
    needed = []
    for role, plan in Stored(run.path).needs:
        namesakes = [
            candidate
            for candidate in candidates
            if role == "member" and candidate.name == plan.run.name
        ]
        needed += [
            (needed_run.path.resolve(), REASONS[role].format(run))
            for needed_run in namesakes or [plan.run]
        ]
    return needed
