"""From rows of cells, as in CSV and xlsx, to records: finding the header among title rows."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from persuasion.config import FileLayout
from persuasion.data.reading.names import USUAL, fold
from persuasion.data.reading.source import Row, Source

ROWS_SEARCHED = 50


def chosen_columns(layout: FileLayout) -> dict[str, str | None]:
    return {"text": layout.text_column, "label": layout.label_column, "id": layout.id_column}


def header_score(cells: Sequence[str], layout: FileLayout) -> int:
    """How many of text, label and id the row names. 0 if it is no header."""
    names = [fold(cell) if len(cell) < 200 else "" for cell in cells]
    score = 0
    for role, chosen in chosen_columns(layout).items():
        if chosen and chosen.isdecimal():
            if not set(names[int(chosen) : int(chosen) + 1]) & {*USUAL[role], chosen}:
                return 0
            score += names[int(chosen)] != chosen
        else:
            score += not set(names).isdisjoint([fold(chosen)] if chosen else USUAL[role])
    return score


def find_header(rows: Sequence[Row], layout: FileLayout) -> int | None:
    if layout.header is False or not rows:
        return None
    scores = [header_score(row.cells, layout) for row in rows]
    best = scores.index(max(scores))
    # One usual word far down may be a text. It is a header only under narrower title rows.
    titled = all(_filled(row) < _filled(rows[best]) for row in rows[:best])
    if scores[best] > 1 or (scores[best] and titled):
        return best
    return 0 if layout.header else None


def filled_rows(rows: Iterator[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(str.strip, row.cells)))


def records(source: Source, rows: Iterator[Row], layout: FileLayout, ragged: bool) -> Iterator[Row]:
    """Keyed by the header, or without one by position. `ragged` rows may leave out empty cells."""
    rows = filled_rows(rows)
    first = list(islice(rows, ROWS_SEARCHED))
    if not first:
        return
    at = find_header(first, layout)
    if at is None:
        if not any(chosen and chosen.isdecimal() for chosen in chosen_columns(layout).values()):
            raise source.error(
                f"no known column name in {[cell[:30] for cell in first[0].cells[:8]]}. Set "
                "`text_column` and `label_column` to names, or to positions from 0.",
                first[0].place,
            )
        header, data = [], first
        width = max(len(row.cells) for row in first) if ragged else len(first[0].cells)
        keys = [str(position) for position in range(width)]
    else:
        header, data = first[at].cells, first[at + 1 :]
        keys = _keys(source, first[at])
        if at:
            source.note(f"the header is at {first[at].place}; what stands above it is not data.")

    for place, cells in chain(data, rows):
        if cells == header:
            raise source.error("the header stands here again. Remove this row.", place)
        too_few = len(cells) < len(keys) and not ragged
        if too_few or (len(cells) > len(keys) and any(map(str.strip, cells[len(keys) :]))):
            fix = "Give each column a name" if ragged else "Quote cells that hold the delimiter"
            fix = "Complete or remove the row" if too_few else fix
            raise source.error(f"{len(cells)} cells where {len(keys)} are expected. {fix}.", place)
        yield Row(place, dict(zip(keys, chain(cells, [""] * len(keys)), strict=False)))


def _keys(source: Source, header: Row) -> list[str]:
    names = [cell.strip() for cell in header.cells]
    while not names[-1]:
        names.pop()
    keys = [name or f"Unnamed: {position}" for position, name in enumerate(names)]
    if repeated := [key for position, key in enumerate(keys) if key in keys[:position]]:
        raise source.error(f"two columns are called {repeated[0]!r}. Rename one.", header.place)
    return keys


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)
