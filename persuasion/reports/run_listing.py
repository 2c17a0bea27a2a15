"""A listing ranks runs in tables, for `persuasion ls`."""

from collections.abc import Sequence
from typing import Any

from persuasion.base.console import gigabytes, one_line, plain_table
from persuasion.base.files import disk_use
from persuasion.catalog import run_names
from persuasion.config.settings import ANNOTATION_KEYS, REPEATS
from persuasion.runs.choices import choices_with_repeats, varying_choices
from persuasion.runs.folder import Run
from persuasion.runs.groups import Group, grouped
from persuasion.runs.overview import NO_BETTER, beats_the_constant
from persuasion.runs.ranking import complete_rankings, rankings
from persuasion.scoring.objective import title_of

Row = dict[str, Any]
LONGEST_VALUE, LONGEST_NOTE = 32, 60


def tables_of(runs: Sequence[Run], top: int | None) -> list[tuple[str, list[Row]]]:
    """Return each table's title and its `top` rows. Runs without a result come last."""
    groups, tables = grouped(run for run in runs if run.readable), []
    winners = [ranking[0] for ranking in complete_rankings(groups)]
    for ranking in rankings(groups):
        for title_end, part in _by_test_split(ranking):
            tables.append((run_names.described(ranking) + title_end, _ranked_rows(part, winners)))
    if unscored := {run: choices_with_repeats(run) for run in runs if not run.readable}:
        keys = varying_choices(list(unscored.values()))
        rows = [_row(run, choices, keys) for run, choices in unscored.items()]
        tables.append(("without a result", rows))
    return [(title, rows[:top]) for title, rows in tables]


def _by_test_split(ranking: Sequence[Group]) -> list[tuple[str, list[Group]]]:
    """Part a ranking by its test splits, and return each part with the end of its title.

    A setting that scored no test split joins the first part.
    """
    tests = {group: group.examples() for group in ranking if group.headline_split != "validation"}
    first_test = next(iter(tests.values()), "")
    parts: dict[str, list[Group]] = {}
    for group in ranking:
        parts.setdefault(str(tests.get(group, first_test)), []).append(group)
    if len(parts) == 1:
        return [("", list(ranking))]
    titled_parts = []
    for part in parts.values():
        group = next(group for group in part if group in tests)
        titled_parts.append(
            (f", and {sum(tests[group].values()):,} of {group.headline_split}", part)
        )
    return titled_parts


def _ranked_rows(ranking: Sequence[Group], winners: Sequence[Group]) -> list[Row]:
    keys = varying_choices([group.choices for group in ranking])
    all_axes = [run.record.axes for group in ranking for run in group.runs]
    keys += [key for key in REPEATS if len({axes[key] for axes in all_axes if key in axes}) > 1]
    rows = []
    for group in ranking:
        for run in sorted(group.runs, key=lambda run: -run.validation_score):
            split = run.record.data.headline
            scores = {
                "best": group in winners,
                "beats_constant": beats_the_constant(run.ranked_record),
                "flaw": group.flaw,
                "metric": run.metric,
                "validation": run.validation_score,
                "setting_mean": group.validation_score,
                "test_split": None if split == "validation" else split,
                "test": None if split == "validation" else run.headline[run.metric],
            }
            if run.record.data.described:
                scores |= {"validation": None, "setting_mean": None}
            rows.append(_row(run, group.choices | run.record.axes, keys) | scores)
    return rows


def _row(run: Run, choices: dict[str, str], keys: Sequence[str]) -> Row:
    return {
        "hash": run.hash,
        "name": run.name,
        "path": str(run.path),
        "settings": {key: choices.get(key) for key in keys or ["system"]},
        "tags": run.tags,
        "note": run.note,
        "kind": run.record.kind if run.readable else "run",
        "state": run.state,
        "weights": run.model.is_dir(),
        "bytes": disk_use([run.path]),
        "best": False,
        **dict.fromkeys(("beats_constant", "flaw")),
        **dict.fromkeys(("metric", "validation", "setting_mean", "test_split", "test")),
    }


def as_text(title: str, rows: Sequence[Row]) -> str:
    scores = {}
    if rows and (metric := rows[0]["metric"]):
        scores["validation"] = f"validation {title_of(metric)}"
        if any(row["setting_mean"] != row["validation"] for row in rows):
            scores["setting_mean"] = "mean of setting"
        if splits := {row["test_split"] for row in rows} - {None}:
            scores["test"] = f"{' or '.join(sorted(splits))} {title_of(metric)}"
    header = ["", "run", *(rows[0]["settings"] if rows else ()), *scores.values()]
    annotations = [key for key in ANNOTATION_KEYS if any(row[key] for row in rows)]
    lines = [
        [
            "*" if row["best"] else "",
            row["hash"],
            *(one_line(value or "", LONGEST_VALUE, end=True) for value in row["settings"].values()),
            *("-" if row[key] is None else f"{row[key]:.3f}" for key in scores),
            row["state"],
            "yes" if row["weights"] else "no",
            gigabytes(row["bytes"]),
            row["flaw"] or (NO_BETTER if row["beats_constant"] is False else ""),
            *(_annotation_as_text(row[key]) for key in annotations),
        ]
        for row in rows
    ]
    header += ["state", "weights", "disk", "", *annotations]
    return f"{title}:\n{plain_table(header, lines)}"


def _annotation_as_text(value: str | list[str]) -> str:
    return one_line(
        " ".join(value.split()) if isinstance(value, str) else ",".join(value), LONGEST_NOTE
    )
