"""This module alone decides whose weights stay, for grids, searches and `persuasion clean`.

Weights stay while their run is among the best, while it may yet turn out to be, and while someone
has pinned it. A sweep frees only those that it has trained itself.
"""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from persuasion.base.files import free_space
from persuasion.execution import locks
from persuasion.runs.folder import PINS, Run
from persuasion.runs.groups import grouped
from persuasion.runs.ranking import complete_rankings, winners

# How our lines in keep.txt begin. Any other line is a user's.
FOR_A_RUN, FOR_AN_ENSEMBLE, FOR_A_SWEEP = "needed by the run ", "ensemble ", "sweep "
SINGLE_RUN = "a single run"


def best_runs(runs: Iterable[Run]) -> set[Run]:
    """Return the runs of each system's best setting on each corpus."""
    return {run for group in winners(grouped(runs)) for run in group.runs}


def best_to_keep(runs: Iterable[Run]) -> set[Run]:
    """Return the best setting's runs, and those of each system's best that still has weights."""
    groups = grouped(run for run in runs if run.readable)
    with_weights = [group for group in groups if any(run.model.is_dir() for run in group.runs)]
    best = [*(ranking[0] for ranking in complete_rankings(groups)), *winners(with_weights)]
    return {run for group in best for run in group.runs}


def free(unwanted: Iterable[Run], sweep: str, room: float = math.inf) -> None:
    """Delete the weights that this sweep trained and nobody has pinned, the worst first.

    It stops as soon as the disk has `room` bytes free.
    """
    with_weights = (run for run in unwanted if run.model.is_dir())
    for run in sorted(with_weights, key=lambda run: run.validation_score):
        may_go = run.record.sweep == sweep and run.record.may_lose_weights and not run.pins
        if may_go and free_space(run.path.parent) < room:
            with locks.if_free(run.path.parent, run.record.training_key) as is_free:
                if is_free and run.has_weights:  # another worker may have been first
                    run.drop_weights()


def must_train_again(wanted: Run, rivals: Sequence[Run]) -> bool:
    """Return whether a run whose weights are wanted lacks them, and should get them back."""
    if wanted.has_weights:
        return False
    return not wanted.record.lost_weights_to([run.record for run in rivals if run.has_weights])


def pin_for_run(needed: Run, dependant: Run) -> None:
    """Keep the weights of a run that another has started from, learnt from or joined."""
    if needed.finished and needed.has_weights:
        needed.pin(f"{FOR_A_RUN}{dependant.path.resolve()}")


def pin_for_sweep(run: Run, sweep: str, sweep_name: str) -> None:
    """Keep another sweep from deleting weights that it has trained, and this one wants."""
    if run.has_weights and run.record.sweep not in (None, sweep):
        run.pin(f"{FOR_A_SWEEP}{sweep_name}")


def pin_for_single_run(run: Run) -> None:
    """Keep a sweep from deleting weights that a command of their own has asked for."""
    if run.record.sweep:
        run.pin(SINGLE_RUN)


def is_pinned_by_user(run: Run) -> bool:
    """Return whether its keep.txt is empty, or has a line that we did not write."""
    prefixes = (FOR_A_RUN, FOR_AN_ENSEMBLE, FOR_A_SWEEP, SINGLE_RUN)
    is_ours = run.pins and all(pin.startswith(prefixes) for pin in run.pins)
    return (run.path / PINS).exists() and not is_ours


def dependants(run: Run) -> list[Run]:
    """Return the runs and ensembles that have pinned this run, wherever they lie."""
    paths = (pin.removeprefix(FOR_A_RUN).removeprefix(FOR_AN_ENSEMBLE) for pin in run.pins)
    return [Run(Path(path)) for path in paths]
