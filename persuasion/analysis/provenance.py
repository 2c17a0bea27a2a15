"""A sample knows the file that it was drawn from, since it stands for no other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice
from zlib import crc32

from persuasion.data.examples import Example
from persuasion.reading.layouts.sheet import DRAWN_FROM, is_drawn_from
from persuasion.reading.rows import Cells

STAMP = re.compile(r"(\d+) texts, v1-([0-9a-f]{8})-([0-9a-f]{8}), draw (\d+)")


@dataclass
class Origin:
    """Checksums of a file's ids and texts, whatever their order."""

    size: int = 0
    ids: int = 0
    texts: int = 0

    def add(self, example: Example) -> None:
        self.size += 1
        self.ids = (self.ids + crc32(example.id.encode())) % 2**32
        self.texts = (self.texts + crc32(example.text.strip().encode())) % 2**32

    def is_like(self, other: "Origin") -> bool:
        """A typo may have been mended, or a spreadsheet may have rounded the ids, but not both."""
        return self.size == other.size and (self.ids == other.ids or self.texts == other.texts)


def stamps(file: Origin, there: Sequence[tuple[Example, Cells]], more: int) -> list[str]:
    """Return the cells for more rows of a sheet, which take the first draws that it lacks."""
    taken = _draws(there)
    free = islice((draw for draw in count(1) if draw not in taken), more)
    return [f"{file.size} texts, v1-{file.ids:08x}-{file.texts:08x}, draw {draw}" for draw in free]


def missing_draws(rows: Sequence[tuple[Example, Cells]]) -> int:
    """Count the rows that are gone from among its others, as when it was saved with a filter on."""
    return max(draws) - min(draws) + 1 - len(draws) if (draws := _draws(rows)) else 0


def fault_of(
    rows: Sequence[tuple[Example, Cells]], file: Origin, may_be_a_part: bool = False
) -> str | None:
    """Say why a sheet's rows are no sample of this file, if they themselves tell."""
    if not any(parsed := _parsed(rows)):
        return None
    for (example, _), stamp in zip(rows, parsed, strict=True):
        if not stamp:
            return f"its row {example.id} has no `{DRAWN_FROM}`, as if it had been picked by hand"
        then = Origin(int(stamp[1]), int(stamp[2], 16), int(stamp[3], 16))
        if may_be_a_part and file.size < then.size:
            continue
        if then.size != file.size:
            return f"it was drawn from {then.size:,} texts, and the file has {file.size:,} now"
        if not file.is_like(then):
            return "the file's texts and ids have changed since it was drawn"
    return None


def is_stamped(rows: Sequence[tuple[Example, Cells]]) -> bool:
    return any(_parsed(rows))


def _parsed(rows: Sequence[tuple[Example, Cells]]) -> list[re.Match[str] | None]:
    return [STAMP.fullmatch(str(_cell(cells)).strip()) for _, cells in rows]


def _draws(rows: Sequence[tuple[Example, Cells]]) -> set[int]:
    return {int(stamp[4]) for stamp in _parsed(rows) if stamp}


def _cell(cells: Cells) -> object:
    """Label Studio keeps a task's fields under `data`."""
    named = (cell for key, cell in cells.items() if is_drawn_from(key.removeprefix("data.")))
    return next(named, None)
