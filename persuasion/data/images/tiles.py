"""Reading a long screenshot or a wide strip in pieces, as the detector would shrink it."""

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


def read_whole(image: Image.Image, read: Callable[[Image.Image], list[TextLine]]) -> list[TextLine]:
    """All its lines, with their boxes as shares of the whole."""
    image, is_wide = image.copy(), image.width > image.height
    if not is_long(image.size):
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        return read(image)
    image.thumbnail((image.width, SHORT_SIDE) if is_wide else (SHORT_SIDE, image.height))
    length, found = max(image.size), list[TextLine]()
    for start, end in pairwise(_cuts(image, is_wide)):
        tile = image.crop(
            (start, 0, end, image.height) if is_wide else (0, start, image.width, end)
        )
        own = [one.moved(_placing(start / length, end / length, is_wide)) for one in read(tile)]
        found = _continued(found, own, start / length, image.size) if is_wide else found + own
    return found


def _cuts(image: Image.Image, is_wide: bool) -> Iterator[int]:
    """Where the picture is emptiest, so that they run between lines or words."""
    grey = np.asarray(image.convert("L"), np.int16)
    grey = grey.T if is_wide else grey
    edges = np.abs(np.diff(grey, axis=1)).sum(axis=1)
    busy = sum(np.convolve(edges, np.ones(n * GUTTER) / n**3, "same") for n in (1, 3, 6))
    size, at = min(LONGEST_SIDE, max(LEAST_TILE, 2 * min(image.size))), 0
    yield 0
    while len(grey) - at > size:
        last = min(at + size, len(grey) - size // 4)
        yield (at := last - 1 - int(np.argmin(busy[at + size // 2 : last][::-1])))  # type: ignore[index]
    yield len(grey)


def _placing(start: float, end: float, is_wide: bool) -> Callable[[Box], Box]:
    def placed(box: Box) -> Box:
        along = [round(start + share * (end - start), 6) for share in box[not is_wide :: 2]]
        return (
            (along[0], box[1], along[1], box[3])
            if is_wide
            else (box[0], along[0], box[2], along[1])
        )

    return placed


def _continued(
    before: list[TextLine], after: list[TextLine], cut: float, size: tuple[int, int]
) -> list[TextLine]:
    """A line that runs over the cut becomes one again."""
    found = list(before)
    for line in sorted(after, key=lambda one: one.box[0]):
        left, top, _, bottom = line.box
        reach = 1.5 * (bottom - top) * size[1] / size[0]
        beside = (
            at
            for at, one in enumerate(found[: len(before)])
            if one.box[1] < (top + bottom) / 2 < one.box[3]
            and one.box[2] <= cut + reach / 10
            and left - one.box[2] < reach
        )
        if (at := next(beside, None)) is None:
            found.append(line)
            continue
        first, second = (line, found[at]) if RIGHT_TO_LEFT.search(line.text) else (found[at], line)
        box = around([first.box, second.box])
        found[at] = TextLine(f"{first.text} {second.text}", box, [*first.words, *second.words])
    return found
