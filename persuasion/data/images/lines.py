"""This module puts the lines of text in a picture into the order in which they are read."""

import re
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

RIGHT_TO_LEFT = re.compile(r"[\u0590-\u06ff]")
ADDRESS = re.compile(r"@\w+|(https?://|www\.)\S+|\S+\.(com|org|net)\S*", re.IGNORECASE)
SMALL_PRINT = 2 / 3  # of the tallest line

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the picture


class TextLine(NamedTuple):
    """A line of text has a box in its picture, and so has each of its words."""

    text: str
    box: Box
    words: Sequence[tuple[str, Box]]

    def moved(self, to: Callable[[Box], Box]) -> "TextLine":
        return TextLine(self.text, to(self.box), [(word, to(box)) for word, box in self.words])


def around(boxes: Sequence[Box]) -> Box:
    """Return the smallest box that holds all of these."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def without_watermarks(lines: Sequence[TextLine]) -> list[TextLine]:
    """Drop each line in small print that is only a web address or a handle."""
    heights = [line.box[3] - line.box[1] for line in lines]
    return [
        line
        for line, height in zip(lines, heights, strict=True)
        if height >= SMALL_PRINT * max(heights) or not ADDRESS.fullmatch(line.text.strip())
    ]


def in_reading_order(lines: Sequence[TextLine]) -> list[TextLine]:
    """Order lines by bands from the top, then by columns, so speech bubbles are not mixed."""
    if len(lines) < 2:
        return list(lines)
    height = median(line.box[3] - line.box[1] for line in lines)
    leftward = 2 * sum(bool(RIGHT_TO_LEFT.search(line.text)) for line in lines) > len(lines)
    for axis, gap in ((1, height), (0, 0), (1, -height / 3)):
        if len(parts := _parted(lines, axis, gap)) > 1 and (axis or _side_by_side(*parts[:2])):
            ordered = reversed(parts) if leftward and axis == 0 else parts
            return [line for part in ordered for line in in_reading_order(part)]
    across = -1 if leftward else 1
    return sorted(lines, key=lambda line: line.box[1] / height + across * line.box[0])


def _side_by_side(first: Sequence[TextLine], second: Sequence[TextLine]) -> bool:
    """Return whether two columns share a height. The bubbles of a chat take turns instead."""
    return any(a.box[1] < b.box[3] and b.box[1] < a.box[3] for a in first for b in second)


def _parted(lines: Sequence[TextLine], axis: int, gap: float) -> list[list[TextLine]]:
    parts: list[list[TextLine]] = []
    end = -np.inf
    for line in sorted(lines, key=lambda line: line.box[axis]):
        if line.box[axis] - end > gap:
            parts.append([])
        parts[-1].append(line)
        end = max(end, line.box[axis + 2])
    return parts
