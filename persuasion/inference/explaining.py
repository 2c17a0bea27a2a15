"""This module finds evidence without trained spans: the words without which a score falls."""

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
    """Return the spans of the example on which the labels' scores rest.

    A span's score is the fall in probability when all of it is left out.
    """
    text = example.text
    if not labels or not len(parts := _parts(text)):
        return ()
    intact_scores = score([example])[0]

    def falls_without(places: Any) -> Probabilities:
        variants = (example.with_text(text[: place[0]] + text[place[1] :]) for place in places)
        scores = []
        for chunk in in_chunks(variants, CHARACTERS_AT_ONCE, lambda variant: len(variant.text)):
            pause()
            scores.append(score(chunk))
        return intact_scores - np.concatenate(scores)

    falls, spans = falls_without(parts), list[Span]()
    for label in labels:
        label_falls = falls[:, taxonomy.index[label]]
        is_marked = label_falls >= max(ROUNDING, SHARE * label_falls.max())
        spans += stretches(parts, is_marked, label_falls, label)
    together = zip(spans, falls_without(spans) if spans else (), strict=True)
    spans = [
        span._replace(score=float(fall[taxonomy.index[span.label]])) for span, fall in together
    ]
    return tuple(sorted(span for span in spans if span.score >= LEAST_FALL))


def _parts(text: str) -> np.ndarray:
    """Return the offsets of the parts to leave out in turn.

    They are words, or in a longer text sentences. Where those are too many or too few, they are
    runs of sentences or words.
    """
    parts = [word.span(1) for word in WORD.finditer(text)]
    if len(parts) > MOST_PARTS:
        sentences = [sentence.span(1) for sentence in SENTENCE.finditer(text)]
        parts = sentences if len(sentences) > 3 else parts
    step = -(-len(parts) // MOST_PARTS) or 1
    runs = (parts[start : start + step] for start in range(0, len(parts), step))
    return np.array([(run[0][0], run[-1][1]) for run in runs], np.int64).reshape(-1, 2)
