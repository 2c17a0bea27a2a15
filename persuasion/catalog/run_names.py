"""This module finds runs by the names that users give them."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from persuasion.base.console import log, pluralize
from persuasion.base.errors import UserError, first_few
from persuasion.catalog.manifest import AFTER, Manifest
from persuasion.catalog.sweep_names import (
    BEST,
    ensembles_of,
    is_sweep,
    last_grids,
    no_such_sweep,
    runs_of_sweep,
)
from persuasion.runs.folder import Run
from persuasion.runs.groups import FOR_A_STUDENT, Group, grouped
from persuasion.runs.listing import all_runs, readable_runs
from persuasion.runs.ranking import best_first, complete_rankings
from persuasion.scoring.objective import title_of


def find_run(name: Path | str, runs: Path | str = "runs") -> Run:
    """Find a finished run by any of its names.

    Args:
        name: Its folder, the start of its hash, `"best"`, `"best:SWEEP"`, or the name of a sweep
            that ended in one run or ensemble.
        runs: The folder that holds the runs.

    Returns:
        The run.

    Raises:
        UserError: No finished run has that name, or several have.

    Examples:
        >>> import persuasion
        >>> _ = persuasion.run(persuasion.compose("data=demo", "system=tfidf", "tracking=false"))
        >>> persuasion.find_run("best").result["axes"]["system"]
        'tfidf'
    """
    return Run.open(find_folder(name, Path(runs)))


def find_folder(name: Path | str, output_dir: Path) -> Path:
    """Return the one folder that a name stands for, and raise if it stands for several folds."""
    first, *others = find_folders(name, output_dir)
    if others:
        hashes = " ".join(Run(folder).hash for folder in (first, *others))
        runs_flag = "" if output_dir == Path("runs") else f" --runs {shlex.quote(str(output_dir))}"
        raise UserError(
            f"{name} is a setting on {len(others) + 1} folds. Name one of them ({hashes}), "
            f"or join them: persuasion ensemble {name}{runs_flag} -o DIR"
        )
    return first


def find_earlier(key: str, name: str, output_dir: Path) -> Path:
    """Return the run that `model.KEY` names. A repeated command never gets its own run."""
    run = Run(find_folder(name, output_dir))
    is_best = name.partition(":")[0] == BEST and run.finished and not run.is_ensemble
    if is_best and (earlier := getattr(run.record.settings.model, key)):
        raise UserError(
            f"{name} is now {run.hash}, which has model.{key} itself. To repeat its command, "
            f"write model.{key}={earlier}. To build on it, write its hash."
        )
    return run.path


def find_folders(name: Path | str, output_dir: Path) -> list[Path]:
    """Return the folder that a name stands for, or each fold's for a best cross-validation."""
    text, path = str(name), Path(name).expanduser()
    if is_run_or_model(path):
        return [path]
    if text.partition(":")[0] == BEST:
        return [run.path for run in _best(text, output_dir)]
    if is_run_or_model(output_dir / text):
        return [output_dir / text]
    if path.exists():
        return [path]  # whoever opens it knows what it lacks
    if not re.fullmatch(r"[0-9a-f]{1,12}", text):
        return [_ensemble_of_sweep(text, output_dir) if is_sweep(text, output_dir) else path]
    folders = [run.path for run in all_runs(output_dir) if run.hash.startswith(text)]
    if len(folders) > 1:
        raise UserError(
            f"{text} starts the hashes of {first_few([folder.name for folder in folders])}. Give "
            "more."
        )
    if not folders:
        raise UserError(f"No hash in {output_dir} starts with {text}. See `persuasion ls`.")
    return folders


def runs_called(name: str, output_dir: Path) -> list[Run]:
    """Return the runs of the sweep with that name, or else the runs that the name stands for."""
    if is_sweep(name, output_dir):
        return runs_of_sweep(name, output_dir) or []
    folders = find_folders(name, output_dir)
    if not all(map(is_run_or_model, folders)):
        raise no_such_sweep(name, output_dir)
    return list(map(Run, folders))


def described(ranking: Sequence[Group]) -> str:
    """Return what a ranking's runs have in common, and those of other rankings lack."""
    if (best := ranking[0]).record.data.described:
        return "descriptions alone, without a score"
    folds = f" in {len(best.folds)} folds" if len(best.folds) > 1 else ""
    examples = sum(best.examples("validation").values())
    name = best.record.data.name
    return f"{name}, by {title_of(best.metric)} on {examples:,} validation examples{folds}"


def _best(name: str, output_dir: Path) -> list[Run]:
    """Return the best seed on each fold, of the setting with the best mean over its repeats."""
    sweep = name.partition(":")[2]
    if sweep and (grids := last_grids(sweep, output_dir)) and grids[0].name.endswith(AFTER):
        sweep = grids[0].path.stem  # a search that went on has chosen already
    runs = runs_of_sweep(sweep, output_dir) if sweep else readable_runs(output_dir)
    if runs is None:
        raise no_such_sweep(sweep, output_dir)
    runs = [run for run in runs if run.readable and run.record.sweep != FOR_A_STUDENT]
    if not (rankings := complete_rankings(grouped(runs))):
        raise UserError(f"{name}: no run in {output_dir} is finished. Train, or give --runs DIR.")
    if len(rankings) > 1:
        winners = (
            f"  {top_runs(ranking[0])[0].hash}  {described(ranking)}" for ranking in rankings
        )
        raise UserError(
            f"{name} is ambiguous: these runs differ in their validation data or metric. "
            f"{'Name' if sweep else 'Write best:SWEEP, or name'} one of these winners:\n"
            + "\n".join(winners)
        )
    runs, *runners_up = map(top_runs, rankings[0])
    usable = [folds for folds in runners_up if folds[0].model.is_dir()]
    usable_results = [folds[0].record for folds in usable]
    if not runs[0].model.is_dir() and runs[0].record.lost_weights_to(usable_results):
        log.info("%s ranks first, but an earlier release freed its weights.", runs[0].name)
        runs = usable[0]
    rivals = pluralize(len(rankings[0]), "setting")
    log.info("%s is %s, of %s on %s.", name, runs[0].name, rivals, described(rankings[0]))
    return runs


def _ensemble_of_sweep(name: str, output_dir: Path) -> Path:
    """Return the ensemble with which the sweep's latest command ended, or its only run.

    While that command has not finished, the name keeps what the one before it made.
    """
    grids = last_grids(name, output_dir)
    folders = [folder for grid in grids for folder in _made_by(grid, output_dir)]
    if not folders and any(grid.run_of(cell) is None for grid in grids for cell in grid.cells):
        earlier = (_made_by(grid, output_dir) for grid in Manifest.called(name, output_dir)[::-1])
        if len(folders := next(filter(None, earlier), [])) == 1:
            log.warning("The latest %s is not finished, so this is %s.", name, folders[0].name)
    if len(folders) > 1:
        raise UserError(
            f"The sweep {name} made {first_few([folder.name for folder in folders])}. Name one."
        )
    if not folders:
        raise UserError(
            f"{name} is a sweep without an ensemble. Finish it with ensemble.method, or write "
            f"best:{name} for its best run."
        )
    return folders[0]


def _made_by(grid: Manifest, output_dir: Path) -> list[Path]:
    """Return a grid's own ensemble, or its only run, or else the ensembles of all its runs."""
    if grid.ensemble and Run(output_dir / grid.ensemble).finished:
        return [output_dir / grid.ensemble]
    cells = {cell.run for cell in grid.cells}
    if len(cells) == 1 and (only := Run(output_dir / str(*cells))).finished:
        return [only.path]
    members = [Run(output_dir / cell_run) for cell_run in cells if cell_run]
    return [
        run.path
        for run in ensembles_of(members, output_dir)
        if set(run.record.members) == cells and run.name.endswith(run.hash)
    ]


def top_runs(group: Group) -> list[Run]:
    """Return the setting's best seed on each fold."""
    by_fold = {
        run.record.splits["validation"].hash: run for run in reversed(best_first(group.runs))
    }
    return sorted(by_fold.values(), key=lambda run: run.name)


def is_run_or_model(folder: Path) -> bool:
    signs = ("result.json", "config.yaml", "persuasion.json", "model/persuasion.json")
    return any((folder / sign).is_file() for sign in signs)
