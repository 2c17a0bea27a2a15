"""This module applies `keep=` to a grid's cells, by the rules of `runs/weights.py`."""

import math
from collections.abc import Sequence

from persuasion.base.files import digest
from persuasion.catalog.manifest import Cell, Manifest
from persuasion.config.settings import EXECUTION_KEYS, REPEATS
from persuasion.runs import weights
from persuasion.runs.folder import Run


def wanted(manifest: Manifest, policy: str) -> set[int]:
    """Return the cells whose weights are to stay: under `best`, all that may yet win."""
    cells = manifest.cells
    if policy != "best":
        return set(range(len(cells))) if policy == "all" else set()
    undecided = {setting_of(cell) for cell in cells if manifest.awaits(cell)}
    judged = {
        number: run
        for number, cell in enumerate(cells)
        if (run := manifest.run_of(cell)) and setting_of(cell) not in undecided
    }
    best = {run.hash for run in weights.best_runs(judged.values())}
    losers = {number for number, run in judged.items() if run.hash not in best}
    return set(range(len(cells))) - losers


def free_unwanted(manifest: Manifest, policy: str, room: float = math.inf) -> None:
    """Free the weights that are not wanted, unless a cell to come has the same training."""
    wanted_names = {manifest.cells[number].run for number in wanted(manifest, policy)}
    awaited = {cell.training_key for cell in manifest.cells if manifest.awaits(cell)}
    unwanted = (
        run
        for run in manifest.runs()
        if run.name not in wanted_names and run.record.training_key not in awaited
    )
    weights.free(unwanted, manifest.hash, room)


def lacking_weights(manifest: Manifest, policy: str) -> list[int]:
    """Return the finished cells whose weights are wanted, and gone."""
    rivals = manifest.runs() if policy == "best" else []
    runs = _wanted_runs(manifest, policy).items()
    return sorted(number for number, run in runs if weights.must_train_again(run, rivals))


def pin_borrowed(manifest: Manifest, policy: str) -> None:
    """Pin the wanted weights that another sweep has trained."""
    for run in _wanted_runs(manifest, policy).values():
        weights.pin_for_sweep(run, manifest.hash, manifest.path.stem)


def while_awaiting(splits: Sequence[str]) -> str:
    """Return the message that all weights stay until these splits have come."""
    return (
        f"The data has no {', '.join(splits)} yet, so all weights stay while the disk has room. "
        "`persuasion clean` frees them."
    )


def setting_of(cell: Cell) -> str:
    """Return a key that is equal for cells which differ only in seed or fold."""
    ignored = (*REPEATS, *EXECUTION_KEYS)
    choices = {key: value for key, value in cell.settings.items() if key not in ignored}
    return digest([choices, cell.settings["fold"] is None])


def _wanted_runs(manifest: Manifest, policy: str) -> dict[int, Run]:
    numbers = wanted(manifest, policy)
    return {number: run for number in numbers if (run := manifest.run_of(manifest.cells[number]))}
