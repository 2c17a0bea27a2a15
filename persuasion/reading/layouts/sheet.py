"""This module reads a sample being labelled: an empty cell is still to do, `none` an answer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from persuasion.reading.columns import Columns, Record
from persuasion.reading.data_file import BadCell, Row
from persuasion.reading.labels.blanks import is_blank
from persuasion.reading.labels.numbers import amount
from persuasion.reading.layouts import ticks
from persuasion.reading.layouts.record_stream import RecordStream
from persuasion.reading.layouts.ticks import LABELS, NONE, NOT_YET
from persuasion.reading.names import OUR_SHEET, fold, usual_keys

DRAWN_FROM = "drawn_from"  # the column in which a sheet of ours describes its file
DISPLACED_LABELS = f"{LABELS} (yours)"  # the input's column, in the output of `predict`
NOES = ("-", "--", "0", "no", "nothing")


def read(table: RecordStream) -> RecordStream:
    """Read our own sheets as sheets, and any other file that has both `none` and empty cells."""
    layout, as_sheet = table.layout, table.is_sheet
    keys = list(table.columns)
    is_our_workbook = any(repr(OUR_SHEET) in name for name in table.source.formats)
    is_ours = is_our_workbook or (any(map(is_drawn_from, keys)) and DISPLACED_LABELS not in keys)
    if as_sheet or is_ours:
        table = _without_other_rows(table)
    if table.naming is None or table.of_predictions:
        return table
    label_keys = _label_columns(table, keys)
    has_chosen_column = layout.label_column or layout.level_columns
    if (as_sheet is not False or is_ours) and not has_chosen_column:
        flags = ticks.columns(table, is_our_workbook)
        is_filled = not all(map(is_blank, table.cells(*label_keys)))
        is_typed = is_filled and fold(label_keys[0]) == LABELS
        if is_typed and is_ours and ticks.are_ticked(table, flags):
            raise BadCell(f"it has ticks, and labels in {label_keys[0]!r}. Rename that column.")
        if flags and not is_typed:
            return ticks.read(table, flags, is_being_labelled=bool(as_sheet or is_ours))
    if len(label_keys) > 1 or layout.level_columns:
        return _of_several_columns(table, label_keys) if as_sheet or is_ours else table
    if not label_keys or label_keys[0] not in keys:
        return table
    if not as_sheet:
        if not any(map(_says_none, cells := table.cells(label_keys[0]))):
            has_blanks = any(map(is_blank, cells))
            return replace(table, may_be_unfinished=is_ours or (as_sheet is None and has_blanks))
        # Where no row is empty, `none` is a class like any other.
        if table.naming.infers and not is_ours:
            rows = list(table.rows)
            table = replace(table, rows=iter(rows))
            if not any(is_blank(row.cells.get(label_keys[0])) for row in rows):
                return table
    return _of_one_column(table, label_keys[0])


def is_drawn_from(column: str) -> bool:
    return fold(column).replace(" ", "") == fold(DRAWN_FROM).replace(" ", "")


def _label_columns(table: RecordStream, keys: Sequence[str]) -> list[str]:
    if table.layout.label_column or table.layout.level_columns:
        with suppress(BadCell):  # it is reported later
            return list(Columns.among(table.columns, table.layout, with_labels=True).labels)
        return []
    keys = [key for key in keys if fold(key) == LABELS] or usual_keys(keys, "label")
    return keys if len(keys) == 1 else []


def _of_one_column(table: RecordStream, column: str) -> RecordStream:
    blank: object = [] if table.layout.finished else NOT_YET

    def rows() -> Iterator[Row]:
        for place, record in table.rows:
            cell = record.get(column)
            answer = blank if is_blank(cell) else _answer(table, cell, place)
            yield Row(place, record | {column: answer})

    consumed = [*table.consumed, *filter(is_drawn_from, table.columns)]
    return replace(
        table, rows=rows(), layout=replace(table.layout, finished=True), consumed=consumed
    )


def _of_several_columns(table: RecordStream, columns: Sequence[str]) -> RecordStream:
    """Read columns that hold a first and second label, levels, or several people's answers."""
    layout = table.layout

    def answers(place: object, record: Record) -> Record:
        cells = {key: cell for key in columns if not is_blank(cell := record.get(key))}
        if not cells:
            return {} if layout.finished else {columns[0]: NOT_YET}
        if None not in map(amount, cells.values()) and not any(map(_says_none, cells.values())):
            return {}
        if layout.level_columns:
            return {key: "" for key, cell in cells.items() if _answer(table, cell, place) == []}
        if len(cells) < (layout.label_threshold or 0):
            raise table.source.error(too_few_answers(len(cells)), place)
        names_by_column = [set(map(fold, re.split("[;|]", str(cell)))) for cell in cells.values()]
        labels = [name for names in names_by_column for name in names - {NONE}]
        is_twice = len(set(labels)) < len(labels) or (labels and names_by_column[0] == {NONE})
        if layout.label_threshold is None and is_twice:
            raise table.source.error(
                "its columns overlap or disagree, as two labellers would. Set `label_threshold` "
                "to the number of them that must give a label; with 1, any one will do.",
                place,
            )
        return {key: _answer(table, cell, place) for key, cell in cells.items()}

    if not columns or any(key not in table.columns for key in columns):
        return table
    rows = (Row(place, record | answers(place, record)) for place, record in table.rows)
    return replace(table, rows=rows, layout=replace(layout, finished=True))


def too_few_answers(answers: int) -> str:
    """Return the message for a text that fewer people labelled than the threshold needs."""
    return (
        f"only {answers} answered here, so no label could reach `label_threshold`. Label the "
        "text again, or give one person's answers, or the settled ones."
    )


def _without_other_rows(table: RecordStream) -> RecordStream:
    """Drop totals, and the checkboxes or formulas that run on below the last text."""
    keys = [key for key in table.columns if fold(key) in ("id", "text") or is_drawn_from(key)]

    def is_a_row(record: Record) -> bool:
        return sum(record.get(key) in (None, "") for key in keys) < 2

    return replace(table, rows=(row for row in table.rows if is_a_row(row.cells)))


def _says_none(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) < 20 and fold(cell) == NONE


def _answer(table: RecordStream, cell: Any, place: object) -> Any:
    assert table.naming
    if not isinstance(cell, str):
        return cell
    if table.naming.infers or table.naming.knows(cell):
        return [] if table.naming.infers and _says_none(cell) else cell
    if fold(cell) in NOES and not table.naming.indexed:
        raise table.source.error(
            f"{cell!r} is no label. For a text without, write {NONE!r}.", place
        )
    return [] if _says_none(cell) else cell
