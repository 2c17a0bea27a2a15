"""This module gives scores their bootstrap intervals over the examples."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.data.taxonomy import LabelMatrix, Taxonomy
from persuasion.scoring import spans
from persuasion.scoring.metrics import Tally, all_metrics, by_group, f1_of, ratio
from persuasion.scoring.objective import HF1, Objective
from persuasion.scoring.outcomes import Outcome

RESAMPLES = 2000
USER_METRIC_RESAMPLES = 400  # each is a call of the user's function
CELLS_AT_ONCE = 4_000_000
MOST_CACHED = 20_000  # examples

Draws = NDArray[np.float64]  # [resamples, systems]


class Estimate(NamedTuple):
    """An estimate is a score with its 95% interval."""

    value: float
    low: float  # the 95% interval
    high: float


def resampled(
    objective: Objective,
    taxonomy: Taxonomy,
    gold: LabelMatrix,
    predictions: Sequence[LabelMatrix],
    seed: int = 0,
) -> Draws:
    """Return each system's score on the same seeded resamples of the examples."""
    if objective.tally:
        tallies = [objective.tally(taxonomy, gold, labels) for labels in predictions]
        return _of_tallies(tallies, objective.of_totals, seed)
    random = np.random.default_rng(seed)
    measure = partial(objective.measure, taxonomy)
    samples = (random.integers(len(gold), size=len(gold)) for _ in range(USER_METRIC_RESAMPLES))
    draws = [[measure(gold[rows], labels[rows]) for labels in predictions] for rows in samples]
    return np.array(draws)


def resampled_f1(tallies: Sequence[Tally], seed: int = 0) -> Draws:
    """Return each system's F1 on the same seeded resamples, from its tally."""
    return _of_tallies(tallies, f1_of, seed)


def resampled_spans(tallies: Sequence[spans.SpanTally], seed: int = 0) -> Draws:
    """Return each system's span F1 on the same seeded resamples, from its tally."""
    return _of_tallies(tallies, spans.f1_of, seed)


def span_metrics(tally: spans.SpanTally) -> dict[str, Any]:
    """Return span precision, recall and F1, and the interval of that F1."""
    totals = tally.sum(axis=0)
    value, *ends = estimate(float(spans.f1_of(totals)), resampled_spans([tally]))
    precision, recall = ratio(totals[::2], totals[1::2]).tolist()
    scores = {"span_precision": precision, "span_recall": recall}
    return scores | {spans.SPAN_F1: value, f"{spans.SPAN_F1}_interval": ends}


def measure(
    objective: Objective, taxonomy: Taxonomy, outcome: Outcome
) -> tuple[dict[str, Any], NDArray[np.float64]]:
    """Return every score of a labelled split, and the objective on each resample."""
    examples, predicted = outcome.examples, outcome.labels
    gold = examples.gold_matrix(taxonomy)
    scores = all_metrics(taxonomy, gold, predicted)
    for metric in dict.fromkeys([HF1, objective]):
        draws = resampled(metric, taxonomy, gold, [predicted])[:, 0]
        value, *ends = estimate(metric.measure(taxonomy, gold, predicted), draws)
        scores |= {metric.name: value, f"{metric.name}_interval": ends}
    tally = None
    if examples.spans and outcome.spans:
        tally = spans.tally_of(examples, outcome.spans, taxonomy)
        scores |= span_metrics(tally)
    for name, rows in by_group(examples.groups or ()).items():
        group = {objective.name: objective.measure(taxonomy, gold[rows], predicted[rows])}
        if tally is not None:
            group[spans.SPAN_F1] = float(spans.f1_of(tally[rows].sum(axis=0)))
        scores.setdefault("groups", {})[name] = {"examples": len(rows), **group}
    return scores, draws


def estimate(value: float, draws: NDArray[np.float64]) -> Estimate:
    """Return the value with the middle 95% of its draws as the interval."""
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(float(value), float(low), float(high))


def interval(
    objective: Objective, taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix
) -> Estimate:
    """Return one system's score with its bootstrap interval."""
    draws = resampled(objective, taxonomy, gold, [predicted])
    return estimate(objective.measure(taxonomy, gold, predicted), draws)


def _of_tallies(
    tallies: Sequence[NDArray[Any]], of_totals: Callable[[Any], Draws], seed: int
) -> Draws:
    joined, examples = np.hstack(tallies), len(tallies[0])
    if tallies[0].shape[1] == 3:
        # Examples with equal counts are interchangeable, which keeps a very large split quick.
        kinds, repeats = np.unique(joined, axis=0, return_counts=True)
        random, rows = np.random.default_rng(seed), kinds.astype(float)
        blocks: Any = (
            random.multinomial(examples, repeats / examples, n) for n in block_sizes(len(rows))
        )
    else:
        rows = joined.astype(np.float32)
        blocks = (_cached_weights if examples <= MOST_CACHED else _weights)(examples, seed)
    totals = ((block @ rows).reshape(len(block), len(tallies), -1) for block in blocks)
    return np.concatenate(list(map(of_totals, totals)))


def _weights(examples: int, seed: int) -> Iterator[NDArray[np.float32]]:
    """Yield the examples' weights in blocks of resamples.

    This is the Bayesian bootstrap (Rubin, 1981): a plain one loses rare labels, and scores them 0.
    """
    random = np.random.default_rng(seed)
    return (random.standard_exponential((n, examples), np.float32) for n in block_sizes(examples))


@lru_cache(maxsize=3)
def _cached_weights(examples: int, seed: int) -> list[NDArray[np.float32]]:
    """Return `_weights` as a list, since a report asks for the same ones for each of its rows."""
    return list(_weights(examples, seed))


def block_sizes(width: int, rows: int = RESAMPLES) -> list[int]:
    """Split so many rows of that width into blocks that take little memory."""
    step = max(1, CELLS_AT_ONCE // width)
    return [min(step, rows - start) for start in range(0, rows, step)]
