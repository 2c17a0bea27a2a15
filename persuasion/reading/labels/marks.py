"""Spans as files give them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

START = re.compile(r"((char|span) ?)?(start|begin)( ?(offset|char|idx|index|pos))?")
END = re.compile(r"((char|span) ?)?end( ?(offset|char|idx|index|pos))?")


class Mark(NamedTuple):
    start: Any
    end: Any
    label: str
    words: Any = None  # what the file says stands there


class WithSpans(dict[str, float]):
    """Votes for labels, of which some came with offsets."""

    def __init__(self, votes: Mapping[str, float], marks: Iterable[Mark]) -> None:
        super().__init__(votes)
        self.marks = list(marks)


def spans_of(votes: Mapping[str, float] | None) -> Sequence[Mark]:
    return votes.marks if type(votes) is WithSpans else ()


def marked_by(fields: Mapping[str, Any], votes: Mapping[str, float]) -> WithSpans:
    """`fields` are those of an object, by their folded names."""
    pair = fields.get("offsets") or fields.get("offset") or fields.get("span")
    if not (isinstance(pair, list) and len(pair) == 2):
        pair = [
            next((v for k, v in fields.items() if one.fullmatch(k)), None) for one in (START, END)
        ]
    words = fields.get("text fragment") or fields.get("text")
    return WithSpans(votes, (Mark(pair[0], pair[1], label, words) for label in votes))
