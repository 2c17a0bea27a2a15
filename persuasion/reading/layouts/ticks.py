"""A sheet with a column for each label, in which a labeller ticks those that a text has."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from persuasion.base.errors import some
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
    """Return those that each stand for one label. Our workbooks list them on their second sheet.

    A column that was hidden and never ticked is as good as deleted.
    """
    assert table.naming
    is_a_label: Callable[[str], bool] = table.naming.knows
    if not is_our_workbook:
        found = [key for key in table.columns if fold(key) == NONE or is_a_label(key)]
        return found if any(map(is_a_label, found)) else []
    from persuasion.reading.parsers.xlsx import first_column, hidden_cells

    if table.naming.infers:
        is_a_label = first_column(table.source, LEGEND).__contains__
    unused = {key for key in hidden_cells(table.source, OUR_SHEET) if not are_ticked(table, [key])}
    return [
        key for key in table.columns if fold(key) == NONE or (is_a_label(key) and key not in unused)
    ]


def are_ticked(table: RecordStream, flags: list[str]) -> bool:
    cells = (record.get(key) for record in table.sample for key in flags)
    return any(not is_blank(cell) and amount(cell) != 0 for cell in cells)


def read(table: RecordStream, flags: list[str], is_being_labelled: bool) -> RecordStream:
    """Give each row its labels in one column. Unticked boxes alone are no answer."""
    assert table.naming
    layout, knows = table.layout, table.naming.knows
    nones = [key for key in flags if fold(key) == NONE and not knows(key)]
    labels = [key for key in flags if key not in nones]
    judged = layout.judged if layout.judged is not None else _judged(table, flags)
    blanks = Blanks(table.sample, labels, layout.blanks)

    def answer(record: Record) -> Record:
        cells = _marks(record, flags)
        given = {key: cells[key] for key in labels if cells.get(key)}
        if any(map(cells.get, nones)):
            if given:
                raise BadCell(
                    f"both {NONE!r} and {some(list(given))} are marked. Clear one of them."
                )
            return {LABELS: []}
        if not given and (not cells or cells.keys() & nones):
            return {LABELS: [] if layout.finished else NOT_YET}
        blanks.check((key, record.get(key)) for key in labels)
        own = [key for key in labels if key in cells and _is_among(table, key, layout.judged)]
        return {LABELS: given or []} | ({JUDGED: own} if blanks.are_unjudged else {})

    def rows() -> Iterator[Row]:
        answered = bare = bare_at_the_end = 0
        for place, record in table.rows:
            with table.source.blamed(place):
                said = answer(record)
            if said[LABELS] is not NOT_YET:
                is_zeros = not (said[LABELS] or any(_marks(record, nones).values()))
                answered, bare = answered + 1, bare + (not said[LABELS])
                bare_at_the_end = bare_at_the_end + 1 if is_zeros else 0
            yield Row(place, record | said)
        is_in_doubt = is_being_labelled and not layout.finished
        if is_in_doubt and is_improbable(bare_at_the_end, bare, answered):
            raise table.source.error(
                f"its last {bare_at_the_end:,} rows have only zeros, as if nobody had reached "
                "them. Then remove them. If they are finished too, set `finished` to true."
            )

    own = replace(layout, label_column=LABELS, finished=True, judged=judged)
    return replace(table, rows=rows(), layout=own, consumed=[*table.consumed, *flags])


def is_improbable(at_the_end: int, bare: int, rows: int) -> bool:
    """Return whether rows in random order hardly end in so many of their `bare` ones."""
    return bool(((bare - at_the_end + 1) / (rows - at_the_end + 2)) ** at_the_end < SELDOM)


def _marks(record: Record, flags: list[str]) -> dict[str, float]:
    cells = {key: cell for key in flags if not is_blank(cell := record.get(key))}
    found = {}
    for key, cell in cells.items():
        if (number := 1.0 if fold(str(cell)) in TICKS else amount(cell)) is None:
            raise BadCell(f"{str(cell)[:40]!r} under {key!r} is no mark. Type x.")
        found[key] = number
    return found


def _is_among(table: RecordStream, key: str, judged: list[str] | None) -> bool:
    assert table.naming
    return judged is None or any(table.naming(one) == table.naming(key) for one in judged)


def _judged(table: RecordStream, flags: list[str]) -> list[str] | None:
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


def _has_ticks(table: RecordStream, key: str) -> bool:
    cells = {fold(str(one)) for record in table.sample if not is_blank(one := record.get(key))}
    return bool(cells) and cells <= {*TICKS, "x"}
