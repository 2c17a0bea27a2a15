"""This module reads a sheet with a column for each label, which a labeller ticks."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from persuasion.base.errors import first_few
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading.columns import Record
from persuasion.reading.data_file import BadCell, Row
from persuasion.reading.judged import USUAL_NAME as JUDGED
from persuasion.reading.labels.blanks import Blanks, is_blank
from persuasion.reading.labels.numbers import amount
from persuasion.reading.layouts.record_stream import LeftOut, RecordStream
from persuasion.reading.names import OUR_SHEET, fold

LABELS, NONE = "labels", "none"  # the columns of the sheets that we write
LEGEND = "descriptions"  # the second sheet of their workbooks
NOT_YET = LeftOut("no label yet")
TICKS = ("y", "✓", "✔", "×", "х")  # the last is Cyrillic
SELDOM = 1e-4


def columns(table: RecordStream, is_our_workbook: bool) -> list[str]:
    """Return the columns that each stand for a label. Our workbooks list them on a second sheet.

    A column that was hidden and never ticked is as good as deleted.
    """
    assert table.naming
    is_a_label: Callable[[str], bool] = table.naming.knows
    if not is_our_workbook:
        flags = [key for key in table.columns if fold(key) == NONE or is_a_label(key)]
        return flags if any(map(is_a_label, flags)) else []
    from persuasion.reading.parsers.xlsx import first_column, hidden_cells

    if table.naming.infers:
        is_a_label = first_column(table.source, LEGEND).__contains__
    unused = {key for key in hidden_cells(table.source, OUR_SHEET) if not are_ticked(table, [key])}
    return [
        key for key in table.columns if fold(key) == NONE or (is_a_label(key) and key not in unused)
    ]


def are_ticked(table: RecordStream, flags: list[str]) -> bool:
    return any(not is_blank(cell) and amount(cell) != 0 for cell in table.cells(*flags))


def read(table: RecordStream, flags: list[str], is_being_labelled: bool) -> RecordStream:
    """Give each row its labels in one column. Unticked boxes alone are no answer."""
    assert table.naming
    layout, knows = table.layout, table.naming.knows
    none_columns = [key for key in flags if fold(key) == NONE and not knows(key)]
    labels = [key for key in flags if key not in none_columns]
    judged = layout.judged if layout.judged is not None else _judged(table, flags)
    blanks = Blanks(table.sample, labels, layout.blanks)

    def answer(record: Record) -> Record:
        cells = _marks(record, flags)
        ticked = {key: cells[key] for key in labels if cells.get(key)}
        if any(map(cells.get, none_columns)):
            if ticked:
                raise BadCell(
                    f"both {NONE!r} and {first_few(list(ticked))} are marked. Clear one of them."
                )
            return {LABELS: []}
        if not ticked and (not cells or cells.keys() & none_columns):
            return {LABELS: [] if layout.finished else NOT_YET}
        blanks.check((key, record.get(key)) for key in labels)
        filled = [key for key in labels if key in cells and _is_among(table, key, layout.judged)]
        return {LABELS: ticked or []} | ({JUDGED: filled} if blanks.are_unjudged else {})

    def rows() -> Iterator[Row]:
        answered = unticked = zeros_at_the_end = 0
        for place, record in table.rows:
            with table.source.blamed(place):
                cells = answer(record)
            if cells[LABELS] is not NOT_YET:
                is_zeros = not (cells[LABELS] or any(_marks(record, none_columns).values()))
                answered, unticked = answered + 1, unticked + (not cells[LABELS])
                zeros_at_the_end = zeros_at_the_end + 1 if is_zeros else 0
            yield Row(place, record | cells)
        is_in_doubt = is_being_labelled and not layout.finished
        if is_in_doubt and is_improbable(zeros_at_the_end, unticked, answered):
            raise table.source.error(
                f"its last {zeros_at_the_end:,} rows have only zeros, as if nobody had reached "
                "them. Then remove them. If they are finished too, set `finished` to true."
            )

    ticks_layout = replace(layout, label_column=LABELS, finished=True, judged=judged)
    return replace(table, rows=rows(), layout=ticks_layout, consumed=[*table.consumed, *flags])


def is_improbable(at_the_end: int, bare: int, rows: int) -> bool:
    """Return whether rows in random order hardly end in so many of their `bare` ones."""
    return bool(((bare - at_the_end + 1) / (rows - at_the_end + 2)) ** at_the_end < SELDOM)


def _marks(record: Record, flags: list[str]) -> dict[str, float]:
    cells = {key: cell for key in flags if not is_blank(cell := record.get(key))}
    numbers = {}
    for key, cell in cells.items():
        if (number := 1.0 if fold(str(cell)) in TICKS else amount(cell)) is None:
            raise BadCell(f"{str(cell)[:40]!r} under {key!r} is no mark. Type x.")
        numbers[key] = number
    return numbers


def _is_among(table: RecordStream, key: str, judged: list[str] | None) -> bool:
    assert table.naming
    return judged is None or any(table.naming(name) == table.naming(key) for name in judged)


def _judged(table: RecordStream, flags: list[str]) -> list[str] | None:
    """Return the labels with a column, if some lack one. Stop if their marks may be elsewhere."""
    assert table.naming
    if not isinstance(taxonomy := table.naming.taxonomy, Taxonomy):
        return None
    present = [label for key in flags if table.naming.knows(key) for label in table.naming(key)]
    if not (lacking := [leaf for leaf in taxonomy.leaves if leaf not in present]):
        return None
    unknown = [key for key in table.columns if key not in flags and _has_ticks(table, key)]
    if unknown or not present:
        fix = f" If {first_few(unknown)} are those, give them these names." if unknown else ""
        raise table.source.error(
            f"it has no column for the labels {first_few(lacking)}. Is it the sheet of another "
            f"taxonomy?{fix}"
        )
    table.source.note(f"it has no column for {first_few(lacking)}, which count as not judged.")
    return present


def _has_ticks(table: RecordStream, key: str) -> bool:
    cells = {fold(str(cell)) for cell in table.cells(key) if not is_blank(cell)}
    return bool(cells) and cells <= {*TICKS, "x"}
