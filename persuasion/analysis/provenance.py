"""This module stamps a sample with the file that it was drawn from, and stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import count, islice
from zlib import crc32

from persuasion.data.examples import Example
from persuasion.reading.layouts.sheet import DRAWN_FROM, is_drawn_from
from persuasion.reading.rows import Cells

Row = tuple[Example, Cells]  # of a sheet
STAMP = re.compile(r"(\d+) texts, v1-([0-9a-f]{8})-([0-9a-f]{8}), draw (\d+)")
CODED_ID = re.compile("code-[0-9a-f]{12}")


@dataclass
class FileFingerprint:
    """A fingerprint holds checksums of a file's ids and texts, whatever their order."""

    size: int = 0
    ids: int = 0
    texts: int = 0

    def add(self, example: Example) -> None:
        self.size += 1
        self.ids = (self.ids + crc32(example.id.encode())) % 2**32
        self.texts = (self.texts + crc32(example.text.strip().encode())) % 2**32

    def is_like(self, other: "FileFingerprint") -> bool:
        """Return whether two files are the same but for mended typos, or but for rounded ids."""
        return self.size == other.size and (self.ids == other.ids or self.texts == other.texts)


def coded_id(text_id: str) -> str:
    """Return a code that stands in a sheet for an id which would tell the coder too much."""
    return f"code-{sha256(text_id.encode()).hexdigest()[:12]}"


def stamps(file: FileFingerprint, rows: Sequence[Row], number: int) -> list[str]:
    """Return the stamps for so many more rows of a sheet, with the first draws that it lacks."""
    used_draws = _draws(rows)
    free = islice((draw for draw in count(1) if draw not in used_draws), number)
    return [f"{file.size} texts, v1-{file.ids:08x}-{file.texts:08x}, draw {draw}" for draw in free]


def missing_draws(rows: Sequence[Row]) -> int:
    """Count the rows that are gone from among a sheet's others, as after saving with a filter."""
    return max(draws) - min(draws) + 1 - len(draws) if (draws := _draws(rows)) else 0


def fault_of(rows: Sequence[Row], file: FileFingerprint, may_be_a_part: bool = False) -> str | None:
    """Say why a sheet's rows are no sample of this file, if they themselves tell."""
    if not any(parsed := _parse_stamps(rows)):
        return None
    for (example, _), stamp in zip(rows, parsed, strict=True):
        if not stamp:
            return f"its row {example.id} has no `{DRAWN_FROM}`, as if it had been picked by hand"
        origin = FileFingerprint(int(stamp[1]), int(stamp[2], 16), int(stamp[3], 16))
        if may_be_a_part and file.size < origin.size:
            continue
        if origin.size != file.size:
            return f"it was drawn from {origin.size:,} texts, and the file has {file.size:,} now"
        if not file.is_like(origin):
            return "the file's texts and ids have changed since it was drawn"
    return None


def is_stamped(rows: Sequence[Row]) -> bool:
    return any(_parse_stamps(rows))


def _parse_stamps(rows: Sequence[Row]) -> list[re.Match[str] | None]:
    return [STAMP.fullmatch(str(_stamp_cell(cells)).strip()) for _, cells in rows]


def _draws(rows: Sequence[Row]) -> set[int]:
    return {int(stamp[4]) for stamp in _parse_stamps(rows) if stamp}


def _stamp_cell(cells: Cells) -> object:
    """Return a row's stamp. Label Studio keeps a task's fields under `data`."""
    stamp_cells = (cell for key, cell in cells.items() if is_drawn_from(key.removeprefix("data.")))
    return next(stamp_cells, None)
