"""This module cuts a text into overlapping windows, which together hold all of it."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from persuasion.execution.turns import pause

BOUNDARIES = (re.compile(r"[.!?؟…]['\"”’»)]*\s+|[。！？\n]\s*"), re.compile(r"\s+"))
SMALLEST_USUAL, LARGEST_USUAL = 200, 2000  # characters
WELL_BEYOND, NEVER_LONG = 1.5, 500  # times the usual size, and characters
MOST_DISCOUNT = 2  # with more, a model that is never very sure would find nothing in a long text
PARAGRAPH_BREAK = re.compile(r"\n\s*\n|(?<=[.!?؟…。！？'\"”’»)])[^\S\n]*\n")
LETTER = re.compile(r"[^\W\d_]")


def windows(text: str, size: int, fits: Callable[[str], bool]) -> Iterator[tuple[int, int]]:
    """Yield the offsets of windows that have at most `size` characters, and that `fits` takes.

    The next starts about halfway through each. They part at the ends of sentences where they can,
    and else between words.
    """
    start = reached = 0
    while True:
        pause()
        room = size
        while True:
            end = start + room
            end = len(text) if end >= len(text) else boundary(text, start + room // 2, end)
            if end - start < 2 or fits(text[start:end]):
                break
            room = (end - start) * 3 // 4
        if end > reached or not text:
            yield start, (reached := end)
        if end == len(text):
            return
        start = boundary(text, start + (end - start) // 4, start + (end - start + 1) // 2)


def paragraphs(text: str) -> list[tuple[int, int]]:
    """Return the offsets of paragraphs that have words. A line that ends a sentence ends one."""
    edges = [0, *(edge for gap in PARAGRAPH_BREAK.finditer(text) for edge in gap.span()), len(text)]
    places = [
        (end - len(part.lstrip()), start + len(part.rstrip()))
        for start, end in zip(edges[::2], edges[1::2], strict=True)
        if LETTER.search(part := text[start:end])
    ]
    return places or [(0, len(text))]


def longest_whole(size: int) -> float:
    """Return the most characters that a model reads at once, given the size of its windows.

    One that learnt from long documents reads as much as it can.
    """
    return max(WELL_BEYOND * size, NEVER_LONG) if size < LARGEST_USUAL else math.inf


def discounted(scores: np.ndarray, length: int, longest: float) -> np.ndarray:
    """Divide a window's odds by the texts that its own is worth, as each may pass by chance."""
    divisor = min(max(length / longest, 1), MOST_DISCOUNT)
    return scores / (scores + (1 - scores) * divisor) if divisor > 1 else scores


def usual_size(texts: Sequence[str]) -> int:
    """Return a window's size for a model of these texts, as it judges best what is as long."""
    longer = np.quantile([len(text) for text in texts], 0.95)
    return int(np.clip(longer, SMALLEST_USUAL, LARGEST_USUAL))


def boundary(text: str, after: int, until: int, patterns: Sequence[Any] = BOUNDARIES) -> int:
    """Return the last end of a sentence, or else of a word, in that stretch, or else its end."""
    for pattern in patterns:
        if ends := [match.end() for match in pattern.finditer(text, after, until)]:
            return ends[-1]
    return until
