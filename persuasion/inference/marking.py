"""A text with its evidence marked. A label has one colour, and a number to tell it by."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from persuasion.base.files import RESOURCES
from persuasion.data.examples import Span
from persuasion.data.taxonomy import semeval

# The techniques that most often stand together in a text come first, and so lie farthest apart.
COMMON = (
    *("Loaded Language", "Name calling/Labeling", "Smears", "Doubt", "Exaggeration/Minimisation"),
    *("Slogans", "Appeal to fear/prejudice", "Whataboutism", "Glittering generalities (Virtue)"),
    *("Flag-waving", "Causal Oversimplification", "Appeal to authority"),
)
HUES = (50, 335, 205, 125, 20, 275, 175, 85, 240, 0, 150, 305)


@cache
def hue_of(label: str) -> int:
    """It depends on nothing but the label's name."""
    known = list(dict.fromkeys([*COMMON, *reversed(semeval(True).labels)]))
    if label not in known:
        return zlib.crc32(label.encode()) % 360
    turn, place = divmod(known.index(label), len(HUES))
    return (HUES[place] + 13 * turn) % 360


def segments(text: str, spans: Sequence[Span]) -> Iterator[tuple[str, list[Span]]]:
    """The text, cut wherever a span starts or ends, with each piece's spans, longest first."""
    waiting, covering = sorted(spans, reverse=True), list[Span]()
    for start, end in pairwise(sorted({0, len(text), *(at for one in spans for at in one[:2])})):
        covering = [one for one in covering if one.end > start]
        while waiting and waiting[-1].start <= start:
            covering.append(waiting.pop())
        yield text[start:end], sorted(covering, key=lambda one: one.start - one.end)


@cache
def templates() -> Any:
    import jinja2

    found = jinja2.Environment(
        loader=jinja2.FileSystemLoader(RESOURCES), autoescape=True, trim_blocks=True
    )
    found.globals |= {"hue_of": hue_of, "segments": segments}
    return found


def in_a_notebook(predictions: Sequence[Any], total: int) -> str:
    return str(
        templates().get_template("notebook.html.j2").render(predictions=predictions, total=total)
    )
