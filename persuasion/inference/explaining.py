"""Evidence for a model that learnt no spans: the words without which a label's score falls."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from persuasion.data.examples import Example, Span, Spans, in_chunks
from persuasion.data.taxonomy import Taxonomy
from persuasion.execution.turns import pause
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.spans import stretches

MOST_PARTS = 64  # each costs one more text to score
CHARACTERS_AT_ONCE = 100_000
SHARE = 0.2  # of the largest fall, from which a part is marked
ROUNDING = 1e-5
LEAST_FALL = 0.005  # of a whole span
BREAK = r"\s|\\[nr]"  # the SemEval files write line breaks out
WORD = re.compile(rf"(?:\\[nr])*([\u3040-\u9fff]|(?:(?!{BREAK})[^\u3040-\u9fff])+)")
SENTENCE = re.compile(r"(\S.*?(?:[.!?؟]+(?=\s)|[。！？]|(?=\n)|\Z))")


def explain(
    score: Callable[[Sequence[Example]], Probabilities],
    taxonomy: Taxonomy,
    example: Example,
    labels: Sequence[str],
) -> Spans:
    """A span's score is the fall in probability when all of it is left out."""
    text = example.text
    if not labels or not len(parts := _parts(text)):
        return ()
    whole = score([example])[0]

    def falls_without(places: Any) -> Probabilities:
        variants = (example.with_text(text[: one[0]] + text[one[1] :]) for one in places)
        found = []
        for chunk in in_chunks(variants, CHARACTERS_AT_ONCE, lambda one: len(one.text)):
            pause()
            found.append(score(chunk))
        return whole - np.concatenate(found)

    falls, found = falls_without(parts), list[Span]()
    for label in labels:
        own = falls[:, taxonomy.index[label]]
        found += stretches(parts, own >= max(ROUNDING, SHARE * own.max()), own, label)
    together = zip(found, falls_without(found) if found else (), strict=True)
    found = [one._replace(score=float(fall[taxonomy.index[one.label]])) for one, fall in together]
    return tuple(sorted(one for one in found if one.score >= LEAST_FALL))


def _parts(text: str) -> np.ndarray:
    """Words; in a longer text, sentences; and where those are too many or too few, runs of them."""
    parts = [one.span(1) for one in WORD.finditer(text)]
    if len(parts) > MOST_PARTS:
        sentences = [one.span(1) for one in SENTENCE.finditer(text)]
        parts = sentences if len(sentences) > 3 else parts
    step = -(-len(parts) // MOST_PARTS) or 1
    runs = (parts[at : at + step] for at in range(0, len(parts), step))
    return np.array([(run[0][0], run[-1][1]) for run in runs], np.int64).reshape(-1, 2)
