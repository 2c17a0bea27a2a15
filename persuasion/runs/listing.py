"""This module lists the runs in an output folder, and finds an ensemble's members there."""

from functools import lru_cache
from pathlib import Path

from persuasion.base.console import log
from persuasion.base.errors import UserError
from persuasion.runs.folder import Run


def all_runs(output_dir: Path) -> list[Run]:
    """Return the runs in that folder, finished or not."""
    return [run for run in map(Run, sorted(output_dir.glob("[!.]*"))) if run.is_a_run]


def finished_runs(output_dir: Path | str) -> list[Run]:
    """List the finished runs and ensembles in a folder.

    Args:
        output_dir: The folder that holds the runs, such as `"runs"`.

    Returns:
        The runs, in the order of their names.

    Examples:
        >>> import persuasion
        >>> _ = persuasion.run(persuasion.compose("data=demo", "system=tfidf", "tracking=false"))
        >>> [run.result["axes"]["system"] for run in persuasion.finished_runs("runs")]
        ['tfidf']
    """
    return [Run(path.parent) for path in sorted(Path(output_dir).glob("[!.]*/result.json"))]


def readable_runs(output_dir: Path | str) -> list[Run]:
    """Return the finished runs in that folder whose results can be read."""
    return [run for path in sorted(Path(output_dir).glob("[!.]*")) if (run := readable_run(path))]


def readable_run(path: Path) -> Run | None:
    """Return the finished run in that folder, if its result can be read.

    A sweep asks this of every cell after every cell, so an unchanged result is read only once.
    """
    try:
        status = (path / "result.json").stat()
    except OSError:
        return None
    run = _run_as_of(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return run if run.readable else None


@lru_cache(maxsize=4096)
def _run_as_of(path: Path, *stamp: int) -> Run:
    return Run(path)


def runs_to_show(output_dir: Path | str) -> list[Run]:
    """Return the finished runs, warn of the damaged ones, and raise if there is none."""
    if not (runs := finished_runs(output_dir)):
        raise UserError(f"{output_dir} has no finished run. Train first, or give --runs DIR.")
    for run in (run for run in runs if not run.readable):
        log.warning("Passing over %s: its result is damaged, or newer than this release.", run.path)
    return [run for run in runs if run.readable]


def members_of(ensemble: Run, output_dir: Path) -> list[Run]:
    """Return an ensemble's members, which lie in the output folder or beside the ensemble."""
    folders = (output_dir, ensemble.path.parent)
    candidates = [[Run(folder / name) for folder in folders] for name in ensemble.record.members]
    members = [next((run for run in places if run.readable), None) for places in candidates]
    if None in members:
        raise UserError(
            f"{output_dir} lacks members of {ensemble.path}. Give --runs DIR, or output_dir=DIR."
        )
    return [run for run in members if run]


def singles_of(run: Run, output_dir: Path) -> list[Run]:
    """Return the single runs that an ensemble is made of, or else the run itself."""
    members = members_of(run, output_dir) if run.is_ensemble else ()
    return [single for member in members for single in singles_of(member, output_dir)] or [run]
