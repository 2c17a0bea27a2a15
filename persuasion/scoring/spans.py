"""This module joins words into spans, and computes span F1 (Da San Martino et al., 2019)."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from persuasion.data.examples import Span, Spans, Split, merged
from persuasion.data.taxonomy import Taxonomy, known_in
from persuasion.scoring.metrics import ratio

SPAN_F1 = "span_f1"

# [examples, 4]: the summed precisions, predicted spans, summed recalls, and gold spans.
SpanTally = NDArray[np.float64]
Gold = Sequence[Spans | None]  # None where nobody marked the text


def tally(gold: Gold, predicted: Gold) -> SpanTally:
    """Tally each example's predicted spans against its gold spans.

    Spans of one label that overlap are merged on both sides, so no character counts twice.
    """
    totals = np.zeros((len(gold), 4))
    for row, (gold_spans, spans) in enumerate(zip(gold, predicted, strict=True)):
        if gold_spans is not None:
            gold_spans, spans = merged(gold_spans), merged(spans or ())
            totals[row, 1], totals[row, 3] = len(spans), len(gold_spans)
            for span, gold_span in product(spans, gold_spans):
                overlap = min(span.end, gold_span.end) - max(span.start, gold_span.start)
                if overlap > 0 and span.label == gold_span.label:
                    totals[row, 0] += overlap / (span.end - span.start)
                    totals[row, 2] += overlap / (gold_span.end - gold_span.start)
    return totals


def tally_of(examples: Split, predicted: Gold, taxonomy: Taxonomy) -> SpanTally:
    """Tally spans against the examples' own, passing over those whose label was not judged."""
    if examples.judged:
        judged = taxonomy.decode(known_in(examples.target_matrix(taxonomy)))
        predicted = [
            spans and tuple(span for span in spans if span.label in labels)
            for spans, labels in zip(predicted, judged, strict=True)
        ]
    return tally(examples.spans or [None] * len(examples), predicted)


def f1_of(totals: NDArray[Any]) -> NDArray[np.float64]:
    """Return the span F1 of summed tallies, over any leading axes."""
    precision, recall = ratio(totals[..., 0], totals[..., 1]), ratio(totals[..., 2], totals[..., 3])
    return ratio(2 * precision * recall, precision + recall)


def span_f1(gold: Gold, predicted: Gold) -> float:
    return float(f1_of(tally(gold, predicted).sum(axis=0)))


def stretches(
    offsets: NDArray[Any], is_marked: NDArray[np.bool_], scores: NDArray[Any], label: str
) -> list[Span]:
    """Return one span for each run of marked words, with the highest of their scores."""
    edges = np.flatnonzero(np.diff(is_marked, prepend=False, append=False)).reshape(-1, 2)
    spans = []
    for start, end in edges.tolist():  # in words
        score = float(scores[start:end].max())
        spans.append(Span(int(offsets[start, 0]), int(offsets[end - 1, 1]), label, score))
    return spans
