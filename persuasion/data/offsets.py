"""Where the characters of a styled text stand in the original."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from persuasion.data import styles
from persuasion.data.examples import Span, Spans
from persuasion.data.styles import Style

Offsets = NDArray[np.int64]  # [n, 2]: starts and ends

DROPPED = {
    styles.spaces: re.compile(r"\s+"),
    styles.cleaned: styles.BREAKS_AND_SPACES,
    styles.all_lower: styles.BREAKS_AND_SPACES,
}


class Alignment:
    """Exact for our styles. For any other, the two texts are compared."""

    def __init__(self, style: Style, text: str) -> None:
        styled, function = style(text), getattr(style, "func", style)
        if styled == text:
            sources = [(at, at + 1) for at in range(len(text))]
        elif function in DROPPED:
            written = getattr(style, "keywords", {}).get("written_breaks", True)
            gaps = DROPPED[function if written else styles.spaces]
            sources = list(_evened(text, gaps, function is styles.all_lower))
        else:
            sources = list(_compared(text, styled))
        self.sources = np.array(sources, np.int64).reshape(-1, 2)  # of each styled character

    def original(self, offsets: Offsets) -> Offsets:
        """None may be empty."""
        return np.stack([self.sources[offsets[:, 0], 0], self.sources[offsets[:, 1] - 1, 1]], 1)

    def styled(self, spans: Spans) -> Spans:
        """A span of which the style leaves nothing is gone."""
        starts = np.searchsorted(self.sources[:, 1], [one.start for one in spans], "right")
        ends = np.searchsorted(self.sources[:, 0], [one.end for one in spans], "left")
        moved = zip(starts.tolist(), ends.tolist(), spans, strict=True)
        return tuple(Span(start, end, one.label) for start, end, one in moved if start < end)


def _evened(text: str, gaps: re.Pattern[str], lower: bool) -> Iterator[tuple[int, int]]:
    between = [(0, 0), *(gap.span() for gap in gaps.finditer(text)), (len(text), len(text))]
    for gap, (following, _) in pairwise(between):
        if 0 < gap[0] < gap[1] < len(text):
            yield gap
        for at in range(gap[1], following):
            # İ becomes two characters.
            yield from [(at, at + 1)] * (len(text[at].lower()) if lower else 1)


def _compared(text: str, styled: str) -> Iterator[tuple[int, int]]:
    """Word by word, and within what differs, letter by letter."""
    pieces = [re.findall(r"\s+|\S+", one) for one in (text, styled)]
    at = [np.cumsum([0, *map(len, one)]).tolist() for one in pieces]
    for ends in _between_anchors(*([piece.casefold() for piece in one] for one in pieces)):
        start, old = at[0][ends[0]], text[at[0][ends[0]] : at[0][ends[1]]]
        new = styled[at[1][ends[2]] : at[1][ends[3]]]
        letters = ([one.casefold() for one in part] for part in (old, new))
        for _, first, last, new_first, new_last in _changes(*letters):
            if last - first == new_last - new_first:
                yield from ((start + one, start + one + 1) for one in range(first, last))
            else:  # what the style adds stands for the character before it
                end = min(len(text), max(1, start + last))
                yield from [(max(0, min(start + first, end - 1)), end)] * (new_last - new_first)


def _between_anchors(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """Words that both texts have once are matched first, so a repeated phrase cannot mislead."""
    counts = Counter(old), Counter(new)
    once = {word: at for at, word in enumerate(new) if counts[0][word] == counts[1][word] == 1}
    cuts = [(0, 0)]
    for at, word in enumerate(old):
        if once.get(word, -1) >= cuts[-1][1]:
            cuts += [(at, once[word]), (at + 1, once[word] + 1)]
    for (a, b), (end_a, end_b) in pairwise([*cuts, (len(old), len(new))]):
        for _, first, last, new_first, new_last in _changes(old[a:end_a], new[b:end_b]):
            yield a + first, a + last, b + new_first, b + new_last


def _changes(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    if old == new:
        return [("equal", 0, len(old), 0, len(new))]
    return list(difflib.SequenceMatcher(None, old, new, autojunk=len(new) > 2000).get_opcodes())
