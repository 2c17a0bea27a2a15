"""Whose weights stay on disk."""

from statistics import mean

from persuasion import sharing
from persuasion.config import ADDITIONS, EXECUTION_KEYS, REPEATS
from persuasion.files import digest
from persuasion.runs.folder import Run
from persuasion.sweeps.manifest import Cell, Manifest


def wanted(manifest: Manifest, policy: str) -> set[int]:
    """The cells whose weights are to stay: under `best`, all that may yet turn out the best.

    A setting is judged with all its seeds and folds, by its mean merit, and only against
    settings with the same validation data. The baselines do not crowd out a trained model.
    """
    if policy != "best":
        return set(range(len(manifest.cells))) if policy == "all" else set()
    by_setting: dict[str, list[int]] = {}
    for number, cell in enumerate(manifest.cells):
        setting = {k: v for k, v in cell.settings.items() if k not in (*REPEATS, *EXECUTION_KEYS)}
        by_setting.setdefault(digest([setting, cell.settings["fold"] is None]), []).append(number)
    contests: dict[str, list[list[int]]] = {}
    for cells in by_setting.values():
        contests.setdefault(_contest(manifest, cells), []).append(cells)

    kept: set[int] = set()
    for contest_settings in contests.values():
        judged = [(_merit(manifest, cells), cells) for cells in contest_settings]
        best = max((merit for merit, _ in judged if merit is not None), default=None)
        kept.update(cell for merit, cells in judged if merit in (None, best) for cell in cells)
    return kept


def free_unwanted(manifest: Manifest, policy: str) -> None:
    """Delete unwanted weights, if this sweep trained them and nothing else needs them."""
    kept = wanted(manifest, policy)
    awaited = {cell.training_key for cell in manifest.cells if _unfinished(manifest, cell)}
    kept_runs = {manifest.cells[number].run for number in kept}
    for cell in manifest.cells:
        run = manifest.run_of(cell)
        if run and run.name not in kept_runs and run.result["training_key"] not in awaited:
            release(run, manifest.hash)


def release(run: Run, sweep: str) -> None:
    """Delete the run's weights, if that sweep trained them and nobody has asked for them."""
    # 0.1.0 ranked by another score, so what it kept may be all the weights that its sweep has.
    if run.has_weights and run.result["sweep"] == sweep and not (run.pins or run.is_early):
        with sharing.if_free(run.path.parent, run.result["training_key"]) as free:
            if free and run.has_weights:  # another worker may have been first
                run.drop_weights()


def lacking_weights(manifest: Manifest, policy: str) -> list[int]:
    """Finished cells whose weights are wanted, and gone."""
    runs = {number: manifest.run_of(manifest.cells[number]) for number in wanted(manifest, policy)}
    lacking = {number: run for number, run in runs.items() if run and not run.has_weights}
    kept = [run for run in manifest.runs() if run.has_weights] if lacking else []
    trainings = {run.result["training_key"] for run in kept}

    def lost_in_0_1_0(run: Run) -> bool:
        """An upgrade trains nothing, but may take the weights of the same training."""
        outranked = policy == "best" and run.is_early and any(one.is_early for one in kept)
        return outranked and run.result["training_key"] not in trainings

    return sorted(number for number, run in lacking.items() if not lost_in_0_1_0(run))


def pin_borrowed(manifest: Manifest, policy: str) -> None:
    """Keep the sweep that trained them from deleting weights that this one wants."""
    for number in wanted(manifest, policy):
        run = manifest.run_of(manifest.cells[number])
        if run and run.has_weights and run.result["sweep"] not in (None, manifest.hash):
            run.pin(f"sweep {manifest.path.stem}")


def _contest(manifest: Manifest, cells: list[int]) -> str:
    """Equal for settings of one system that were judged alike, on the same texts."""
    settings = manifest.cells[cells[0]].settings
    data = {key: value for key, value in settings["data"].items() if key not in ADDITIONS}
    runs = (manifest.run_of(manifest.cells[number]) for number in cells)
    texts = sorted({run.result["splits"]["validation"]["hash"] for run in runs if run})
    return digest(
        [settings["system"]["name"], data, settings.get("metric"), settings["limit"], texts]
    )


def _merit(manifest: Manifest, cells: list[int]) -> float | None:
    """None while a repeat is still to come."""
    entries = [manifest.cells[number] for number in cells]
    runs = [run for entry in entries if (run := manifest.run_of(entry))]
    if not runs or any(_unfinished(manifest, entry) for entry in entries):
        return None
    return mean(run.merit for run in runs)


def _unfinished(manifest: Manifest, cell: Cell) -> bool:
    return cell.state == "pending" and manifest.run_of(cell) is None
