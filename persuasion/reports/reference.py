"""This module finds the row that `--against` names, which the others are compared with."""

import re
from collections.abc import Sequence

from persuasion.base.errors import UserError
from persuasion.catalog import filters, run_names, sweep_names
from persuasion.reports.published import BY_SWEEP
from persuasion.reports.selection import Selection, baselines_among, is_sound
from persuasion.reports.tables import shown_run
from persuasion.runs.choices import varying_choices
from persuasion.runs.folder import Run
from persuasion.runs.groups import Group, grouped, superseded
from persuasion.runs.listing import readable_runs
from persuasion.runs.ranking import complete_rankings

MOST_LISTED = 10


def find_reference(name: str, selection: Selection) -> Group:
    """Return the setting that a run's name or some filters stand for, with all its seeds and folds.

    One from outside joins the selection if it fits into a table, and that is no published one.
    """
    stored = readable_runs(selection.output_dir)
    named = _runs_called(name, selection, stored)
    hashes = {run.hash for run in named}
    settings = grouped([*stored, *named, *selection.runs])
    settings = [group for group in settings if hashes & {run.hash for run in group.runs}]
    shown = {run.hash for run in selection.runs}
    rows = grouped(run for group in settings for run in group.runs if run.hash in shown)
    scored_texts = [group.examples() for group in grouped(selection.runs)]
    comparable = [group for group in settings if group.examples() in scored_texts]
    if len(candidates := rows or comparable or settings) > 1:
        raise _ambiguous(name, candidates)
    if rows:
        return rows[0]
    runs = [run for run in candidates[0].runs if is_sound(run, selection)]
    if not runs:
        raise UserError(f"--against: {selection.warnings[-1]}")
    if comparable and selection.sweep not in BY_SWEEP:
        selection.runs += runs
    return grouped(runs)[0]


def _runs_called(name: str, selection: Selection, stored: Sequence[Run]) -> list[Run]:
    output_dir = selection.output_dir
    if re.fullmatch(r"\d{0,3}", name.strip()):  # as the start of a hash, it would name another row
        raise UserError("--against takes no row's number. Give its hash, from the column run.")
    if name == sweep_names.BEST and selection.runs:
        groups = grouped(selection.runs)
        baselines = baselines_among(groups, selection)
        rivals = [group for group in groups if group not in baselines]
        return [ranking[0].runs[0] for ranking in complete_rankings(rivals)]
    if sweep_names.is_sweep(name, output_dir):
        runs = [run for run in run_names.runs_called(name, output_dir) if run.readable]
        return [run for run in runs if run.is_ensemble] or _some(runs, name)
    if filters.names_and_conditions([name], output_dir)[1]:
        name = re.sub(r",(?=[\w.]+!?=)", " ", name)  # as in a caption
        stale = superseded(stored)
        current = [*selection.runs, *(run for run in stored if run.name not in stale)]
        matching = filters.matching(current, name.split())
        requested = set(selection.runs) - set(selection.added)
        return _some([run for run in matching if run in requested] or matching, name)
    choices = (pair for run in selection.runs for pair in run.record.axes.items())
    if key := next((key for key, value in choices if value == name), None):
        raise UserError(f"--against takes a setting with its key, such as {key}={name}.")
    return [Run.open(run.path) for run in run_names.runs_called(name, output_dir)]


def _some(runs: list[Run], name: str) -> list[Run]:
    if not runs:
        raise UserError(f"--against {name} fits no finished run. See `persuasion ls`.")
    return runs


def _ambiguous(name: str, groups: Sequence[Group]) -> UserError:
    keys = varying_choices([group.choices for group in groups])
    lines = [
        f"  {shown_run(group).hash}  "
        + " ".join(f"{key}={group.choices[key]}" for key in keys if key in group.choices)
        for group in groups[:MOST_LISTED]
    ]
    return UserError(
        f"--against {name} fits {len(groups)} rows. Give one's hash, or its settings in one pair "
        "of quotes:\n" + "\n".join(lines)
    )
