"""This module compares each row of a report's tables with one row, and marks the differences."""

from collections.abc import Mapping
from typing import Any

from persuasion.base.console import pluralize
from persuasion.base.errors import UserError, first_few
from persuasion.reports.document import REFERENCE, Document, Table, interval_text
from persuasion.reports.resampling import difference_of
from persuasion.reports.tables import ResultRow, ResultsTable, shown_choices, shown_run
from persuasion.runs.groups import Group
from persuasion.scoring.differences import LEVEL, holm
from persuasion.scoring.objective import title_of

NAME = "against"  # of the first table of differences
CLEAR, CLEAR_FOR_ONE_SEED = "*", "†"
DIFFERENCE, INTERVAL, P, P_HOLM = "difference", "interval of the difference", "p", "p (Holm)"
ENOUGH_SEEDS = 5
TEST = (
    "Each row's {metric} is tested against the reference ({reference}), two-sided and paired over "
    "{sources}. Holm's method corrects p for {comparisons}."
)
MARKS = {
    CLEAR: f"{CLEAR}: corrected p below {LEVEL}.",
    CLEAR_FOR_ONE_SEED: f"{CLEAR_FOR_ONE_SEED}: corrected p below {LEVEL}, but one side is a "
    "single seed or ensemble, whose luck in training is not counted.",
}
ON_VALIDATION = (
    "The cross-fitted validation scores are compared. They flatter a row that was chosen by them."
)
METHOD = (
    "The interval is that of one comparison, and leaves out 0 just where p is below 0.05. "
    "A large p does not show that two rows are equal: the interval says what is still possible."
)
ONE_SEED = (
    "Where one side is a single seed or ensemble, p holds only for these very models. "
    "To count the luck of training, compare settings that each have seed=0,1,2,3,4."
)
FEW_SEEDS = f"With fewer than {ENOUGH_SEEDS} seeds, only a large difference can be clear."

Record = dict[str, Any]


def compare_rows(document: Document, reference: Group) -> None:
    """Mark the differences in each table of scores, and add a table of them after it."""
    tables = [table for table in document.tables if isinstance(table, ResultsTable)]
    # The plain name goes to the table in which the reference itself stands.
    tables.sort(key=lambda table: not any(_is_reference(line, reference) for line in table.lines))
    compared: set[Group | None] = set()
    for table in tables:
        if records := _comparisons(table, reference):
            name = f"{NAME}-{table.name}" if compared else NAME
            table.legend = _legend(table, records, reference)
            place = document.blocks.index(table) + 1
            document.blocks.insert(place, _differences_table(name, table, records, reference))
            _mark(table, records, reference)
            compared |= {table.lines[row].group for row in records}
    name = shown_run(reference).name
    if not compared:
        raise UserError(
            f"--against: no other row was scored on the same texts and by the same metric as "
            f"{name}. Report on runs that have its data and its metric."
        )
    left_out = dict.fromkeys(
        shown_run(line.group).hash
        for table in tables
        for line in table.lines
        if line.group and line.group not in compared and not _is_reference(line, reference)
    )
    if left_out:
        document.warnings.append(
            f"Not compared with {name}, which differs in its texts, labels or metric: "
            f"{first_few(list(left_out))}."
        )


def _is_reference(line: ResultRow, reference: Group) -> bool:
    runs = line.group.runs if line.group else ()
    return {run.hash for run in runs} == {run.hash for run in reference.runs}


def _split_of(line: ResultRow, reference: Group) -> str | None:
    """Return the row's split, if the reference has a comparable score on it."""
    if (group := line.group) is None:
        return None
    split, record = line.split or group.headline_split, reference.record
    is_alike = (group.record.metric, group.record.taxonomy) == (record.metric, record.taxonomy)
    is_scored = all(
        group.metric in run.metrics.get(split, ()) for run in (*group.runs, *reference.runs)
    )
    is_comparable = is_alike and is_scored and group.examples(split) == reference.examples(split)
    return split if is_comparable else None


def _seeds(group: Group) -> int:
    return len({run.record.axes.get("seed") for run in group.runs})


def _comparisons(table: ResultsTable, reference: Group) -> dict[int, Record]:
    """Return the figures of each row that can be compared. Holm's method takes them together."""
    records: dict[int, Record] = {}
    for row, line in enumerate(table.lines):
        split = _split_of(line, reference)
        if line.group and split and not _is_reference(line, reference):
            value, low, high, p = difference_of(line.group.runs, reference.runs, split)
            # A baseline has no luck in its training.
            seeds = [_seeds(group) for group in (line.group, reference) if not group.is_baseline]
            records[row] = (
                {"row": row + 1, **{key: line.choices.get(key, "") for key in table.settings}}
                | {"difference": value, "low": low, "high": high, "p": p, "p_holm": None}
                | {"seeds": min(seeds, default=None), "scored_on": split}
                | {"run": shown_run(line.group).name, "against": shown_run(reference).name}
            )
    corrected = holm([record["p"] for record in records.values()])
    for record, p_holm in zip(records.values(), corrected, strict=True):
        record["p_holm"] = p_holm
    return records


def _mark_of(record: Record) -> str:
    mark = CLEAR_FOR_ONE_SEED if record["seeds"] == 1 else CLEAR
    return mark if record["p_holm"] < LEVEL else ""


def _p_text(p: float) -> str:
    """Write a p-value so that rounding never takes it across the level."""
    shown = min(p, LEVEL - 0.001) if p < LEVEL else p
    return "<0.001" if p < 0.001 else f"{shown:.3f}"


def _cells(record: Record) -> dict[str, str]:
    return {
        DIFFERENCE: f"{record['difference']:+.3f}",
        INTERVAL: interval_text(record["low"], record["high"], "+"),
        P: _p_text(record["p"]),
        P_HOLM: _p_text(record["p_holm"]),
    }


def _name(table: ResultsTable, reference: Group) -> str:
    """Name the reference by the settings that vary in the table, as a caption can."""
    rivals = [line.group for line in table.lines if line.group and line.competes]
    keys = [
        key
        for key in table.settings
        if len({group.choices.get(key) for group in (*rivals, reference)}) > 1
    ]
    words = [f"{key}={value}" for key, value in shown_choices(reference, keys).items() if value]
    return ", ".join(words) or reference.choices.get("model", reference.choices["system"])


def _tested_column(table: ResultsTable, records: Mapping[int, Record], reference: Group) -> str:
    """Return the column of the scores that differ, which on validation are the cross-fitted."""
    title = title_of(reference.metric)
    on_validation = all(record["scored_on"] == "validation" for record in records.values())
    has_column = on_validation and f"validation {title}" in table.header
    return f"validation {title}" if has_column else title


def _legend(table: ResultsTable, records: Mapping[int, Record], reference: Group) -> list[str]:
    groups = [reference, *filter(None, (table.lines[row].group for row in records))]
    has_seeds = any(_seeds(group) > 1 for group in groups)
    has_folds = any(len(group.runs) > _seeds(group) for group in groups)
    *sources, last = ["texts", *["seeds"] * has_seeds, *["folds"] * has_folds]
    test = TEST.format(
        metric=_tested_column(table, records, reference),
        reference=_name(table, reference),
        sources=f"{', '.join(sources)} and {last}" if sources else last,
        comparisons=pluralize(len(records), "comparison"),
    )
    marks = [text for mark, text in MARKS.items() if mark in map(_mark_of, records.values())]
    on_validation = any(record["scored_on"] == "validation" for record in records.values())
    return [test, *marks, *[ON_VALIDATION] * on_validation]


def _differences_table(
    name: str, table: ResultsTable, records: Mapping[int, Record], reference: Group
) -> Table:
    rows = []
    for record in records.values():
        cells = _cells(record)
        cells[DIFFERENCE] += _mark_of(record)
        rows.append([str(record["row"]), *(record[key] for key in table.settings), *cells.values()])
    header = ["#", *table.settings, DIFFERENCE, "95% interval", P, P_HOLM]
    fewest = min(record["seeds"] or ENOUGH_SEEDS for record in records.values())
    advice = [ONE_SEED] if fewest == 1 else [FEW_SEEDS] if fewest < ENOUGH_SEEDS else []
    splits = ", ".join(dict.fromkeys(record["scored_on"] for record in records.values()))
    title = f"Against {_name(table, reference)}, on {splits}"
    return Table(
        name, title, header, rows, [METHOD], [*records.values()], legend=table.legend, advice=advice
    )


def _mark(table: ResultsTable, records: Mapping[int, Record], reference: Group) -> None:
    """Mark the scores, and add the difference and its corrected p-value before any remark."""
    score = table.header.index(_tested_column(table, records, reference))
    place = len(table.header) - (table.header[-1] == "remark")
    table.header[place:place] = [DIFFERENCE, P_HOLM]
    table.spare |= {INTERVAL: [], P: []}
    for row, (line, row_cells) in enumerate(zip(table.lines, table.rows, strict=True)):
        cells = {DIFFERENCE: REFERENCE} if _is_reference(line, reference) else {}
        if row in records:
            cells = _cells(records[row])
            row_cells[score] += _mark_of(records[row])
        row_cells[place:place] = [cells.get(DIFFERENCE, ""), cells.get(P_HOLM, "")]
        for title in (INTERVAL, P):
            table.spare[title].append(cells.get(title, ""))
