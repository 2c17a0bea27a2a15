"""Overlapping parts of a text, which together hold all of it."""

import math
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from persuasion.execution.turns import pause

BOUNDARIES = (re.compile(r"[.!?؟…]['\"”’»)]*\s+|[。！？\n]\s*"), re.compile(r"\s+"))
SMALLEST_USUAL, LARGEST_USUAL = 200, 2000  # characters
WELL_BEYOND, NEVER_LONG = 1.5, 500  # times the usual size, and characters
MOST_DISCOUNT = 2  # with more, a model that is never very sure would find nothing in a long text
PARAGRAPH_BREAK = re.compile(r"\n\s*\n|(?<=[.!?؟…。！？'\"”’»)])[^\S\n]*\n")
LETTER = re.compile(r"[^\W\d_]")


def windows(text: str, size: int, fits: Callable[[str], bool]) -> Iterator[tuple[int, int]]:
    """Each has at most `size` characters, and `fits`. The next starts about halfway through it.

    They part at the ends of sentences where they can, and else between words.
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
    """Return the places of those that have words. A line that ends a sentence ends one too."""
    edges = [0, *(at for one in PARAGRAPH_BREAK.finditer(text) for at in one.span()), len(text)]
    found = [
        (end - len(part.lstrip()), start + len(part.rstrip()))
        for start, end in zip(edges[::2], edges[1::2], strict=True)
        if LETTER.search(part := text[start:end])
    ]
    return found or [(0, len(text))]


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
    """A model judges best what is about as long as its training texts."""
    longer = np.quantile([len(text) for text in texts], 0.95)
    return int(np.clip(longer, SMALLEST_USUAL, LARGEST_USUAL))


def boundary(text: str, after: int, until: int) -> int:
    """The last one in that stretch, or else its end."""
    for pattern in BOUNDARIES:
        if ends := [found.end() for found in pattern.finditer(text, after, until)]:
            return ends[-1]
    return until
