"""This module finds sweeps by their names, and the runs that they hold."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from persuasion.base.errors import UserError, did_you_mean
from persuasion.catalog.manifest import AFTER, Manifest
from persuasion.config.settings import EXECUTION_KEYS, REPEATS
from persuasion.runs.choices import NETWORK_GROUPS
from persuasion.runs.folder import Run
from persuasion.runs.listing import all_runs

if TYPE_CHECKING:
    from persuasion.catalog.study import Study

BEST = "best"
# Commands that differ only in these keys fill different cells of one table.
NARROWING = {"model", "style", *NETWORK_GROUPS, "vision", "jobs", *REPEATS, *EXECUTION_KEYS}


def find_sweep(name: str, output_dir: Path) -> "Study | list[Manifest] | None":
    """Return the latest search or grid of that name, with the grids that only narrow it."""
    records: list[Manifest | Study] = [*Manifest.called(name, output_dir)]
    if any(output_dir.glob("searches/*.json")):  # Optuna is slow to import
        from persuasion.catalog import study

        records += study.Study.called(name, output_dir)
    if not records:
        return None
    latest = max(records, key=lambda record: record.updated_at)
    if not isinstance(latest, Manifest):
        return latest
    grids = [record for record in records if isinstance(record, Manifest)]
    together = [grid for grid in grids if _conditions(grid) == _conditions(latest)]
    return [latest] if latest.name in ("grid", "grid-folds") else together


def records_of(name: str, output_dir: Path) -> "list[Manifest | Study]":
    """Return the records of a sweep's grids, or of its search and the grid that followed."""
    sweep = find_sweep(name, output_dir) or []
    return [*sweep] if isinstance(sweep, list) else [sweep, *_grids_after(sweep)]


def record_names(output_dir: Path) -> set[str]:
    """Return the name of every grid and search, each with its hash."""
    return {path.stem for path in _record_files(output_dir)}


def latest(output_dir: Path) -> str | None:
    """Return the name and hash of the grid or search that was last worked on, if there is one."""
    paths = sorted(_record_files(output_dir), key=lambda path: path.stat().st_mtime)
    return paths[-1].stem if paths else None


def _record_files(output_dir: Path) -> list[Path]:
    return [*output_dir.glob("sweeps/*.json"), *output_dir.glob("searches/*.json")]


def runs_of_sweep(name: str, output_dir: Path) -> list[Run] | None:
    """Return a sweep's runs that have a folder, finished or not, and their ensembles."""
    if (sweep := find_sweep(name, output_dir)) is None:
        return None
    if isinstance(sweep, list):
        names = [cell.run for grid in sweep for cell in grid.cells if cell.run]
    else:
        names = [run for trial in sweep.trials() for run in trial.runs]
        names += [cell.run for grid in _grids_after(sweep) for cell in grid.cells if cell.run]
    runs = [
        Run(output_dir / folder)
        for folder in dict.fromkeys(names)
        if (output_dir / folder).is_dir()
    ]
    return runs + ensembles_of(runs, output_dir)


def ensembles_of(members: Sequence[Run], output_dir: Path) -> list[Run]:
    """Return the ensembles in that folder whose members are all among these runs."""
    names = {run.name for run in members}
    others = (run for run in all_runs(output_dir) if run.name not in names and run.readable)
    return [run for run in others if run.is_ensemble and set(run.record.members) <= names]


def is_sweep(name: str, output_dir: Path) -> bool:
    """Return whether a sweep has that name. `best` always means the best run."""
    return name != BEST and name in _sweep_names(output_dir)


def sweeps_in(output_dir: Path) -> dict[str, bool]:
    """Return every sweep's names, and whether each is its sweep's shortest."""
    names = sorted(_sweep_names(output_dir), key=len)
    short = [name for name in names if not re.search(r"-[0-9a-f]{12}$", name)]
    latest = (find_sweep(name, output_dir) or [] for name in short)
    covered = {
        record.path.stem
        for sweep in latest
        for record in (sweep if isinstance(sweep, list) else [sweep])
    }
    return {name: name not in covered for name in sorted(names)}


def no_such_sweep(name: str, output_dir: Path) -> UserError:
    names = _sweep_names(output_dir)
    if name == "grid" and any(output_dir.glob("*/result.json")):
        return UserError(f"{output_dir} has no grid, only single runs. Leave the name out for all.")
    return UserError(
        f"{output_dir} has no sweep or run called {name!r}.{did_you_mean(name, names)} "
        "Train it first, or give --runs DIR."
    )


def last_grids(name: str, output_dir: Path) -> list[Manifest]:
    """Return the grid with which the sweep's latest command ended, if there is one."""
    sweep = find_sweep(name, output_dir) or []
    return sweep[-1:] if isinstance(sweep, list) else _grids_after(sweep)


def _grids_after(search: "Study") -> list[Manifest]:
    """Return the grid with which the search's latest command went on, if it did."""
    grids = Manifest.called(search.name + AFTER, search.output_dir)[-1:]
    return [grid for grid in grids if grid.updated_at > search.updated_at]


def _sweep_names(output_dir: Path) -> set[str]:
    return {name for full in record_names(output_dir) for name in (full, full.rpartition("-")[0])}


def _conditions(manifest: Manifest) -> set[str]:
    return {
        argument for argument in manifest.arguments if argument.partition("=")[0] not in NARROWING
    }
