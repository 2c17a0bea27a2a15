"""A passage is a paragraph, or a run of sentences of a long one. No model has a say in it."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from persuasion.data.examples import Unread
from persuasion.data.windows import boundary
from persuasion.reading.data_file import DOCUMENT_MARKS, DataFile

LONGEST = 800  # characters
WIDEST_WRAPPED_LINE = 130


class Paragraph(NamedTuple):
    text: str
    page: int | None = None


class Unreadable(Exception):
    """Ends a sentence that begins "this is a document that"."""


def check_marks(marks: int, what: str) -> None:
    if marks > DOCUMENT_MARKS:
        raise Unreadable(f"has over {DOCUMENT_MARKS:,} {what}. Split it")


def cut(paragraphs: Iterable[Paragraph]) -> Iterator[Paragraph]:
    """What has no letter, such as a page's number, is no passage."""
    for text, page in paragraphs:
        start = 0
        if isinstance(text, Unread):
            yield Paragraph(text, page)
        while (left := len(text) - start) > 0:
            even = left // -(-left // LONGEST)
            until = start + min(LONGEST, even * 5 // 4)
            end = len(text) if left <= LONGEST else boundary(text, start + even // 2, until)
            if any(map(str.isalpha, passage := text[start:end].strip())):
                yield Paragraph(passage, page)
            start = end


def of_plain_text(source: DataFile) -> list[str]:
    """Each line, unless the lines were wrapped. Then an empty one ends a paragraph."""
    if source.binary_format:
        raise Unreadable(f"is {source.binary_format} inside. Give it alone, without `read_as`")
    with source.open() as stream:
        check_marks((text := stream.read()).count("\n"), "lines")
    lines = text.split("\n")
    if not are_wrapped(lines):
        return lines
    return [" ".join(one.split()) for one in re.split(r"\n\s*\n", "\n".join(lines))]


def are_wrapped(lines: list[str], least: int = 1) -> bool:
    """Whether many lines stop in mid-sentence just where the next word had no room."""
    widths = sorted(len(line.rstrip()) for line in lines if line.strip())
    if not widths or not 40 <= (width := widths[len(widths) * 9 // 10]) <= WIDEST_WRAPPED_LINE:
        return False
    broken = sum(
        width <= len(line.rstrip()) + 1 + len(below.split()[0]) and line.rstrip()[-1] not in '.!?"”'
        for line, below in pairwise(lines)
        if line.strip() and below.strip()
    )
    return broken >= max(least, 0.35 * len(widths))
