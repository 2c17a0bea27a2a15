"""Which labels a model gives in the place of which."""

from collections import defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np

from persuasion.data.taxonomy import LabelMatrix, Taxonomy, where_known
from persuasion.scoring.metrics import leaves_of

MOST_PAIRS = 10
WHAT_IT_IS = "A confusion is a text in which one leaf was missed and another was wrongly given."


class Confusion(NamedTuple):
    gold: str
    predicted: str
    rows: list[int]  # first those with the fewest other mistakes
    share: float  # of the texts that have the gold label


def confusions(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> list[Confusion]:
    """The most frequent first."""
    true, given = (leaves_of(taxonomy, one) for one in where_known(gold, predicted))
    missed, wrong, totals = true & ~given, given & ~true, true.sum(axis=0)
    mistakes, found = missed.sum(axis=1) * wrong.sum(axis=1), defaultdict(list)
    for row in sorted(np.flatnonzero(mistakes).tolist(), key=mistakes.__getitem__):
        for pair in product(np.flatnonzero(missed[row]), np.flatnonzero(wrong[row])):
            found[pair].append(row)
    return [
        Confusion(taxonomy.leaves[first], taxonomy.leaves[second], rows, len(rows) / totals[first])
        for (first, second), rows in sorted(found.items(), key=lambda one: (-len(one[1]), one[0]))
    ]
