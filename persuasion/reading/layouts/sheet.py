"""A sample that someone is labelling: an empty cell is a row still to do, and `none` an answer."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from persuasion.base.errors import some
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading.columns import Record
from persuasion.reading.labels.numbers import amount
from persuasion.reading.layouts.table import LeftOut, Table
from persuasion.reading.names import NO_LABEL, USUAL, fold
from persuasion.reading.source import Row

LABELS, NONE = "labels", "none"  # the columns of the sheets that we write
TITLE, LEGEND = "texts to label", "descriptions"  # the two sheets of their workbooks
NOT_YET = LeftOut("no label yet")
TICKS = ("y", "✓", "✔", "×", "х")  # the last is Cyrillic
NOES = ("-", "--", "0", "no", "nothing")


def read(table: Table) -> Table:
    """Our workbooks always are. Where it is left open, a file is one if a row says `none`."""
    layout, naming, as_sheet = table.layout, table.naming, table.is_sheet
    is_ours = any(repr(TITLE) in one for one in table.source.formats)
    if naming is None or layout.level_columns:
        return table
    if as_sheet is False and not is_ours:
        cells = {fold(one) for record in table.sample if isinstance(one := record.get(LABELS), str)}
        if {NONE, ""} <= cells and layout.finished is None:
            table.source.note(
                f"both `{NONE}` and an empty cell are read as no label. "
                "Remove any rows that are not yet labelled, or evaluate with --partial."
            )
        return table
    keys = list(table.columns)
    named = [layout.label_column] if layout.label_column else [k for k in keys if fold(k) == LABELS]
    if flags := [] if layout.label_column else _flags(table, keys, is_ours):
        named = [key for key in named if any(not _is_blank(one.get(key)) for one in table.sample)]
        flags = [] if named else flags
    named = named or ([] if flags else [key for key in keys if fold(key) in USUAL["label"]])
    if not flags and (len(named) != 1 or named[0] not in keys):
        return table
    column = LABELS if flags else named[0]
    says_none = flags or any(fold(str(one.get(column) or "")) == NONE for one in table.sample)
    if as_sheet is None and not says_none:
        return replace(table, may_be_unfinished=any(_is_blank(r.get(column)) for r in table.sample))

    def rows() -> Iterator[Row]:
        for place, record in table.rows:
            cell = _marked(table, Row(place, record), flags) if flags else record.get(column)
            blank = [] if layout.finished else NOT_YET
            said = blank if _is_blank(cell) else _answer(table, cell, place)
            yield Row(place, record | {column: said})

    judged = layout.judged if layout.judged is not None or not flags else _judged(table, flags)
    own = replace(layout, label_column=column, finished=True, judged=judged)
    return replace(table, rows=rows(), layout=own, consumed=[*table.consumed, *flags])


def _answer(table: Table, cell: Any, place: object) -> Any:
    assert table.naming
    if not isinstance(cell, str) or table.naming.infers or table.naming.knows(cell):
        return cell
    if fold(cell) in NOES and not table.naming.indexed:
        raise table.source.error(
            f"{cell!r} is no label. For a text without, write {NONE!r}.", place
        )
    return [] if fold(cell) == NONE else cell


def _flags(table: Table, keys: list[str], is_ours: bool) -> list[str]:
    """The columns that each stand for one label. Our workbooks list them on their second sheet."""
    assert table.naming
    is_a_label: Callable[[str], bool] = table.naming.knows
    if is_ours and table.naming.infers:
        from persuasion.reading.formats.xlsx import first_column

        is_a_label = first_column(table.source, LEGEND).__contains__
    found = [key for key in keys if fold(key) == NONE or is_a_label(key)]
    return found if is_ours or any(map(is_a_label, found)) else []


def _judged(table: Table, flags: list[str]) -> list[str] | None:
    """A label without a column was not looked for, unless its marks may be under another name."""
    assert table.naming
    if not isinstance(taxonomy := table.naming.taxonomy, Taxonomy):
        return None
    there = [label for key in flags if table.naming.knows(key) for label in table.naming(key)]
    if not (lacking := [leaf for leaf in taxonomy.leaves if leaf not in there]):
        return None
    strange = [key for key in table.columns if key not in flags and _has_ticks(table, key)]
    if strange or not there:
        fix = f" If {some(strange)} are those, give them these names." if strange else ""
        raise table.source.error(
            f"it has no column for the labels {some(lacking)}. Is it the sheet of another "
            f"taxonomy?{fix}"
        )
    table.source.note(f"it has no column for {some(lacking)}, which count as not judged.")
    return there


def _has_ticks(table: Table, key: str) -> bool:
    cells = {fold(str(one)) for record in table.sample if not _is_blank(one := record.get(key))}
    return bool(cells) and cells <= {*TICKS, "x"}


def _marked(table: Table, row: Row, flags: list[str]) -> Record | list[str] | None:
    assert table.naming
    cells = {key: row.cells[key] for key in flags if not _is_blank(row.cells.get(key))}
    cells = {key: "1" if fold(str(one)) in TICKS else one for key, one in cells.items()}
    if strange := [key for key, one in cells.items() if amount(one) is None]:
        found = str(cells[strange[0]])[:40]
        raise table.source.error(f"{found!r} under {strange[0]!r} is no mark. Type x.", row.place)
    given = {key: one for key, one in cells.items() if amount(one)}
    labels = {k: v for k, v in given.items() if fold(k) != NONE or table.naming.knows(k)}
    if labels and len(labels) < len(given):
        problem = f"both {NONE!r} and {some(list(labels))} are marked. Clear one of them."
        raise table.source.error(problem, row.place)
    return (labels or []) if cells else None


def _is_blank(cell: Any) -> bool:
    """R writes NA for an empty cell, and pandas NaN."""
    if isinstance(cell, str):
        return len(cell) < 20 and fold(cell) in NO_LABEL - {NONE, "set()"}
    return cell is None or cell != cell
