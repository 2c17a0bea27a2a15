"""This module estimates labels' shares from the scores of all texts and the labels of a few.

The estimate is that of PPI++ (Angelopoulos et al., 2023). Its usual normal interval fails for
rare labels, so ours is a binomial one on the effective sample size (Korn and Graubard, 1998).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in
from persuasion.scoring.metrics import ratio
from persuasion.scoring.scores import Floats, Probabilities

TAIL = 0.025
CONTINUITY = 0.15  # 0 gives the interval of Clopper and Pearson, and 0.5 that of Jeffreys
FEWEST_TO_TUNE = 20  # labelled texts. With fewer, the model is not used
DOUBT = 3  # a gain from the model is half believed with so many texts of the rarer kind


class Totals(NamedTuple):
    """Totals sum up the scores of all the texts, the labelled ones among them."""

    texts: int | Floats  # one number, or each label's own
    sums: Floats  # of each label's scores
    squares: Floats

    @classmethod
    def of(cls, scores: Probabilities) -> "Totals":
        return cls(len(scores), scores.sum(axis=0, dtype=float), (scores.astype(float) ** 2).sum(0))


class Shares(NamedTuple):
    """Shares hold each label's estimated share, and the ends of its interval."""

    value: Floats
    low: Floats  # the interval, by default of 95%
    high: Floats


def estimate(
    gold: LabelMatrix,
    scores: Probabilities,
    totals: Totals,
    weights: Floats | float = 1.0,
    tail: Floats | float = TAIL,
) -> Shares:
    """Estimate the shares among these very texts from a random sample's gold and scores.

    A text's gold may be the share of its coders who gave the label.
    Its weight is in proportion to how many it stands for. The truth lies beyond each end of
    the interval with a chance of `tail`.
    """
    is_known, is_positive = known_in(gold), np.ma.filled(gold, False)
    labelled, positives = is_known.sum(axis=0), is_positive.sum(axis=0)
    texts = np.maximum(np.broadcast_to(totals.texts, labelled.shape), 1)
    total_weight = np.maximum((weighed := is_known * weights).sum(axis=0), 1e-12)
    sample_share = (weighed * is_positive).sum(axis=0) / total_weight
    sample_score = (weighed * scores).sum(axis=0) / total_weight
    parts = weighed / total_weight
    centred_gold = (is_positive - sample_share) * is_known
    centred_scores = (scores - sample_score) * is_known

    mean_score = totals.sums / texts
    variance = (totals.squares - totals.sums * mean_score) / np.maximum(texts - 1, 1)
    covariance = (parts * centred_gold * centred_scores).sum(axis=0)
    slope = ratio(covariance, variance * (variance > 1e-12))
    # PPI++ keeps its weight, which is the slope times the unlabelled share, between 0 and 1.
    slope = slope.clip(0, ratio(texts, texts - labelled))
    slope *= (parts**2).sum(axis=0) * FEWEST_TO_TUNE <= 1 + 1e-9
    lowest, highest = positives / texts, 1 - (labelled - positives) / texts
    value = (sample_share + slope * (mean_score - sample_score)).clip(lowest, highest)

    # Each text's part in the variance (Kish, 1965). It is 0 for one that stands only for itself.
    risks = np.maximum(parts * (parts - 1 / texts), 0)
    even = risks.sum(axis=0)
    uneven = ratio((risks * centred_gold**2).sum(axis=0), sample_share * (1 - sample_share))
    rarer = np.minimum(positives, labelled - positives)
    remaining = _variance_left(centred_gold, centred_scores, slope, parts, risks)
    remaining = (rarer * remaining + DOUBT) / (rarer + DOUBT)
    low, high = _binomial(value, ratio(labelled > 0, remaining * np.maximum(even, uneven)), tail)
    return Shares(value, low.clip(lowest, highest), high.clip(lowest, highest))


def nested(estimated: Shares, taxonomy: Taxonomy, gold: LabelMatrix) -> Shares:
    """Keep each category's share between that of its commonest label and the sum of its labels'.

    Each label has its own correction, which could otherwise put a part above the whole. The sum is
    no bound where the sample gives a category without any of its labels.
    """
    value, positives = estimated.value.copy(), np.ma.filled(gold, False).astype(float)
    for category in (label for label in reversed(taxonomy.labels) if taxonomy.children[label]):
        column = taxonomy.index[category]
        children = [taxonomy.index[child] for child in taxonomy.children[category]]
        if (positives[:, column] <= positives[:, children].sum(axis=1)).all():
            most = value[children].sum()  # NaN, and so no bound, if one was not judged
            value[column] = most if value[column] > most else value[column]
        least = np.fmax.reduce(value[children])
        value[column] = least if value[column] < least else value[column]
    return Shares(value, np.fmin(estimated.low, value), np.fmax(estimated.high, value))


def alone(gold: LabelMatrix, texts: int) -> Shares:
    """Estimate the shares from the labelled texts alone, without a model."""
    nothing = np.zeros(gold.shape[1])
    return estimate(gold, np.zeros(gold.shape, np.float32), Totals(texts, nothing, nothing))


def difference(first: Shares, second: Shares) -> Shares:
    """Return the first less the second, which are shares of different texts (Newcombe, 1998)."""
    value = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Shares(value, value - below, value + above)


def more_to_halve(labelled: Floats, texts: int) -> Floats:
    """Return how many more labelled texts would make an interval about half as wide."""
    return np.ceil(ratio(4 * labelled * texts, texts + 3 * labelled)) - labelled


def _variance_left(
    centred_gold: Floats, centred_scores: Floats, slope: Floats, parts: Floats, risks: Floats
) -> Floats:
    """Return the share of the sample's variance that is left when the model is used.

    Each text is judged by the line through the others.
    """
    spread = parts * centred_scores**2
    leverage = ratio(spread, np.broadcast_to(spread.sum(axis=0), spread.shape))
    residuals = centred_gold - slope * centred_scores
    errors = residuals * (1 - parts) / np.maximum(1 - parts - leverage, 0.1)
    remaining = ratio((risks * errors**2).sum(axis=0), (risks * centred_gold**2).sum(axis=0))
    return np.where(slope > 0, remaining, 1).clip(0, 1)


def _binomial(share: Floats, size: Floats, tail: Floats | float) -> tuple[Floats, Floats]:
    def low(hits: Floats) -> Floats:
        bound = betaincinv(hits + CONTINUITY, size - hits + 1 - CONTINUITY, tail)
        return np.where(hits > 0, np.minimum(bound, ratio(hits, size)), 0)

    return low(share * size), 1 - low((1 - share) * size)
