"""This module describes a job as plain data, and performs it in another process."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from persuasion.catalog.study import Study
from persuasion.config import parts
from persuasion.config.settings import Part, Settings
from persuasion.config.sweep_options import SweepOptions
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.sweeps.grid import Grid
from persuasion.sweeps.hydra_adapter import Composer
from persuasion.sweeps.search import Search

Work = dict[str, Any]


class Job(NamedTuple):
    """A job is some cells of a grid, or one worker of a search, for another process to train."""

    label: str  # for the user
    key: str  # the same whenever the same work is asked for
    cells: Sequence[int]  # none for a search's worker
    work: Work


OnEnd = Callable[[Job, str], None]  # is told why, should the job have left anything undone


def cell_jobs(grid: Grid, cells: Sequence[int]) -> list[Job]:
    """Return the jobs that train these cells.

    Cells with the same training share a job, since one would only wait for the other.
    """
    cells_by_training: dict[str | None, list[int]] = {}
    for cell in cells:
        cells_by_training.setdefault(grid.plan_for_any_machine(cell).training_key, []).append(cell)
    work = {
        "sweep": grid.manifest.name,
        "arguments": grid.manifest.arguments,
        "settings": list(map(asdict, grid.all_settings)),
        "overrides": grid.overrides,
        "precision": grid.precision.preferred,
    }
    jobs = []
    for job_cells in cells_by_training.values():
        label = f"cell {'+'.join(str(cell + 1) for cell in job_cells)}"
        key = " ".join(grid.plan_for_any_machine(cell).hash for cell in job_cells)
        user_parts = _user_parts(grid.all_settings[cell] for cell in job_cells)
        job_work = work | {"cells": job_cells, "own_parts": user_parts}
        jobs.append(Job(label, key, job_cells, job_work))
    return jobs


def search_jobs(
    search: Search, probes: Sequence[TrainingPlan], count: int, wait: bool
) -> list[Job]:
    """Return up to `count` jobs that share a search's trials."""
    work = {
        "study": str(search.study.path),
        "settings": asdict(search.settings),
        "options": asdict(search.options),
        "composer": asdict(search.composer),
        "wait": wait,
        "own_parts": _user_parts(plan.settings for plan in probes),
    }
    numbers = range(1, min(count, search.options.trials or count) + 1)
    return [
        Job(f"worker {number}", f"{search.study.hash}-{number}", (), work) for number in numbers
    ]


def _user_parts(cells: Iterable[Settings]) -> list[Part]:
    return [part for cell in cells for part in cell.parts.values() if not parts.is_ours(part)]


def offline_where_possible(
    jobs: Sequence[Job], downloads: dict[int, list[str] | None]
) -> list[Job]:
    """Return the jobs, each told that it needs no hub if all that it loads is downloaded."""
    from huggingface_hub.constants import HF_HUB_CACHE

    def with_downloads(job: Job) -> Job:
        cell_files = [downloads[number] for number in job.cells or downloads]
        files = [file for files in cell_files for file in files or ()]
        hint = {"fetched": {"files": files, "cache": HF_HUB_CACHE}}
        return job if None in cell_files or not files else job._replace(work=job.work | hint)

    return list(map(with_downloads, jobs))


def perform(work: Work, tracking: bool = True) -> None:
    """Do a job's work in this process."""
    if (fetched := work.get("fetched")) and all(Path(path).exists() for path in fetched["files"]):
        # Else the hub is still asked about each optional file, and a closed node waits for it.
        os.environ.update(HF_HUB_CACHE=fetched["cache"], HF_HUB_OFFLINE="1")
    parts.require_as_sent(work["own_parts"])
    if "study" in work:
        _work_on_search(work, tracking)
    else:
        _train_cells(work, tracking)


def _work_on_search(work: Work, tracking: bool) -> None:
    study, settings = Study.read(Path(work["study"])), Settings.from_dict(work["settings"])
    search = Search(study, settings, SweepOptions.of(work["options"]), Composer(**work["composer"]))
    search.tracker.enabled &= tracking
    search.work(work["wait"])


def _train_cells(work: Work, tracking: bool) -> None:
    settings, precision = list(map(Settings.from_dict, work["settings"])), work.get("precision")
    grid = Grid(work["sweep"], work["overrides"], settings, work["arguments"], True, precision)
    grid.tracker.enabled &= tracking
    for cell in work["cells"]:
        grid.run_cell(cell)
    grid.free_weights()
