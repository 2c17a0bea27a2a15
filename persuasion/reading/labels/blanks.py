"""This module tells what an empty cell means in a table that has a column for each label."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from persuasion.reading.data_file import BadCell
from persuasion.reading.labels.numbers import amount
from persuasion.reading.names import NO_LABEL, fold

UNJUDGED = "unjudged"


class Blanks:
    """Among marks alone, a blank means absent. Among zeros, it may be a question left open."""

    def __init__(
        self, sample: Sequence[Mapping[str, Any]], flags: Sequence[str], meaning: str | None
    ) -> None:
        self.are_unjudged = meaning == UNJUDGED
        filled = {
            key: {amount(cell) for record in sample if not is_blank(cell := record.get(key))}
            for key in (() if meaning else flags)
        }
        has_zeros = any(0 in numbers for numbers in filled.values())
        self._unclear = {
            key for key in filled if has_zeros and (0 in filled[key] or not filled[key])
        }

    def check(self, cells: Iterable[tuple[str, Any]]) -> None:
        """Ask what is meant, unless that is said or plain."""
        for key, cell in cells if self._unclear else ():
            if key in self._unclear and is_blank(cell):
                raise BadCell(
                    f"{key!r} is blank, where other cells say 0. If nobody judged it, set "
                    f"`blanks` to {UNJUDGED}. If the label is not there, set `blanks` to absent."
                )


def is_blank(cell: Any) -> bool:
    """Return whether the cell is empty, also as R's NA or pandas' NaN."""
    if isinstance(cell, str):
        return len(cell) < 20 and fold(cell) in NO_LABEL - {"none", "set()"}
    return cell is None or cell != cell
