"""This module cuts passages: a paragraph, or a run of sentences of a long one, with no model."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import regex

from persuasion.data.windows import boundary
from persuasion.reading.data_file import DOCUMENT_MARKS, DataFile
from persuasion.reading.structures import unread_structure

EXTRA = "documents"
LONGEST = 800  # characters
WIDEST_WRAPPED_LINE = 130
# The stop after an initial or a short title, as in "John F." and "Sen.", ends nothing.
SHORT_FORM = r"(?:\b\p{L}|\b(?:Mrs?|Ms|Dr|Prof|St|Gen|Gov|Sen|Rep|Rev|Col|Lt|Sr|Jr|No|vs))\."
STOP = rf"[.!?؟…](?<!{SHORT_FORM})['\"”’»)]*"
BOUNDARIES = (
    regex.compile(rf"{STOP}\s+|[。！？\n]\s*"),
    regex.compile(rf"(?<!{SHORT_FORM}\s*)\s+"),
)
SENTENCE_END = regex.compile(rf"(?:{STOP}|[。！？][”」]?)$")
DROP_CAP = regex.compile(r"\p{P}?\p{Lu}")


class Paragraph(NamedTuple):
    """A paragraph has its text, and what else is known of it."""

    text: str
    page: int | None = None
    skipped: str | None = None  # why it has no text, if it only keeps a place
    facts: Mapping[str, str | None] = {}  # further columns, such as a web page's date


class Unreadable(Exception):
    """A document cannot be read. The message ends the sentence "this is a document that"."""


def check_marks(marks: int, kind: str) -> None:
    """Refuse a document with too many tags, lines or signs, which each take memory."""
    if marks > DOCUMENT_MARKS:
        raise Unreadable(f"has over {DOCUMENT_MARKS:,} {kind}. Split it")


def refuse_structures(lines: list[str]) -> None:
    """Refuse a chat log, a download of several articles, and the like."""
    if structure := unread_structure(lines):
        raise Unreadable(structure)


def cut(paragraphs: Iterable[Paragraph]) -> Iterator[Paragraph]:
    """Yield the passages. What has no letter, such as a page's number, is none."""
    for paragraph in paragraphs:
        text, start = paragraph.text, 0
        if paragraph.skipped:
            yield paragraph
        while (remaining := len(text) - start) > 0:
            even_length = remaining // -(-remaining // LONGEST)
            until = start + min(LONGEST, even_length * 5 // 4)
            earliest = start + even_length // 2
            is_last = remaining <= LONGEST
            end = len(text) if is_last else boundary(text, earliest, until, BOUNDARIES)
            if any(map(str.isalpha, passage := text[start:end].strip())):
                yield paragraph._replace(text=passage)
            start = end


def with_drop_caps(paragraphs: Iterable[Paragraph]) -> list[Paragraph]:
    """Put each large first letter, which is set as a paragraph of its own, back on its word."""
    joined: list[Paragraph] = []
    for paragraph in paragraphs:
        goes_on = paragraph.text.lstrip()[:1].islower()
        if joined and goes_on and DROP_CAP.fullmatch(joined[-1].text):
            paragraph = paragraph._replace(text=joined.pop().text + paragraph.text)
        joined.append(paragraph)
    return joined


def of_plain_text(source: DataFile) -> list[Paragraph]:
    """Return each line, or where the lines were wrapped, each run up to an empty one."""
    if source.binary_format:
        raise Unreadable(f"is {source.binary_format} inside. Give it alone, without `read_as`")
    with source.open() as stream:
        check_marks((text := stream.read()).count("\n"), "lines")
    lines = text.split("\n")
    refuse_structures(lines)
    if not are_wrapped(lines):
        return list(map(Paragraph, lines))
    return [Paragraph(" ".join(paragraph.split())) for paragraph in re.split(r"\n\s*\n", text)]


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
