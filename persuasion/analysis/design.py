"""Whether a labelled sample looks random, and the strata by which it is weighted if it does not."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import hypergeom

from persuasion.analysis.collection import Collection
from persuasion.analysis.groups import Codes, Grouping
from persuasion.scoring.scores import Floats, Probabilities
from persuasion.scoring.shares import Totals

# How seldom a random sample is taken for another kind: by a column of `--by`, and by anything else
ASKED, UNASKED = 0.01, 0.001
PARTS_OF_A_FILE = 5
FARTHEST = 5  # standard errors, by which a sample's scores may differ from the file's


def out_of_proportion(collection: Collection, sample: Sequence[int]) -> Grouping | None:
    """The column whose groups the sample misses most clearly, if there is one."""
    asked = {name for one in collection.groupings for name in one.columns}
    others = max(1, sum(one.name not in asked for one in collection.columns))

    def surprise(column: Grouping) -> float:
        allowed = ASKED if column.name in asked else UNASKED / others
        return chance_of(column.codes, sample) / allowed

    worst = min(collection.columns, key=surprise, default=None)
    return worst if worst and surprise(worst) < 1 else None


def is_from_one_part(texts: int, sample: Sequence[int]) -> bool:
    return chance_of(np.arange(texts) * PARTS_OF_A_FILE // texts, sample) < UNASKED


def is_chosen_by_score(scores: Probabilities, totals: Totals) -> bool:
    """As the texts that `review` names are. Scores of rare labels are too skewed to tell."""
    mean: Floats = totals.sums / totals.texts
    error = np.sqrt(np.maximum(totals.squares / totals.texts - mean**2, 0) / len(scores))
    return bool((abs(scores.mean(axis=0) - mean) > FARTHEST * error + 2 / len(scores)).any())


def chance_of(codes: Codes, sample: Sequence[int]) -> float:
    """That a random sample has some group's count as far off as this one has."""
    sizes = np.bincount(codes)
    drawn, law = np.bincount(codes[sample], minlength=len(sizes)), (len(codes), sizes, len(sample))
    tails = np.minimum(hypergeom.cdf(drawn, *law), hypergeom.sf(drawn - 1, *law))
    return float(tails.min() * (2 if len(sizes) == 2 else 2 * len(sizes)))
