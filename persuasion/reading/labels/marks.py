"""Spans as files give them, and holding their offsets against the text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from persuasion.data.examples import Span, Spans
from persuasion.reading.source import BadCell, Evened, evened

START = re.compile(r"((char|span) ?)?(start|begin)( ?(offset|char|idx|index|pos))?")
END = re.compile(r"((char|span) ?)?end( ?(offset|char|idx|index|pos))?")
TOKEN_TAG = re.compile(r"O|([BIESLU])-(.+)")
# How many units other programs count for a character.
OTHER_COUNTS: dict[str, Callable[[str], int]] = {
    "an emoji as two": lambda one: 1 + (ord(one) > 0xFFFF),
    "a line break as one": lambda one: one != "\r",
    "a line break as two": lambda one: 1 + (one == "\n"),
    "bytes": lambda one: len(one.encode()),
}
WITHOUT_A_QUOTE = tuple(OTHER_COUNTS)[:2]  # whole words are weak evidence, enough for the common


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


def tagged(words: Sequence[str], tags: Sequence[Any]) -> list[list[Any]] | None:
    """BIO tags as [start, end, label] in the words joined by spaces. None if they are no tags."""
    found = [TOKEN_TAG.fullmatch(str(tag)) for tag in tags]
    if not all(found):
        return None
    if len(words) != len(tags):
        raise BadCell(f"{len(tags)} tags for {len(words)} tokens. Give each token one.")
    spans: list[list[Any]] = []
    start = 0
    for word, tag in zip(words, found, strict=True):
        if tag and tag[2]:
            if tag[1] in "IEL" and spans and spans[-1][1:] == [start - 1, tag[2]]:
                spans[-1][1] = start + len(word)
            else:
                spans.append([start, start + len(word), tag[2]])
        start += len(word) + 1
    return spans


def placed(marks: Iterable[Mark], text: str | None, note: Callable[[str], None]) -> Spans:
    """In characters of the text. Without one, offsets are taken as they are."""
    return tuple(sorted({_placed(mark, text, note) for mark in marks}))


def _placed(mark: Mark, text: str | None, note: Callable[[str], None]) -> Span:
    if not all(re.fullmatch(r"\d{1,9}(\.0)?", str(one)) for one in mark[:2]):
        raise BadCell(f"a span of {mark.label!r} has no whole numbers as its start and end.")
    start, end = int(float(mark.start)), int(float(mark.end))
    if text is not None:
        start, end = _in_characters(start, end, mark.words, text, note)
    if not start < end <= (end if text is None else len(text)):
        within = "" if text is None else f" in a text of {len(text):,} characters"
        raise BadCell(
            f"the span from {start} to {end} is impossible{within}. Count characters from 0, "
            "and end after the last one."
        )
    return Span(start, end, mark.label)


def _in_characters(
    start: int, end: int, quoted: Any, text: str, note: Callable[[str], None]
) -> tuple[int, int]:
    """Offsets count the characters that the file has, unless only another count makes sense."""
    words = evened(quoted) if isinstance(quoted, str) and quoted else None
    written = text.written if isinstance(text, Evened) else text

    def in_text(at: int) -> int:
        return at - written.count("\r\n", 0, at) if written is not text else at

    def fits(first: int, last: int) -> bool:
        if words:
            return evened(text[first:last]) == words
        parts_a_word = (
            at and text[at - 1 : at + 1].isalnum() for at in (first, last) if at < len(text)
        )
        return (
            last <= len(text)
            and text[first:last] == text[first:last].strip()
            and not any(parts_a_word)
        )

    if fits(*(usual := (in_text(start), in_text(end)))):
        return usual
    for how, units in OTHER_COUNTS.items():
        if words or how in WITHOUT_A_QUOTE:
            counted = list(accumulate(map(units, text), initial=0))
            first, last = bisect_right(counted, start) - 1, bisect_left(counted, end)
            if {start, end} <= {*counted} and fits(first, last):
                note(f"some offsets count {how}, and are turned into characters.")
                return first, last
    if words:
        note("some spans' offsets disagree with the words that they quote. The offsets count.")
    return usual
