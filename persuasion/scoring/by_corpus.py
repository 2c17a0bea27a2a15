"""This module measures a model on each corpus and language of a mixture."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in
from persuasion.scoring.intervals import block_sizes, estimate, resampled, resampled_f1
from persuasion.scoring.metrics import leaves_of
from persuasion.scoring.objective import OBJECTIVES
from persuasion.scoring.outcomes import Outcome
from persuasion.scoring.scores import Floats, Probabilities

AUC, FLAGGED = "auc", "flagged"
MEASURES = {"hF1": "hF1", "micro_f1": "micro-F1", AUC: "AUC", FLAGGED: "given any label"}
AUC_FEWEST = 5  # positives, and negatives, with which a label has an AUC
AUC_RESAMPLES = 400

CorpusKey = tuple[str, str]  # a corpus and a language


class Measurement(NamedTuple):
    """A measurement is a metric's value, with its values on the bootstrap's resamples."""

    value: float
    draws: Floats  # on each resample


def _rows_by_corpus(outcome: Outcome) -> dict[CorpusKey, list[int]]:
    """Return the rows of each corpus and language, in the order in which they were listed."""
    rows: dict[CorpusKey, list[int]] = {}
    for row, source in enumerate(outcome.examples.sources or ()):
        if source:
            rows.setdefault((source.corpus, source.language), []).append(row)
    corpora = list(dict.fromkeys(corpus for corpus, _ in rows))
    return {key: rows[key] for key in sorted(rows, key=lambda key: (corpora.index(key[0]), key[1]))}


def measure_corpora(
    taxonomy: Taxonomy, outcome: Outcome, seed: int = 0
) -> Iterator[tuple[CorpusKey, int, dict[str, Measurement]]]:
    """Yield each corpus and language with its size and its measurements.

    For one without any gold label, the only measurement is the share of texts that were flagged.
    """
    all_gold = outcome.examples.gold_matrix(taxonomy)
    for key, rows in _rows_by_corpus(outcome).items():
        gold, predicted, measurements = all_gold[rows], outcome.labels[rows], {}
        if not np.ma.filled(gold, False).any():
            flagged = (predicted & known_in(gold)).any(axis=1)
            tally = np.stack([flagged, *[np.ones_like(flagged)] * 2], axis=1).astype(np.int64)
            draws = resampled_f1([tally], seed)[:, 0]
            measurements[FLAGGED] = Measurement(float(flagged.mean()), draws)
        else:
            has_leaves = leaves_of(taxonomy, np.ma.filled(gold, False)).any()
            for name in ("hF1", "micro_f1") if has_leaves else ("hF1",):
                value = OBJECTIVES[name].measure(taxonomy, gold, predicted)
                draws = resampled(OBJECTIVES[name], taxonomy, gold, [predicted], seed)[:, 0]
                measurements[name] = Measurement(value, draws)
            if auc := mean_auc(taxonomy, gold, outcome.output.scores[rows], seed):
                measurements[AUC] = auc
        yield key, len(rows), measurements


def as_records(taxonomy: Taxonomy, outcome: Outcome) -> list[dict[str, Any]]:
    """Return a record for each corpus and language, with each measure as [value, low, high]."""
    return [
        {"corpus": corpus, "language": language, "examples": size}
        | {name: list(estimate(*measurement)) for name, measurement in measurements.items()}
        for (corpus, language), size, measurements in measure_corpora(taxonomy, outcome)
    ]


def mean_auc(
    taxonomy: Taxonomy, gold: LabelMatrix, scores: Probabilities, seed: int = 0
) -> Measurement | None:
    """Return the mean AUC over the labels that have enough examples, or None if none has.

    Only labels that annotators gave count, and not those that the hierarchy only implies.
    """
    is_known, present = known_in(gold), np.ma.filled(gold, False)
    annotated = {name for row in taxonomy.decode(present) for name in taxonomy.most_specific(row)}
    rarer = np.minimum(present.sum(axis=0), (is_known & ~present).sum(axis=0))
    columns = [n for name in sorted(annotated) if rarer[n := taxonomy.index[name]] >= AUC_FEWEST]
    aucs = [weighted_auc(scores[:, n], present[:, n], is_known[:, n]) for n in columns]
    if not aucs:
        return None
    # The first row weighs all alike. The others are a Bayesian bootstrap, which loses no label.
    random, values = np.random.default_rng(seed), list[float]()
    for rows in block_sizes(len(gold), 1 + AUC_RESAMPLES):
        weights = random.standard_exponential((rows, len(gold)), np.float32)
        if not values:
            weights[0] = 1
        values += np.mean([auc(weights) for auc in aucs], axis=0).clip(max=1).tolist()
    return Measurement(values[0], np.array(values[1:]))


def weighted_auc(
    scores: Probabilities, present: NDArray[np.bool_], is_known: NDArray[np.bool_]
) -> Callable[[NDArray[Any]], Floats]:
    """Return the chance that a positive outranks a negative, as a function of rows of weights."""
    order = np.argsort(scores)
    positives, negatives = order[(is_known & present)[order]], order[(is_known & ~present)[order]]
    ends = [
        np.searchsorted(scores[negatives], scores[positives], side) for side in ("left", "right")
    ]

    def auc(weights: NDArray[Any]) -> Floats:
        below = np.zeros((len(weights), 1 + len(negatives)))
        weights.take(negatives, axis=1).cumsum(axis=1, dtype=float, out=below[:, 1:])
        beaten = (below.take(ends[0], axis=1) + below.take(ends[1], axis=1)) / 2  # a tie is half
        shares = weights.take(positives, axis=1)
        return (beaten * shares).sum(axis=1) / (shares.sum(axis=1, dtype=float) * below[:, -1])

    return auc
