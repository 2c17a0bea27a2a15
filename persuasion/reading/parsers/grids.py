"""This module turns the rows of a CSV or a workbook into records, and finds their header."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from persuasion.config.file_layout import FileLayout
from persuasion.reading.data_file import DataFile, Row
from persuasion.reading.names import chosen_columns, header_score, shown_columns

ROWS_SEARCHED = 50
LONGEST_NAME = 80  # characters
NUMBERS = re.compile(r"[-\d][\d.,; ]*")


def find_header(rows: Sequence[Row], layout: FileLayout) -> int | None:
    """Return the index of the row that names the columns, which may stand under title rows."""
    if layout.header is False or not rows:
        return None
    scores = [header_score(row.cells, layout) for row in rows]
    best = scores.index(max(scores))
    # One usual word far down may be a text. It is a header only under narrower title rows.
    is_under_titles = all(_width(row) < _width(rows[best]) for row in rows[:best])
    is_plausible = is_under_titles and not (best and is_prose(rows[best].cells))
    if scores[best] > 1 or (scores[best] and is_plausible):
        return best
    return count_titles(rows) if layout.header else None


def count_titles(rows: Sequence[Row]) -> int:
    """Count the rows of one cell that stand above a row of several names, as titles do."""
    titles = next((index for index, row in enumerate(rows) if _width(row) > 1), 0)
    cells = [cell for cell in rows[titles].cells if cell.strip()]
    are_names = all(len(cell) <= LONGEST_NAME and not NUMBERS.fullmatch(cell) for cell in cells)
    # pandas leaves the name of its index empty, and so has a header of one cell.
    return titles if are_names and all(row.cells[0].strip() for row in rows[:titles]) else 0


def is_filled(row: Row) -> bool:
    return any(map(str.strip, row.cells))


def is_prose(cells: Sequence[str]) -> bool:
    """Return whether a space follows a delimiter, as people write and programs do not."""
    return any(cell.startswith(" ") for cell in cells[1:])


def shown_row(rows: Sequence[Row]) -> str:
    below = rows[1].cells if len(rows) > 1 else []
    cells = [cell if len(cell) < 150 else cell[:40] for cell in rows[0].cells]  # that is a text
    return shown_columns(dict(zip(cells, chain(below, cells), strict=False)))


def records(
    source: DataFile, rows: Iterator[Row], layout: FileLayout, ragged: bool
) -> Iterator[Row]:
    """Yield the rows keyed by the header, or without one by position.

    `ragged` rows, as a workbook has them, may leave out the empty cells at their end.
    """
    buffered: list[Row] = []
    top_rows: list[Row] = []
    for row in rows:
        if row.cells or top_rows:
            buffered.append(row)
        if is_filled(row):
            top_rows.append(row)
        if len(top_rows) == ROWS_SEARCHED or len(buffered) > 100_000:
            break
    if not top_rows:
        return
    if (header_index := find_header(top_rows, layout)) is None:
        header, start = None, buffered.index(top_rows[0])
        keys = _positions(source, top_rows, layout, ragged)
    else:
        header_row = top_rows[header_index]
        header, start = header_row.cells, buffered.index(header_row) + 1
        keys = _names(source, header_row)
        if header_index:
            source.note(f"the header is at {header_row.place}; what stands above it is not data.")

    width, blank_rows = len(keys), 0
    for place, cells in chain(buffered[start:], rows):
        # In a single column, `""` is how an empty text is written.
        if not any(map(str.strip, cells)) and not (len(cells) == width == 1 and not ragged):
            blank_rows += 1
            continue
        if blank_rows:  # those at the end shift no row
            source.gaps[place], blank_rows = blank_rows, 0
        if cells == header and width > 1:
            raise source.error("the header stands here again. Remove this row.", place)
        if len(cells) != width:
            cells = _fitted(source, Row(place, cells), width, ragged)
        yield Row(place, dict(zip(keys, cells)))  # noqa: B905, since a keyword slows each row


def _fitted(source: DataFile, row: Row, width: int, ragged: bool) -> list[str]:
    too_few = len(row.cells) < width and not ragged
    if too_few or any(map(str.strip, row.cells[width:])):
        fix = "Give each column a name" if ragged else "Quote cells that hold the delimiter"
        fix = "Complete or remove the row, or quote a text that has line breaks" if too_few else fix
        raise source.error(f"{len(row.cells)} cells where {width} are expected. {fix}.", row.place)
    return (row.cells + [""] * width)[:width]


def _positions(
    source: DataFile, top_rows: list[Row], layout: FileLayout, ragged: bool
) -> list[str]:
    width = max(len(row.cells) for row in top_rows) if ragged else len(top_rows[0].cells)
    if width == 1 and layout.header is False and layout.text_column is None:
        return ["text"]
    titles = count_titles(top_rows)
    if not any(name.isdecimal() for name in chain(*chosen_columns(layout).values())):
        raise source.error(
            f"no known column name among {shown_row(top_rows[titles:])}. Set `text_column` and "
            "`label_column` to names, or to positions from 0.",
            top_rows[titles].place,
        )
    has_usual_name = header_score(top_rows[0].cells, FileLayout())
    if layout.header is None and (has_usual_name or titles or _stands_out(top_rows)):
        raise source.error(
            f"{shown_row(top_rows[titles:])} may be a header or data. Set `header` to true or "
            "false.",
            top_rows[titles].place,
        )
    return [str(position) for position in range(width)]


def _stands_out(rows: list[Row]) -> bool:
    """Return whether the first row has a word above numbers, or only words that never recur."""

    def has_only_words(row: Row) -> bool:
        return all(re.fullmatch(r"([^\W\d][\w.-]{0,30})?", cell) for cell in row.cells)

    top, *below = rows
    for top_cell, *cells in zip(*(row.cells for row in rows), strict=False):
        if len(cells) > 1 and all(map(NUMBERS.fullmatch, cells)) and re.match(r"[^\W\d]", top_cell):
            return True
    pairs = (pair for row in below for pair in zip(top.cells, row.cells, strict=False))
    is_unlike_the_next = len(below) > 2 and has_only_words(top) and not has_only_words(below[0])
    return is_unlike_the_next and all(top_cell != cell for top_cell, cell in pairs)


def _names(source: DataFile, header: Row) -> list[str]:
    names = [cell.strip() for cell in header.cells]
    while not names[-1]:
        names.pop()
    times = Counter(names)
    if repeated := [name for name in times if name and times[name] > 1]:
        raise source.error(f"two columns are called {repeated[0]!r}. Rename one.", header.place)
    for position, name in enumerate(names):
        if not name:  # named as pandas does, which may have done so before
            name = f"Unnamed: {position}"
            while name in times:
                name += ".1"
            names[position] = name
    return names


def _width(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)
