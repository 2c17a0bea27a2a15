"""Runs of words as spans, and the span F1 of Da San Martino et al. (2019)."""

from collections.abc import Sequence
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
    """Spans of one label that overlap are merged on both sides, so no character counts twice."""
    found = np.zeros((len(gold), 4))
    for row, (true, given) in enumerate(zip(gold, predicted, strict=True)):
        if true is not None:
            true, given = merged(true), merged(given or ())
            found[row, 1], found[row, 3] = len(given), len(true)
            for s, t in ((s, t) for s in given for t in true if s.label == t.label):
                if (shared := min(s.end, t.end) - max(s.start, t.start)) > 0:
                    found[row, 0] += shared / (s.end - s.start)
                    found[row, 2] += shared / (t.end - t.start)
    return found


def tally_of(examples: Split, predicted: Gold, taxonomy: Taxonomy) -> SpanTally:
    """Against the examples' own spans. One whose label was not judged is passed over."""
    if examples.judged:
        rows = zip(
            predicted, taxonomy.decode(known_in(examples.target_matrix(taxonomy))), strict=True
        )
        predicted = [own and tuple(s for s in own if s.label in known) for own, known in rows]
    return tally(examples.spans or [None] * len(examples), predicted)


def f1_of(totals: NDArray[Any]) -> NDArray[np.float64]:
    precision, recall = ratio(totals[..., 0], totals[..., 1]), ratio(totals[..., 2], totals[..., 3])
    return ratio(2 * precision * recall, precision + recall)


def span_f1(gold: Gold, predicted: Gold) -> float:
    return float(f1_of(tally(gold, predicted).sum(axis=0)))


def stretches(
    offsets: NDArray[Any], on: NDArray[np.bool_], scores: NDArray[Any], label: str
) -> list[Span]:
    """One span for each run of words that are on."""
    edges = np.flatnonzero(np.diff(on, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [
        Span(
            int(offsets[first, 0]), int(offsets[end - 1, 1]), label, float(scores[first:end].max())
        )
        for first, end in edges
    ]
