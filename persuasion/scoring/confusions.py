"""This module counts which labels a model gives in the place of which."""

from collections import defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np

from persuasion.data.taxonomy import LabelMatrix, Taxonomy, where_known
from persuasion.scoring.metrics import leaves_of

MOST_PAIRS = 10
DEFINITION = "A confusion is a text in which one leaf was missed and another was wrongly given."


class Confusion(NamedTuple):
    """A confusion pairs a missed leaf with a wrongly given one, and lists the texts with both."""

    gold: str
    predicted: str
    rows: list[int]  # first those with the fewest other mistakes
    share: float  # of the texts that have the gold label


def confusions(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> list[Confusion]:
    """Return the confusions between leaves, the most frequent first."""
    gold, predicted = (leaves_of(taxonomy, labels) for labels in where_known(gold, predicted))
    missed, spurious, totals = gold & ~predicted, predicted & ~gold, gold.sum(axis=0)
    mistakes, rows_by_pair = missed.sum(axis=1) * spurious.sum(axis=1), defaultdict(list)
    for row in sorted(np.flatnonzero(mistakes).tolist(), key=mistakes.__getitem__):
        for pair in product(np.flatnonzero(missed[row]), np.flatnonzero(spurious[row])):
            rows_by_pair[pair].append(row)
    ranked = sorted(rows_by_pair.items(), key=lambda entry: (-len(entry[1]), entry[0]))
    return [
        Confusion(taxonomy.leaves[leaf], taxonomy.leaves[instead], rows, len(rows) / totals[leaf])
        for (leaf, instead), rows in ranked
    ]
