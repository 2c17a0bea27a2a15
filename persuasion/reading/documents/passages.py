"""This module cuts passages: a paragraph, or a run of sentences of a long one, with no model."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from persuasion.data.windows import boundary
from persuasion.reading.data_file import DOCUMENT_MARKS, DataFile

LONGEST = 800  # characters
WIDEST_WRAPPED_LINE = 130


class Paragraph(NamedTuple):
    """A paragraph has its text and, in a PDF, its page."""

    text: str
    page: int | None = None
    skipped: str | None = None  # why it has no text, if it only keeps a place


class Unreadable(Exception):
    """A document cannot be read. The message ends the sentence "this is a document that"."""


def check_marks(marks: int, kind: str) -> None:
    """Refuse a document with too many tags, lines or signs, which each take memory."""
    if marks > DOCUMENT_MARKS:
        raise Unreadable(f"has over {DOCUMENT_MARKS:,} {kind}. Split it")


def cut(paragraphs: Iterable[Paragraph]) -> Iterator[Paragraph]:
    """Yield the passages. What has no letter, such as a page's number, is none."""
    for text, page, skipped in paragraphs:
        start = 0
        if skipped:
            yield Paragraph(text, page, skipped)
        while (remaining := len(text) - start) > 0:
            even_length = remaining // -(-remaining // LONGEST)
            until = start + min(LONGEST, even_length * 5 // 4)
            earliest = start + even_length // 2
            end = len(text) if remaining <= LONGEST else boundary(text, earliest, until)
            if any(map(str.isalpha, passage := text[start:end].strip())):
                yield Paragraph(passage, page)
            start = end


def of_plain_text(source: DataFile) -> list[str]:
    """Return each line, or where the lines were wrapped, each run up to an empty one."""
    if source.binary_format:
        raise Unreadable(f"is {source.binary_format} inside. Give it alone, without `read_as`")
    with source.open() as stream:
        check_marks((text := stream.read()).count("\n"), "lines")
    lines = text.split("\n")
    if not are_wrapped(lines):
        return lines
    return [" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", "\n".join(lines))]


def are_wrapped(lines: list[str], least: int = 1) -> bool:
    """Return whether many lines stop in mid-sentence just where the next word had no room."""
    widths = sorted(len(line.rstrip()) for line in lines if line.strip())
    if not widths or not 40 <= (width := widths[len(widths) * 9 // 10]) <= WIDEST_WRAPPED_LINE:
        return False
    broken = sum(
        width <= len(line.rstrip()) + 1 + len(below.split()[0]) and line.rstrip()[-1] not in '.!?"”'
        for line, below in pairwise(lines)
        if line.strip() and below.strip()
    )
    return broken >= max(least, 0.35 * len(widths))
