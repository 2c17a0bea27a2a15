"""This module prints what a grid or a search found."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from persuasion.base.console import plain_table
from persuasion.formats.cross_checks import data_versions
from persuasion.pipeline.precision import are_mixed
from persuasion.runs.folder import Run
from persuasion.runs.overview import NO_BETTER, beats_the_constant, data_remarks
from persuasion.scoring.objective import score_names, title_of
from persuasion.sweeps import keep
from persuasion.sweeps.grid import Grid
from persuasion.sweeps.search import Search
from persuasion.tracking.store import where_to_look

FAILED, ONLY_MODELS_MISSING = 3, 4  # exit codes; 1 is a mistake that stopped the whole command


class Section(NamedTuple):
    """A section has the rows of the cells that were scored on the same texts."""

    title: str
    rows: list[list[str]]


def of_grid(grid: Grid) -> None:
    """Print the table of cells and every failure. Exits with an error if there is one."""
    manifest = grid.manifest
    first_of: dict[str, int] = {}
    versions = data_versions([run.record for run in manifest.runs()])
    tables: dict[str, Section] = {}
    is_auto = [cell for cell in manifest.cells if cell.settings["precision"] == "auto"]
    of_auto = filter(None, map(manifest.run_of, is_auto))
    metrics = list(dict.fromkeys(cell.objective for cell in grid.all_settings))
    score_keys, is_mixed = score_names(*metrics), are_mixed(of_auto)
    for number, cell in enumerate(manifest.cells, 1):
        scores, notes = ["-"] * (2 + len(score_keys)), [cell.state.upper()]
        if (run := manifest.run_of(cell)) and run.record.scored:
            scores = [
                "-" if run.record.data.described else f"{run.validation_score:.3f}",
                run.record.data.headline,
            ]
            scores += [
                f"{run.headline[key]:.3f}" if key in run.headline else "-" for key in score_keys
            ]
        if run and cell.state == "done":
            first = first_of.setdefault(run.record.training_key, number)
            notes = [f"same training as {first}"] if first != number else []
            notes += [run.record.precision] if is_mixed and run.record.precision else []
            notes += ["weights"] if run.has_weights else []
            notes += [] if beats_the_constant(run.ranked_record) else [NO_BETTER]
        key, title = _scored_on(run, versions) if run else ("", "Without a result")
        row = [str(number), *grid.choices(cell), *scores, ", ".join(notes)]
        tables.setdefault(key, Section(title, [])).rows.append(row)
    score = f"validation {' or '.join(map(title_of, metrics))}"
    header = ["#", *grid.varying, score, "split", *map(title_of, score_keys), ""]
    if len(tables.keys() - {""}) > 1:  # scores of different texts never share a table
        print(
            *(
                f"{section.title}:\n{plain_table(header, section.rows)}\n"
                for section in tables.values()
            ),
            sep="\n",
        )
    else:
        rows = [row for section in tables.values() for row in section.rows]
        print(plain_table(header, sorted(rows, key=lambda row: int(row[0]))))
    for number, cell in enumerate(manifest.cells, 1):
        if (run := manifest.run_of(cell)) and run.record.threshold_note:
            print(f"Cell {number}: {run.record.threshold_note}")
    if is_mixed:
        print(
            "Precisions are mixed, as the last column shows. To have all cells in one, add "
            "precision=bf16 or precision=fp32."
        )
    if grid.awaited_splits and len(manifest.cells) > 1:
        print(keep.while_awaiting(grid.awaited_splits))
    _point_onwards(manifest.runs(), manifest.path, grid.settings.tracking)
    exit_on_failures(grid)


def _scored_on(run: Run, versions: dict[str, str]) -> tuple[str, str]:
    """Return a key that the folds of one corpus share, and a title for their section."""
    data, splits = run.record.data, run.record.splits
    names = dict.fromkeys(["validation", data.headline])
    hashes = {name: splits[name].hash for name in names}
    sizes = {name: f"{splits[name].examples:,} {name} examples" for name in names}
    if "fold" in run.record.axes:
        hashes["validation"] = versions[data.hash]
        sizes["validation"] = f"{run.record.settings.folds} folds"
    return str(hashes), f"{data.name}, on {' and '.join(sizes.values())}"


def of_search(search: Search, goes_on: bool) -> None:
    """Print the trials and the winner. Exits with an error if a trial of this command failed."""
    study = search.study
    trials = study.trials()
    print(plain_table(*study.table()))
    failed = [trial for trial in trials[search.earlier_trials :] if trial.state == "failed"]
    for trial in failed:
        print(f"Trial {trial.number} failed: {trial.reason}")
    if "precision" not in study.space and are_mixed(search.runs()):
        in_bf16 = (
            str(trial.number)
            for trial in trials
            if any(run.record.precision == "bf16" for run in study.finished_runs(trial))
        )
        print(
            f"Precisions are mixed: the trials in bf16 are {', '.join(in_bf16)}, and the rest are "
            "in fp32. To have all in one, set precision= and search again in a new output_dir."
        )
    if best := study.best():
        if not any(beats_the_constant(run.ranked_record) for run in study.finished_runs(best)):
            print(f"The winner {NO_BETTER} on validation.")
        if not goes_on:
            print(f"Train the winner: {study.command(best)}")
    _point_onwards(study.finished_runs(best) if best else [], study.path, search.settings.tracking)
    if failed or not best or any(trial.state == "interrupted" for trial in trials):
        raise SystemExit(FAILED)


def exit_on_failures(grid: Grid) -> None:
    """Print why cells did not run, and exit with an error if any did not."""
    by_reason: dict[str, list[str]] = {}
    for number, cell in enumerate(grid.manifest.cells, 1):
        if cell.reason:
            by_reason.setdefault(cell.reason, []).append(str(number))
    for reason, numbers in by_reason.items():
        print(f"Not run (cell {', '.join(numbers)}): {reason}")
    if by_reason:
        states = {cell.state for cell in grid.manifest.cells}
        raise SystemExit(FAILED if "failed" in states else ONLY_MODELS_MISSING)


def _point_onwards(runs: Iterable[Run], sweep_file: Path, tracking: bool) -> None:
    remarks_by_run = ([run.record.data.caveat, *data_remarks(run.record)] for run in runs)
    for remark in dict.fromkeys(
        remark for remarks in remarks_by_run for remark in remarks if remark
    ):
        print(remark)
    output_dir = sweep_file.parent.parent
    runs_flag = [] if output_dir == Path("runs") else ["--runs", str(output_dir)]
    print("Report:", shlex.join(["persuasion", "report", sweep_file.stem, *runs_flag]))
    if tracking:
        print(where_to_look())
