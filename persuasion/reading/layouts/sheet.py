"""A sample that someone is labelling: an empty cell is a row still to do, and `none` an answer."""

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
from persuasion.reading.names import OUR_SHEET, USUAL, fold

DRAWN_FROM = "drawn_from"  # the column in which a sheet of ours describes its file
DISPLACED_LABELS = f"{LABELS} (yours)"  # the input's column, in the output of `predict`
NOES = ("-", "--", "0", "no", "nothing")


def read(table: RecordStream) -> RecordStream:
    """Our sheets always are. Any other file is one if it has both `none` and empty cells."""
    layout, as_sheet = table.layout, table.is_sheet
    keys = list(table.columns)
    is_our_workbook = any(repr(OUR_SHEET) in one for one in table.source.formats)
    is_ours = is_our_workbook or (any(map(is_drawn_from, keys)) and DISPLACED_LABELS not in keys)
    if as_sheet or is_ours:
        table = _without_other_rows(table)
    if table.naming is None or table.of_predictions:
        return table
    named = _label_columns(table, keys)
    is_given = layout.label_column or layout.level_columns
    if (as_sheet is not False or is_ours) and not is_given:
        filled = any(not is_blank(one.get(key)) for one in table.sample for key in named)
        flags, is_typed = ticks.columns(table, is_our_workbook), filled and fold(named[0]) == LABELS
        if is_typed and is_ours and ticks.are_ticked(table, flags):
            raise BadCell(f"it has ticks, and labels in {named[0]!r}. Rename that column.")
        if flags and not is_typed:
            return ticks.read(table, flags, is_being_labelled=bool(as_sheet or is_ours))
    if len(named) > 1 or layout.level_columns:
        return _of_several_columns(table, named) if as_sheet or is_ours else table
    if not named or named[0] not in keys:
        return table
    if not as_sheet:
        if not any(_says_none(one.get(named[0])) for one in table.sample):
            blanks = any(is_blank(one.get(named[0])) for one in table.sample)
            return replace(table, may_be_unfinished=is_ours or (as_sheet is None and blanks))
        # Where no row is empty, `none` is a class like any other.
        if table.naming.infers and not is_ours:
            every = list(table.rows)
            table = replace(table, rows=iter(every))
            if not any(is_blank(row.cells.get(named[0])) for row in every):
                return table
    return _of_one_column(table, named[0])


def is_drawn_from(column: str) -> bool:
    return fold(column).replace(" ", "") == fold(DRAWN_FROM).replace(" ", "")


def _label_columns(table: RecordStream, keys: Sequence[str]) -> list[str]:
    if table.layout.label_column or table.layout.level_columns:
        with suppress(BadCell):  # it is reported later
            return list(Columns.among(table.columns, table.layout, with_labels=True).labels)
        return []
    usual = [key for key in keys if fold(key) in USUAL["label"]]
    usual = [key for key in usual if fold(key) == LABELS] or usual
    return usual if len(usual) == 1 else []


def _of_one_column(table: RecordStream, column: str) -> RecordStream:
    blank = [] if table.layout.finished else NOT_YET

    def rows() -> Iterator[Row]:
        for place, record in table.rows:
            cell = record.get(column)
            said = blank if is_blank(cell) else _answer(table, cell, place)
            yield Row(place, record | {column: said})

    consumed = [*table.consumed, *filter(is_drawn_from, table.columns)]
    return replace(
        table, rows=rows(), layout=replace(table.layout, finished=True), consumed=consumed
    )


def _of_several_columns(table: RecordStream, columns: Sequence[str]) -> RecordStream:
    """They may hold a text's first and second label, its levels, or several people's answers."""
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
        each = [set(map(fold, re.split("[;|]", str(cell)))) for cell in cells.values()]
        said = [name for names in each for name in names - {NONE}]
        is_twice = len(set(said)) < len(said) or (said and each[0] == {NONE})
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
    return (
        f"only {answers} answered here, so no label could reach `label_threshold`. Label the "
        "text again, or give one person's answers, or the settled ones."
    )


def _without_other_rows(table: RecordStream) -> RecordStream:
    """Totals, and checkboxes or formulas that run on below the last text, are no rows of it."""
    own = [key for key in table.columns if fold(key) in ("id", "text") or is_drawn_from(key)]

    def is_a_row(record: Record) -> bool:
        return sum(record.get(key) in (None, "") for key in own) < 2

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
