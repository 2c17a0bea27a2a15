"""Freeing weights and removing runs, without harm to whatever still needs them."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from persuasion.base.errors import some
from persuasion.base.files import remove
from persuasion.config.settings import Settings
from persuasion.execution import locks
from persuasion.pipeline.plan import Stored, named_in
from persuasion.runs.folder import NEEDED_BY, OUR_PINS, SINGLE_RUN, Run, all_runs
from persuasion.runs.groups import grouped
from persuasion.runs.ranking import complete_rankings, winners
from persuasion.sweeps import lookup
from persuasion.sweeps.manifest import Manifest

WHY = {
    "start": "{.name} starts from it",
    "teacher": "{.name} learns from it",
    "member": "it is a member of the ensemble {.path}",
}


def reasons_to_stay(runs: Sequence[Run], output_dir: Path, removing: bool) -> dict[Run, str]:
    """For those of the runs that may not be touched."""
    by_path = {run.path.resolve(): run for run in runs}
    folders = dict.fromkeys([output_dir, *(run.path.parent for run in runs)])
    reasons = {run: why for run in runs if (why := _own_reason(run, removing))}
    for folder in folders:
        for path, why in _used_by_sweeps(folder):
            if path.resolve() in by_path:
                reasons.setdefault(by_path[path.resolve()], why)

    pinning = (
        pin.removeprefix(NEEDED_BY).removeprefix("ensemble ") for run in runs for pin in run.pins
    )
    others = [*(run for one in folders for run in all_runs(one)), *map(Run, map(Path, pinning))]
    needs = [(other, need) for other in dict.fromkeys(others) for need in _needs(other, runs)]
    while True:  # a run that stays keeps what it needs, and so on
        going = {path for path, run in by_path.items() if run not in reasons} if removing else ()
        more = {
            by_path[path]: why
            for other, (path, why) in needs
            if other.path.resolve() not in going
            and path in by_path
            and by_path[path] not in reasons
        }
        if not more:
            return reasons
        reasons |= more


def best_of(runs: Sequence[Run]) -> set[Run]:
    """Return the best setting's runs, and those of each system's best that has weights."""
    groups = grouped(run for run in runs if run.readable)
    with_weights = [group for group in groups if any(run.model.is_dir() for run in group.runs)]
    best = [*(ranking[0] for ranking in complete_rankings(groups)), *winners(with_weights)]
    return {run for group in best for run in group.runs}


def wanted_by_others(names: Sequence[str], output_dir: Path, removing: bool) -> dict[Run, str]:
    """Return the runs of the named sweeps that another command asked for too, with the reason.

    Another sweep needs the results of all its runs, and the weights of its best.
    """
    sweeps = [name for name in names if lookup.is_sweep(name, output_dir)]
    named = {run for name in sweeps for run in lookup.runs_called(name, output_dir)}
    records = {one.path.stem for name in sweeps for one in lookup.records_of(name, output_dir)}
    reasons = {
        run: "you also trained it on its own"
        for run in named
        if run.readable and not run.is_ensemble
        if run.record.sweep is None or SINGLE_RUN in run.pins
    }
    for other in sorted(lookup.record_names(output_dir) - records) if named else ():
        runs = lookup.runs_called(other, output_dir)
        if named.issuperset(runs) and _was_removed(other, output_dir):
            continue  # all that is left of it is what the named sweep kept
        shared = named.intersection(runs if removing else best_of(runs))
        reasons |= dict.fromkeys(shared, f"the sweep {other} has it too")
    singly = (name for name in names if name not in sweeps)
    by_name = {run for name in singly for run in lookup.runs_called(name, output_dir)}
    return {run: why for run, why in reasons.items() if run not in by_name}


def _was_removed(sweep: str, output_dir: Path) -> bool:
    """Return whether any of its finished runs is gone."""
    (record, *_) = lookup.records_of(sweep, output_dir)
    if isinstance(record, Manifest):
        names = [cell.run for cell in record.cells if cell.state == "done"]
    else:
        names = [run for one in record.trials() if one.state == "complete" for run in one.runs]
    return not all((output_dir / str(name)).is_dir() for name in names)


def clean(run: Run, removing: bool) -> bool:
    """False if a job has taken it up in the meantime."""
    names = [run.lock_name, *([run.record.training_key] if run.readable else [])]
    with ExitStack() as held:
        if not all(held.enter_context(locks.if_free(run.path.parent, name)) for name in names):
            return False
        if removing:
            # Renamed first, so that half a run never passes for a whole one.
            remove(scratch := run.path.with_name(f".{run.name}.00000000.partial"))
            remove(run.path.rename(scratch))
        else:
            run.drop_weights()
    return True


def _own_reason(run: Run, removing: bool) -> str | None:
    if run.is_running:
        return "it is running"
    if run.readable and locks.is_held(run.path.parent, run.record.training_key):
        return "a job is using its training"
    if (run.path / "keep.txt").exists() and not (
        run.pins and all(pin.startswith(OUR_PINS) for pin in run.pins)
    ):
        return "you gave it a keep.txt"
    if removing and run.foreign_files:
        return f"it holds your {some(run.foreign_files)}"
    return None


def _used_by_sweeps(output_dir: Path) -> list[tuple[Path, str]]:
    from persuasion.sweeps.launcher import has_queued_jobs

    found: list[tuple[Path, str]] = []
    queued = has_queued_jobs(output_dir)
    for record in lookup.record_names(output_dir):
        live = locks.is_held(output_dir, f"command-{record}-*")
        if (live or queued) and (sweep := lookup.find_sweep(record, output_dir)):
            cells = (
                [cell for one in sweep for cell in one.cells] if isinstance(sweep, list) else None
            )
            if live or cells is None or any(cell.state == "pending" for cell in cells):
                paths = [run.path for run in lookup.runs_of_sweep(record, output_dir) or ()]
                planned = (Settings.from_dict(cell.settings) for cell in cells or ())
                paths += [need.plan.run.path for one in planned for need in named_in(one)]
                found += [(path, f"the sweep {record} is running") for path in paths]
    return found


def _needs(run: Run, candidates: Sequence[Run]) -> list[tuple[Path, str]]:
    """The folders that this run rests on. An ensemble may lie far from its members."""
    found = []
    for role, plan in Stored(run.path).needs:
        named = [one for one in candidates if role == "member" and one.name == plan.run.name]
        found += [(one.path.resolve(), WHY[role].format(run)) for one in named or [plan.run]]
    return found
