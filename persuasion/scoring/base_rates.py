"""This module keeps the base rates of an enriched corpus out of a model and its thresholds.

A corpus that was collected to be half positive tells what a label looks like, and nothing of how
often it occurs. This is the prior correction of King and Zeng (2001), for each corpus and label.
"""

import numpy as np
from numpy.typing import NDArray

from persuasion.data.examples import Split
from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in, only_where
from persuasion.scoring.metrics import by_group
from persuasion.scoring.scores import Probabilities


def offsets(examples: Split, taxonomy: Taxonomy) -> Probabilities:
    """Return how far the log odds in each example's corpus are above the natural ones.

    Training adds them to the model's logits, so the model itself need not learn them. A label
    that no natural corpus has takes the lowest rate of any corpus.
    """
    gold = examples.target_matrix(taxonomy)
    is_known, present = known_in(gold), np.ma.filled(gold, False)
    corpus_offsets = np.zeros(gold.shape, np.float32)  # [examples, labels]
    enriched = _enriched(examples)

    def log_odds(rows: list[int]) -> NDArray[np.float64]:
        positives, judged = present[rows].sum(axis=0), is_known[rows].sum(axis=0)
        return np.where(positives, np.log((positives + 0.5) / (judged - positives + 0.5)), np.nan)

    corpora = by_group([example.corpus or "" for example in examples]).values()
    # How many neutral texts were added is a choice, so they set no rate.
    natural = [row for rows in corpora if present[rows].any() for row in rows if not enriched[row]]
    enriched_odds = [(rows, log_odds(rows)) for rows in corpora if enriched[rows[0]]]
    if enriched_odds:
        natural_odds = log_odds(natural)
        lowest = np.fmin.reduce([odds for _, odds in enriched_odds])
        natural_odds = np.where(np.isnan(natural_odds), lowest, natural_odds)
        for rows, odds in enriched_odds:
            corpus_offsets[rows] = np.fmax(odds - natural_odds, 0)
    return corpus_offsets * is_known


def for_choosing(examples: Split, taxonomy: Taxonomy) -> LabelMatrix:
    """Return the gold labels by which thresholds and epochs are chosen.

    An enriched corpus would pull a threshold down. It counts only for labels that no other has.
    """
    gold, enriched = examples.gold_matrix(taxonomy), _enriched(examples)
    present = np.ma.filled(gold, False)
    if not (hidden := np.outer(enriched, present[~enriched].any(axis=0))).any():
        return gold
    return only_where(known_in(gold) & ~hidden, present)


def _enriched(examples: Split) -> NDArray[np.bool_]:
    sources = examples.sources or [None] * len(examples)
    return np.array([bool(source and source.enriched) for source in sources], bool)
