"""Freeing weights and removing runs, without harm to whatever still needs them."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from persuasion.base.errors import some
from persuasion.base.files import remove
from persuasion.config.settings import Settings
from persuasion.execution import locks
from persuasion.pipeline.plan import Stored, named_in
from persuasion.runs.folder import NEEDED_BY, OUR_PINS, Run, all_runs
from persuasion.sweeps import lookup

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
    for record in (*output_dir.glob("sweeps/*.json"), *output_dir.glob("searches/*.json")):
        live = locks.is_held(output_dir, f"command-{record.stem}-*")
        if (live or queued) and (sweep := lookup.find_sweep(record.stem, output_dir)):
            cells = (
                [cell for one in sweep for cell in one.cells] if isinstance(sweep, list) else None
            )
            if live or cells is None or any(cell.state == "pending" for cell in cells):
                paths = [run.path for run in lookup.runs_of_sweep(record.stem, output_dir) or ()]
                planned = (Settings.from_dict(cell.settings) for cell in cells or ())
                paths += [need.plan.run.path for one in planned for need in named_in(one)]
                found += [(path, f"the sweep {record.stem} is running") for path in paths]
    return found


def _needs(run: Run, candidates: Sequence[Run]) -> list[tuple[Path, str]]:
    """The folders that this run rests on. An ensemble may lie far from its members."""
    found = []
    for role, plan in Stored(run.path).needs:
        named = [one for one in candidates if role == "member" and one.name == plan.run.name]
        found += [(one.path.resolve(), WHY[role].format(run)) for one in named or [plan.run]]
    return found
