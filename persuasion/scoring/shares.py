"""Each label's share of some texts, from a model's scores of all and the labels of a random few.

The estimate is that of PPI++ (Angelopoulos et al., 2023). Its usual normal interval fails for
rare labels, so ours is a binomial one on the effective sample size (Korn and Graubard, 1998).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from persuasion.data.taxonomy import LabelMatrix, known_in
from persuasion.scoring.metrics import ratio
from persuasion.scoring.scores import Floats, Probabilities

TAIL = 0.025
CONTINUITY = 0.15  # 0 gives the interval of Clopper and Pearson, and 0.5 that of Jeffreys
FEWEST_TO_TUNE = 20  # labelled texts. With fewer, the model is not used
DOUBT = 3  # a gain from the model is half believed with so many texts of the rarer kind


class Totals(NamedTuple):
    """Of all the texts, the labelled ones among them."""

    texts: int | Floats  # one number, or each label's own
    sums: Floats  # of each label's scores
    squares: Floats

    @classmethod
    def of(cls, scores: Probabilities) -> "Totals":
        return cls(len(scores), scores.sum(axis=0, dtype=float), (scores.astype(float) ** 2).sum(0))


class Shares(NamedTuple):
    """For each label."""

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
    """Estimate the shares of these very texts from the labelled ones' gold and scores.

    A text's weight is in proportion to how many it stands for. The truth lies beyond each end of
    the interval with a chance of `tail`.
    """
    known, true = known_in(gold), np.ma.filled(gold, False)
    labelled, found = known.sum(axis=0), true.sum(axis=0)
    texts = np.maximum(np.broadcast_to(totals.texts, labelled.shape), 1)
    whole = np.maximum((weighed := known * weights).sum(axis=0), 1e-12)
    own_share, own_score = ((weighed * one).sum(axis=0) / whole for one in (true, scores))
    parts = weighed / whole
    truths, saids = (true - own_share) * known, (scores - own_score) * known

    mean_score = totals.sums / texts
    variance = (totals.squares - totals.sums * mean_score) / np.maximum(texts - 1, 1)
    slope = ratio((parts * truths * saids).sum(axis=0), variance * (variance > 1e-12))
    # PPI++ keeps its weight, which is the slope times the unlabelled share, between 0 and 1.
    slope = slope.clip(0, ratio(texts, texts - labelled))
    slope *= (parts**2).sum(axis=0) * FEWEST_TO_TUNE <= 1 + 1e-9
    least, most = found / texts, 1 - (labelled - found) / texts
    value = (own_share + slope * (mean_score - own_score)).clip(least, most)

    # Each text's part in the variance (Kish, 1965). It is 0 for one that stands only for itself.
    risks = np.maximum(parts * (parts - 1 / texts), 0)
    even = risks.sum(axis=0)
    uneven = ratio((risks * truths**2).sum(axis=0), own_share * (1 - own_share))
    rarer = np.minimum(found, labelled - found)
    kept = (rarer * _variance_left(truths, saids, slope, parts, risks) + DOUBT) / (rarer + DOUBT)
    low, high = _binomial(value, ratio(labelled > 0, kept * np.maximum(even, uneven)), tail)
    return Shares(value, low.clip(least, most), high.clip(least, most))


def alone(gold: LabelMatrix, texts: int) -> Shares:
    """What the labelled texts say without a model."""
    nothing = np.zeros(gold.shape[1])
    return estimate(gold, np.zeros(gold.shape, np.float32), Totals(texts, nothing, nothing))


def difference(first: Shares, second: Shares) -> Shares:
    """Return the first less the second, which are shares of different texts (Newcombe, 1998)."""
    value = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    return Shares(
        value, value - below, value + np.hypot(first.high - first.value, second.value - second.low)
    )


def more_to_halve(labelled: Floats, texts: int) -> Floats:
    """The further labels with which an interval is about half as wide."""
    return np.ceil(ratio(4 * labelled * texts, texts + 3 * labelled)) - labelled


def _variance_left(
    truths: Floats, saids: Floats, slope: Floats, parts: Floats, risks: Floats
) -> Floats:
    """As a share of the sample's alone. Each text is judged by the line through the others."""
    leverage = ratio(parts * saids**2, np.broadcast_to((parts * saids**2).sum(axis=0), saids.shape))
    errors = (truths - slope * saids) * (1 - parts) / np.maximum(1 - parts - leverage, 0.1)
    left = ratio((risks * errors**2).sum(axis=0), (risks * truths**2).sum(axis=0))
    return np.where(slope > 0, left, 1).clip(0, 1)


def _binomial(share: Floats, size: Floats, tail: Floats | float) -> tuple[Floats, Floats]:
    def low(hits: Floats) -> Floats:
        bound = betaincinv(hits + CONTINUITY, size - hits + 1 - CONTINUITY, tail)
        return np.where(hits > 0, np.minimum(bound, ratio(hits, size)), 0)

    return low(share * size), 1 - low((1 - share) * size)
