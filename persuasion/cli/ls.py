"""List runs, the best on validation first.

persuasion ls                                   every run in runs/
persuasion ls grid                              those of a sweep or a search
persuasion ls head=flat lr=1e-4,3e-4 'model!=bert*' state=finished weights=yes
"""

import json
from collections.abc import Sequence
from typing import Any

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.base.files import disk_use
from persuasion.cli import arguments
from persuasion.config.settings import REPEATS
from persuasion.runs.choices import varying_choices
from persuasion.runs.folder import Run, all_runs
from persuasion.runs.groups import Group, grouped
from persuasion.runs.overview import NO_BETTER, beats_the_constant
from persuasion.runs.ranking import complete_rankings, rankings
from persuasion.scoring.objective import title_of
from persuasion.sweeps import lookup

Listed = dict[str, Any]
LONGEST_VALUE = 32


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("ls", __doc__)
    parser.add_argument("words", nargs="*", metavar="SWEEP|key=value")
    parser.add_argument(
        "--top", type=arguments.count, metavar="N", help="only so many of each table"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON list instead")
    arguments.add_runs(parser)
    options = parser.parse_intermixed_args(argv)
    with console.command():
        names, conditions = lookup.names_and_conditions(options.words, options.runs)
        runs = [run for name in names for run in lookup.runs_called(name, options.runs)]
        runs = list(dict.fromkeys(runs)) if names else all_runs(options.runs)
        if not runs and not options.json:
            raise UserError(f"{options.runs} has no run. Train first, or give --runs DIR.")
        tables = _tables(lookup.matching(runs, conditions), options.top)
        if options.json:
            listed = [row for _, rows in tables for row in rows]
            print(json.dumps(listed, indent=2, ensure_ascii=False))
        else:
            print("\n\n".join(_as_text(*table) for table in tables) or "No run matches.")


def _tables(runs: Sequence[Run], top: int | None) -> list[tuple[str, list[Listed]]]:
    groups, tables = grouped(run for run in runs if run.readable), []
    winners = [ranking[0] for ranking in complete_rankings(groups)]
    for ranking in rankings(groups):
        for tested, own in _by_test_split(ranking):
            tables.append((lookup.described(ranking) + tested, _rows(own, winners)))
    if others := [run for run in runs if not run.readable]:
        choices = [lookup.choices_with_repeats(run) for run in others]
        keys = varying_choices(choices)
        rows = [_listed(run, one, keys) for run, one in zip(others, choices, strict=True)]
        tables.append(("without a result", rows))
    return [(title, rows[:top]) for title, rows in tables]


def _by_test_split(ranking: Sequence[Group]) -> list[tuple[str, list[Group]]]:
    """With words for the title. A setting that scored no test split joins the first table."""
    tests = {one: one.examples() for one in ranking if one.headline != "validation"}
    tables: dict[str, list[Group]] = {}
    for group in ranking:
        tables.setdefault(str(tests.get(group, next(iter(tests.values()), ""))), []).append(group)
    if len(tables) == 1:
        return [("", list(ranking))]
    tested = [(next(one for one in own if one in tests), own) for own in tables.values()]
    return [(f", and {sum(tests[one].values()):,} of {one.headline}", own) for one, own in tested]


def _rows(ranking: Sequence[Group], winners: Sequence[Group]) -> list[Listed]:
    keys = varying_choices([group.choices for group in ranking])
    axes = [run.record.axes for group in ranking for run in group.runs]
    keys += [key for key in REPEATS if len({one[key] for one in axes if key in one}) > 1]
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
            scores |= dict.fromkeys(["validation", "setting_mean"] * run.record.data.described)
            rows.append(_listed(run, group.choices | run.record.axes, keys) | scores)
    return rows


def _listed(run: Run, choices: dict[str, str], keys: Sequence[str]) -> Listed:
    return {
        "hash": run.hash,
        "name": run.name,
        "path": str(run.path),
        "settings": {key: choices.get(key) for key in keys or ["system"]},
        "kind": run.record.kind if run.readable else "run",
        "state": run.state,
        "weights": run.model.is_dir(),
        "bytes": disk_use([run.path]),
        "best": False,
        **dict.fromkeys(("beats_constant", "flaw")),
        **dict.fromkeys(("metric", "validation", "setting_mean", "test_split", "test")),
    }


def _as_text(title: str, rows: Sequence[Listed]) -> str:
    scores = {}
    if rows and (metric := rows[0]["metric"]):
        scores["validation"] = f"validation {title_of(metric)}"
        if any(row["setting_mean"] != row["validation"] for row in rows):
            scores["setting_mean"] = "mean of setting"
        if splits := {row["test_split"] for row in rows} - {None}:
            scores["test"] = f"{' or '.join(sorted(splits))} {title_of(metric)}"
    header = ["", "run", *(rows[0]["settings"] if rows else ()), *scores.values()]
    lines = [
        [
            "*" if row["best"] else "",
            row["hash"],
            *(
                console.one_line(one or "", LONGEST_VALUE, end=True)
                for one in row["settings"].values()
            ),
            *("-" if row[key] is None else f"{row[key]:.3f}" for key in scores),
            row["state"],
            "yes" if row["weights"] else "no",
            console.gigabytes(row["bytes"]),
            row["flaw"] or (NO_BETTER if row["beats_constant"] is False else ""),
        ]
        for row in rows
    ]
    return f"{title}:\n{console.plain_table([*header, 'state', 'weights', 'disk', ''], lines)}"


if __name__ == "__main__":
    main()
