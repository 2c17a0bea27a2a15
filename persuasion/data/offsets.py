"""This module finds where the characters of a styled text stand in the original."""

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
    """An alignment moves offsets between a text and its styled form.

    It is exact for our styles. For any other, the two texts are compared.
    """

    def __init__(self, style: Style, text: str) -> None:
        styled, function = style(text), getattr(style, "func", style)
        if styled == text:
            sources = [(at, at + 1) for at in range(len(text))]
        elif function in DROPPED:
            written_breaks = getattr(style, "keywords", {}).get("written_breaks", True)
            gaps = DROPPED[function if written_breaks else styles.spaces]
            sources = list(_evened(text, gaps, function is styles.all_lower))
        else:
            sources = list(_compared(text, styled))
        self.sources = np.array(sources, np.int64).reshape(-1, 2)  # of each styled character

    def original(self, offsets: Offsets) -> Offsets:
        """Move offsets from the styled text to the original. No stretch may be empty."""
        return np.stack([self.sources[offsets[:, 0], 0], self.sources[offsets[:, 1] - 1, 1]], 1)

    def styled(self, spans: Spans) -> Spans:
        """Move spans to the styled text, dropping any of which the style leaves nothing."""
        starts = np.searchsorted(self.sources[:, 1], [span.start for span in spans], "right")
        ends = np.searchsorted(self.sources[:, 0], [span.end for span in spans], "left")
        moved = zip(starts.tolist(), ends.tolist(), spans, strict=True)
        return tuple(Span(start, end, span.label) for start, end, span in moved if start < end)


def _evened(text: str, gaps: re.Pattern[str], lower: bool) -> Iterator[tuple[int, int]]:
    between = [(0, 0), *(gap.span() for gap in gaps.finditer(text)), (len(text), len(text))]
    for gap, (following, _) in pairwise(between):
        if 0 < gap[0] < gap[1] < len(text):
            yield gap
        for at in range(gap[1], following):
            # İ becomes two characters.
            yield from [(at, at + 1)] * (len(text[at].lower()) if lower else 1)


def _compared(text: str, styled: str) -> Iterator[tuple[int, int]]:
    """Yield each styled character's source, matching words, and letters where those differ."""
    pieces = [re.findall(r"\s+|\S+", version) for version in (text, styled)]
    edges = [np.cumsum([0, *map(len, version)]).tolist() for version in pieces]
    for ends in _between_anchors(*([piece.casefold() for piece in version] for version in pieces)):
        start, old = edges[0][ends[0]], text[edges[0][ends[0]] : edges[0][ends[1]]]
        new = styled[edges[1][ends[2]] : edges[1][ends[3]]]
        letters = ([letter.casefold() for letter in part] for part in (old, new))
        for _, old_start, old_end, new_start, new_end in _changes(*letters):
            if old_end - old_start == new_end - new_start:
                yield from ((start + at, start + at + 1) for at in range(old_start, old_end))
            else:  # what the style adds stands for the character before it
                end = min(len(text), max(1, start + old_end))
                yield from [(max(0, min(start + old_start, end - 1)), end)] * (new_end - new_start)


def _between_anchors(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """Yield matching stretches of the two lists of words, as starts and ends in each.

    Words that both texts have once are matched first, so a repeated phrase cannot mislead.
    """
    counts = Counter(old), Counter(new)
    once = {word: at for at, word in enumerate(new) if counts[0][word] == counts[1][word] == 1}
    cuts = [(0, 0)]
    for at, word in enumerate(old):
        if once.get(word, -1) >= cuts[-1][1]:
            cuts += [(at, once[word]), (at + 1, once[word] + 1)]
    for (a, b), (end_a, end_b) in pairwise([*cuts, (len(old), len(new))]):
        for _, old_start, old_end, new_start, new_end in _changes(old[a:end_a], new[b:end_b]):
            yield a + old_start, a + old_end, b + new_start, b + new_end


def _changes(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    if old == new:
        return [("equal", 0, len(old), 0, len(new))]
    return list(difflib.SequenceMatcher(None, old, new, autojunk=len(new) > 2000).get_opcodes())
