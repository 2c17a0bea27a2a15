"""Whose weights stay on disk."""

import math
from collections.abc import Sequence

from persuasion.base.files import digest, free_space
from persuasion.config.settings import EXECUTION_KEYS, REPEATS
from persuasion.execution import locks
from persuasion.formats.early_runs import may_be_the_last_with_weights, was_outranked
from persuasion.runs.folder import Run
from persuasion.runs.groups import grouped
from persuasion.runs.ranking import winners
from persuasion.sweeps.manifest import Cell, Manifest


def wanted(manifest: Manifest, policy: str) -> set[int]:
    """The cells whose weights are to stay: under `best`, all that may yet turn out to win."""
    cells = manifest.cells
    if policy != "best":
        return set(range(len(cells))) if policy == "all" else set()
    runs = {number: run for number, cell in enumerate(cells) if (run := manifest.run_of(cell))}
    to_come = {
        setting_of(one) for n, one in enumerate(cells) if one.state == "pending" and n not in runs
    }
    judged = {
        number: run for number, run in runs.items() if setting_of(cells[number]) not in to_come
    }
    best = {run.hash for group in winners(grouped(judged.values())) for run in group.runs}
    return {n for n in range(len(cells)) if n not in judged or judged[n].hash in best}


def free_unwanted(manifest: Manifest, policy: str, room: float = math.inf) -> None:
    """Delete unwanted weights, the worst first, until the disk has `room` bytes free.

    Only those go that this sweep trained, and that nothing else needs.
    """
    kept = wanted(manifest, policy)
    awaited = {cell.training_key for cell in manifest.cells if _unfinished(manifest, cell)}
    kept_runs = {manifest.cells[number].run for number in kept}
    unwanted = (run for run in manifest.runs() if run.name not in kept_runs and run.model.is_dir())
    for run in sorted(unwanted, key=lambda run: run.validation_score):
        if run.record.training_key not in awaited and free_space(manifest.output_dir) < room:
            release(run, manifest.hash)


def while_awaiting(splits: Sequence[str]) -> str:
    return (
        f"The data has no {', '.join(splits)} yet, so all weights stay while the disk has room. "
        "`persuasion clean` frees them."
    )


def release(run: Run, sweep: str) -> None:
    """Delete the run's weights, if that sweep trained them and nobody has asked for them."""
    asked_for = run.pins or may_be_the_last_with_weights(run.record)
    if run.has_weights and run.record.sweep == sweep and not asked_for:
        with locks.if_free(run.path.parent, run.record.training_key) as free:
            if free and run.has_weights:  # another worker may have been first
                run.drop_weights()


def lacking_weights(manifest: Manifest, policy: str) -> list[int]:
    """Finished cells whose weights are wanted, and gone."""
    runs = {number: manifest.run_of(manifest.cells[number]) for number in wanted(manifest, policy)}
    lacking = {number: run for number, run in runs.items() if run and not run.has_weights}
    kept = [
        run.record for run in manifest.runs() if policy == "best" and lacking and run.has_weights
    ]
    return sorted(number for number, run in lacking.items() if not was_outranked(run.record, kept))


def pin_borrowed(manifest: Manifest, policy: str) -> None:
    """Keep the sweep that trained them from deleting weights that this one wants."""
    for number in wanted(manifest, policy):
        run = manifest.run_of(manifest.cells[number])
        if run and run.has_weights and run.record.sweep not in (None, manifest.hash):
            run.pin(f"sweep {manifest.path.stem}")


def setting_of(cell: Cell) -> str:
    """Return a key that is equal for cells which differ only in seed or fold."""
    own = {k: v for k, v in cell.settings.items() if k not in (*REPEATS, *EXECUTION_KEYS)}
    return digest([own, cell.settings["fold"] is None])


def _unfinished(manifest: Manifest, cell: Cell) -> bool:
    return cell.state == "pending" and manifest.run_of(cell) is None
