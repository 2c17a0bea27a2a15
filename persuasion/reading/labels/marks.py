"""This module holds spans as files give them, before the unit of their offsets is known."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

START = re.compile(r"((char|span) ?)?(start|begin)( ?(offset|char|idx|index|pos))?")
END = re.compile(r"((char|span) ?)?end( ?(offset|char|idx|index|pos))?")


class Mark(NamedTuple):
    """A mark is a span with its offsets as they were written."""

    start: Any
    end: Any
    label: str
    words: Any = None  # what the file says stands there


class WithSpans(dict[str, float]):
    """These are votes for labels, of which some came with offsets."""

    def __init__(self, votes: Mapping[str, float], marks: Iterable[Mark]) -> None:
        super().__init__(votes)
        self.marks = list(marks)


def spans_of(votes: Mapping[str, float] | None) -> Sequence[Mark]:
    return votes.marks if type(votes) is WithSpans else ()


def marked_by(fields: Mapping[str, Any], votes: Mapping[str, float]) -> WithSpans:
    """Return the votes with the span in an object's `fields`, which go by their folded names."""
    pair = fields.get("offsets") or fields.get("offset") or fields.get("span")
    if not (isinstance(pair, list) and len(pair) == 2):
        pair = [
            next((value for key, value in fields.items() if pattern.fullmatch(key)), None)
            for pattern in (START, END)
        ]
    words = fields.get("text fragment") or fields.get("text")
    return WithSpans(votes, (Mark(pair[0], pair[1], label, words) for label in votes))
