"""Where a text's spans lie in its picture."""

import base64
import difflib
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from persuasion.data.examples import Span
from persuasion.data.images.lines import Box
from persuasion.data.images.picture import Picture

WORD = re.compile(r"(?:\\n)*([\u3040-\u9fff]|[^\W\u3040-\u9fff]+)")
SHOWN_SIDE = 640


class Boxed(NamedTuple):
    left: float  # as shares of the upright picture
    top: float
    right: float
    bottom: float
    label: str


def boxes_of(text: str, spans: Sequence[Span], read: Sequence[tuple[str, Box]]) -> list[Boxed]:
    """The text may be a transcript, whose words are then matched with those that OCR `read`."""
    written = list(WORD.finditer(text))
    seen = [(part.casefold(), box) for word, box in read for part in WORD.findall(word)]
    ours, theirs = [word[1].casefold() for word in written], [word for word, _ in seen]
    # A word that is there once is found in any order; the others by their neighbours.
    places = {at: theirs.index(word) for at, word in enumerate(ours) if theirs.count(word) == 1}
    for a, b, size in difflib.SequenceMatcher(None, ours, theirs, False).get_matching_blocks():
        places |= {a + step: b + step for step in range(size)}

    found: list[Boxed] = []
    for span in spans:
        inside = (at for at in sorted(places) if _overlap(span[:2], written[at].span(1)))
        last = None
        for at in (places[one] for one in inside):
            box = Boxed(*seen[at][1], span.label)
            if last is not None and at - last in (0, 1) and _on_one_line(found[-1], box):
                box = _around(found.pop(), box)
            found.append(box)
            last = at
    return found


def as_data_url(picture: Picture) -> str:
    picture.open(SHOWN_SIDE).save(small := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(small.getvalue()).decode()}"


def _overlap(first: Sequence[int], second: Sequence[int]) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _on_one_line(first: Boxed, second: Boxed) -> bool:
    return first.top < (second.top + second.bottom) / 2 < first.bottom


def _around(a: Boxed, b: Boxed) -> Boxed:
    corner = min(a.left, b.left), min(a.top, b.top)
    return Boxed(*corner, max(a.right, b.right), max(a.bottom, b.bottom), a.label)
