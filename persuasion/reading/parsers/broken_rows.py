"""A TSV that was written without quotes, in which a text's line breaks part its row."""

from collections.abc import Iterable, Iterator

from persuasion.base.console import counted
from persuasion.base.errors import some
from persuasion.reading.data_file import DataFile, Row

MOST_LINES = 1000  # of one text


def rejoined(source: DataFile, rows: Iterable[Row], width: int, text: int) -> Iterator[Row]:
    """Lines become one row where only a break in the text's column gives it its width.

    Any other short row goes on as it is, to be refused.
    """
    held: list[Row] = []
    places = []
    for row in rows:
        size = len(row.cells)
        if held and size < 2 and len(held) < MOST_LINES:
            held.append(row)
        elif held and text < width - 1 and size == width - text:
            places.append(held[0].place)
            yield _joined([*held, row])
            held = []
        else:
            if len(held) > 1 and text == width - 1 and (more := _more_words(held)):
                places.append(held[0].place)
                held = [_joined(held[:more]), *held[more:]]
            yield from held
            held = [row] if size == text + 1 else []
            if not held:
                yield row
    yield from held  # what follows the last row may as well be a footer
    if places:
        texts = counted(len(places), "text")
        source.note(f"reading line breaks without quotes as part of {texts}: {some(places)}.")


def _more_words(lines: list[Row]) -> int:
    """How many lines the text has. A lone number is rather the start of a row that was cut off."""
    filled = [at for at, row in enumerate(lines) if at and "".join(row.cells).strip()]
    has_words = all(any(map(str.isalpha, lines[at].cells[0])) for at in filled)
    return filled[-1] + 1 if filled and has_words else 0


def _joined(lines: list[Row]) -> Row:
    cells = list(lines[0].cells)
    for _, more in lines[1:]:
        first, *rest = more or [""]
        cells[-1] += f"\n{first}"
        cells += rest
    return Row(lines[0].place, cells)
