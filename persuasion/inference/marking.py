"""This module marks a text's evidence. A label has one colour, and a number to tell it by."""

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
BARE_CATEGORY = "only a category"  # said of a parent that is given without any child


@cache
def hue_of(label: str) -> int:
    """Return the hue of a label's colour, which depends on nothing but its name."""
    techniques = list(dict.fromkeys([*COMMON, *reversed(semeval(True).labels)]))
    if label not in techniques:
        return zlib.crc32(label.encode()) % 360
    turn, place = divmod(techniques.index(label), len(HUES))
    return (HUES[place] + 13 * turn) % 360


def segments(text: str, spans: Sequence[Span]) -> Iterator[tuple[str, list[Span]]]:
    """Cut the text wherever a span starts or ends, and yield each piece with its spans.

    The longest span comes first.
    """
    waiting, covering = sorted(spans, reverse=True), list[Span]()
    edges = {0, len(text), *(edge for span in spans for edge in span[:2])}
    for start, end in pairwise(sorted(edges)):
        covering = [span for span in covering if span.end > start]
        while waiting and waiting[-1].start <= start:
            covering.append(waiting.pop())
        yield text[start:end], sorted(covering, key=lambda span: span.start - span.end)


@cache
def templates() -> Any:
    """Return the Jinja environment of the pages that show predictions."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(RESOURCES), autoescape=True, trim_blocks=True
    )
    environment.globals |= {"hue_of": hue_of, "segments": segments, "bare_category": BARE_CATEGORY}
    return environment


def in_a_notebook(predictions: Sequence[Any], total: int) -> str:
    """Return the HTML of these predictions, which are the first of `total`."""
    return str(
        templates().get_template("notebook.html.j2").render(predictions=predictions, total=total)
    )
