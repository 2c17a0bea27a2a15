"""This module finds where a text's spans lie in its picture."""

import base64
import difflib
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from persuasion.data.examples import Span
from persuasion.data.images.lines import Box, around
from persuasion.data.images.picture import Picture

WORD = re.compile(r"(?:\\n)*([\u3040-\u9fff]|[^\W\u3040-\u9fff]+)")
SHOWN_SIDE = 640


class Boxed(NamedTuple):
    """A box marks where some words of a label stand in a picture."""

    left: float  # as shares of the upright picture
    top: float
    right: float
    bottom: float
    label: str


def boxes_of(text: str, spans: Sequence[Span], ocr_words: Sequence[tuple[str, Box]]) -> list[Boxed]:
    """Return the spans' boxes. The text may be a transcript, so it is matched with OCR's words."""
    matches = list(WORD.finditer(text))
    pictured = [(part.casefold(), box) for word, box in ocr_words for part in WORD.findall(word)]
    in_text, in_picture = [word[1].casefold() for word in matches], [word for word, _ in pictured]
    # A word that is there once is found in any order; the others by their neighbours.
    places = {
        at: in_picture.index(word) for at, word in enumerate(in_text) if in_picture.count(word) == 1
    }
    matcher = difflib.SequenceMatcher(None, in_text, in_picture, autojunk=False)
    for a, b, size in matcher.get_matching_blocks():
        places |= {a + step: b + step for step in range(size)}

    boxes: list[Boxed] = []
    for span in spans:
        inside = (at for at in sorted(places) if _overlap(span[:2], matches[at].span(1)))
        previous = None
        for at in (places[word] for word in inside):
            box = Boxed(*pictured[at][1], span.label)
            if previous is not None and at - previous in (0, 1) and _on_one_line(boxes[-1], box):
                box = Boxed(*around([boxes.pop()[:4], box[:4]]), span.label)
            boxes.append(box)
            previous = at
    return boxes


def as_data_url(picture: Picture) -> str:
    picture.open(SHOWN_SIDE).save(small := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(small.getvalue()).decode()}"


def _overlap(first: Sequence[int], second: Sequence[int]) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _on_one_line(first: Boxed, second: Boxed) -> bool:
    return first.top < (second.top + second.bottom) / 2 < first.bottom
