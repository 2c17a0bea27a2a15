"""A model's scores on each corpus and language of a mixture."""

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
FEWEST = 5  # positives, and negatives, with which a label has an AUC
AUC_RESAMPLES = 400

Part = tuple[str, str]  # a corpus and a language


class Measured(NamedTuple):
    value: float
    draws: Floats  # on each resample


def rows_by_part(outcome: Outcome) -> dict[Part, list[int]]:
    """In the order in which the corpora were listed."""
    found: dict[Part, list[int]] = {}
    for row, source in enumerate(outcome.examples.sources or ()):
        if source:
            found.setdefault((source.corpus, source.language), []).append(row)
    places = list(dict.fromkeys(corpus for corpus, _ in found))
    return {
        key: found[key] for key in sorted(found, key=lambda one: (places.index(one[0]), one[1]))
    }


def measured(
    taxonomy: Taxonomy, outcome: Outcome, seed: int = 0
) -> Iterator[tuple[Part, int, dict[str, Measured]]]:
    """Each part, its size and its measures. One without any label has only the share flagged."""
    gold = outcome.examples.gold_matrix(taxonomy)
    for part, rows in rows_by_part(outcome).items():
        own, given, found = gold[rows], outcome.labels[rows], {}
        if not np.ma.filled(own, False).any():
            flagged = (given & known_in(own)).any(axis=1)
            tally = np.stack([flagged, *[np.ones_like(flagged)] * 2], axis=1).astype(np.int64)
            found[FLAGGED] = Measured(float(flagged.mean()), resampled_f1([tally], seed)[:, 0])
        else:
            has_leaves = leaves_of(taxonomy, np.ma.filled(own, False)).any()
            for one in (OBJECTIVES[name] for name in ("hF1", "micro_f1")[: 1 + has_leaves]):
                draws = resampled(one, taxonomy, own, [given], seed)[:, 0]
                found[one.name] = Measured(one.measure(taxonomy, own, given), draws)
            if auc := mean_auc(taxonomy, own, outcome.output.scores[rows], seed):
                found[AUC] = auc
        yield part, len(rows), found


def as_records(taxonomy: Taxonomy, outcome: Outcome) -> list[dict[str, Any]]:
    """Each measure is its value and the two ends of its interval."""
    return [
        {"corpus": corpus, "language": language, "examples": size}
        | {name: list(estimate(*one)) for name, one in found.items()}
        for (corpus, language), size, found in measured(taxonomy, outcome)
    ]


def mean_auc(
    taxonomy: Taxonomy, gold: LabelMatrix, scores: Probabilities, seed: int = 0
) -> Measured | None:
    """Over the labels that annotators gave, and not those that the hierarchy only implies."""
    known, present = known_in(gold), np.ma.filled(gold, False)
    given = {name for row in taxonomy.decode(present) for name in taxonomy.most_specific(row)}
    enough = np.minimum(present.sum(axis=0), (known & ~present).sum(axis=0)) >= FEWEST
    if not (columns := [at for name in sorted(given) if enough[at := taxonomy.index[name]]]):
        return None
    aucs = [_weighted_auc(scores[:, at], present[:, at], known[:, at]) for at in columns]
    # The first row weighs all alike. The others are a Bayesian bootstrap, which loses no label.
    random, values = np.random.default_rng(seed), list[float]()
    for rows in block_sizes(len(gold), 1 + AUC_RESAMPLES):
        weights = random.standard_exponential((rows, len(gold)), np.float32)
        if not values:
            weights[0] = 1
        values += np.mean([auc(weights) for auc in aucs], axis=0).clip(max=1).tolist()
    return Measured(values[0], np.array(values[1:]))


def _weighted_auc(
    scores: Probabilities, present: NDArray[np.bool_], known: NDArray[np.bool_]
) -> Callable[[NDArray[Any]], Floats]:
    """Return the chance that a positive outranks a negative, as a function of rows of weights."""
    order = np.argsort(scores)
    positives, negatives = order[(known & present)[order]], order[(known & ~present)[order]]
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
