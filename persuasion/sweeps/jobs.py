"""What a job is given, as plain data, and what it does with it."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from persuasion.config import parts
from persuasion.config.settings import Part, Settings, SweepOptions
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.sweeps.grid import Grid
from persuasion.sweeps.hydra_adapter import Composer
from persuasion.sweeps.search import Search
from persuasion.sweeps.study import Study

Work = dict[str, Any]


class Job(NamedTuple):
    label: str  # for the user
    key: str  # the same whenever the same work is asked for
    cells: Sequence[int]  # none for a search's worker
    work: Work


Ended = Callable[[Job, str], None]  # is told why, should the job have left anything undone


def cell_jobs(grid: Grid, cells: Sequence[int]) -> list[Job]:
    """Cells with the same training share a job, since one would only wait for the other."""
    together: dict[str | None, list[int]] = {}
    for cell in cells:
        together.setdefault(grid.plan_for_any_machine(cell).training_key, []).append(cell)
    work = {
        "sweep": grid.manifest.name,
        "arguments": grid.manifest.arguments,
        "settings": list(map(asdict, grid.all_settings)),
        "overrides": grid.overrides,
        "precision": grid.precision.preferred,
    }
    return [
        Job(
            f"cell {'+'.join(str(cell + 1) for cell in own)}",
            " ".join(grid.plan_for_any_machine(cell).hash for cell in own),
            own,
            work | {"cells": own, "own_parts": _own_parts(grid.all_settings[n] for n in own)},
        )
        for own in together.values()
    ]


def search_jobs(
    search: Search, probes: Sequence[TrainingPlan], count: int, wait: bool
) -> list[Job]:
    work = {
        "study": str(search.study.path),
        "settings": asdict(search.settings),
        "options": asdict(search.options),
        "composer": asdict(search.composer),
        "wait": wait,
        "own_parts": _own_parts(plan.settings for plan in probes),
    }
    numbers = range(1, min(count, search.options.trials or count) + 1)
    return [Job(f"worker {n}", f"{search.study.hash}-{n}", (), work) for n in numbers]


def _own_parts(cells: Iterable[Settings]) -> list[Part]:
    return [part for cell in cells for part in cell.parts.values() if not parts.is_ours(part)]


def offline_where_possible(jobs: Sequence[Job], fetched: dict[int, list[str] | None]) -> list[Job]:
    """The jobs, told that they need no hub if all that they load has been fetched."""
    from huggingface_hub.constants import HF_HUB_CACHE

    def told(job: Job) -> Job:
        own = [fetched[number] for number in job.cells or fetched]
        files = [file for files in own for file in files or ()]
        known = {"fetched": {"files": files, "cache": HF_HUB_CACHE}}
        return job if None in own or not files else job._replace(work=job.work | known)

    return list(map(told, jobs))


def perform(work: Work, tracking: bool = True) -> None:
    if (fetched := work.get("fetched")) and all(Path(path).exists() for path in fetched["files"]):
        # Else the hub is still asked about each optional file, and a closed node waits for it.
        os.environ.update(HF_HUB_CACHE=fetched["cache"], HF_HUB_OFFLINE="1")
    parts.require_as_sent(work["own_parts"])
    if "study" in work:
        study, settings = Study.read(Path(work["study"])), Settings.from_dict(work["settings"])
        search = Search(
            study, settings, SweepOptions.of(work["options"]), Composer(**work["composer"])
        )
        search.tracker.enabled &= tracking
        search.work(work["wait"])
        return
    every = list(map(Settings.from_dict, work["settings"]))
    grid = Grid(
        work["sweep"], work["overrides"], every, work["arguments"], True, work.get("precision")
    )
    grid.tracker.enabled &= tracking
    for cell in work["cells"]:
        grid.run_cell(cell)
    grid.free_weights()
