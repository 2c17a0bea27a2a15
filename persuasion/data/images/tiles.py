"""This module reads a long screenshot or a wide strip in tiles, as the detector would shrink it."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from PIL import Image

from persuasion.data.images.lines import RIGHT_TO_LEFT, Box, TextLine, around

LONGEST_SIDE = 2000  # the detector's
LONG_SHAPE = 2.5
SHORT_SIDE, LEAST_TILE = 1400, 1000  # in pixels: the most across a tile, and the least along it
GUTTER = 9  # pixels over which a cut should be empty


def is_long(size: tuple[int, int]) -> bool:
    return max(size) > max(LONG_SHAPE * min(size), LEAST_TILE * 1.5)


def read_whole(
    image: Image.Image, recognise: Callable[[Image.Image], list[TextLine]]
) -> list[TextLine]:
    """Return all the picture's lines, with their boxes as shares of the whole."""
    image, is_wide = image.copy(), image.width > image.height
    if not is_long(image.size):
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        return recognise(image)
    image.thumbnail((image.width, SHORT_SIDE) if is_wide else (SHORT_SIDE, image.height))
    length, lines = max(image.size), list[TextLine]()
    for start, end in pairwise(_cuts(image, is_wide)):
        tile = image.crop(
            (start, 0, end, image.height) if is_wide else (0, start, image.width, end)
        )
        place = _placing(cut := start / length, end / length, is_wide)
        in_tile = [line.moved(place) for line in recognise(tile)]
        lines = _continued(lines, in_tile, cut, image.size) if is_wide else lines + in_tile
    return lines


def _cuts(image: Image.Image, is_wide: bool) -> Iterator[int]:
    """Yield cuts where the picture is emptiest, so that they run between lines or words."""
    grey = np.asarray(image.convert("L"), np.int16)
    grey = grey.T if is_wide else grey
    edges = np.abs(np.diff(grey, axis=1)).sum(axis=1)
    busy = sum(np.convolve(edges, np.ones(n * GUTTER) / n**3, "same") for n in (1, 3, 6))
    size, at = min(LONGEST_SIDE, max(LEAST_TILE, 2 * min(image.size))), 0
    yield 0
    while len(grey) - at > size:
        latest = min(at + size, len(grey) - size // 4)
        yield (at := latest - 1 - int(np.argmin(busy[at + size // 2 : latest][::-1])))  # type: ignore[index]
    yield len(grey)


def _placing(start: float, end: float, is_wide: bool) -> Callable[[Box], Box]:
    def placed(box: Box) -> Box:
        near, far = (round(start + share * (end - start), 6) for share in box[not is_wide :: 2])
        return (near, box[1], far, box[3]) if is_wide else (box[0], near, box[2], far)

    return placed


def _continued(
    before: list[TextLine], after: list[TextLine], cut: float, size: tuple[int, int]
) -> list[TextLine]:
    """Return the lines of both sides, of which any that runs over the cut becomes one again."""
    lines = list(before)
    for line in sorted(after, key=lambda line: line.box[0]):
        left, top, _, bottom = line.box
        reach = 1.5 * (bottom - top) * size[1] / size[0]
        beside = (
            at
            for at, earlier in enumerate(lines[: len(before)])
            if earlier.box[1] < (top + bottom) / 2 < earlier.box[3]
            and earlier.box[2] <= cut + reach / 10
            and left - earlier.box[2] < reach
        )
        if (at := next(beside, None)) is None:
            lines.append(line)
            continue
        first, second = (line, lines[at]) if RIGHT_TO_LEFT.search(line.text) else (lines[at], line)
        box = around([first.box, second.box])
        lines[at] = TextLine(f"{first.text} {second.text}", box, [*first.words, *second.words])
    return lines
