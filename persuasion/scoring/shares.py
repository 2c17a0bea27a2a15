"""Each label's share of some texts, from a model's scores of all and the labels of a random few.

The estimate is that of PPI++ (Angelopoulos et al., 2023). Its usual normal interval fails for
rare labels, so ours is a binomial one on the effective sample size (Korn and Graubard, 1998).
"""

from collections.abc import Sequence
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

    texts: int
    sums: Floats  # of each label's scores
    squares: Floats

    @classmethod
    def of(cls, scores: Probabilities) -> "Totals":
        return cls(len(scores), scores.sum(axis=0, dtype=float), (scores.astype(float) ** 2).sum(0))


class Shares(NamedTuple):
    """For each label."""

    value: Floats
    low: Floats  # the 95% interval
    high: Floats


def estimate(gold: LabelMatrix, scores: Probabilities, totals: Totals) -> Shares:
    """From the labelled texts' gold and scores. The shares are those of these very texts."""
    known, true, texts = known_in(gold), np.ma.filled(gold, False), totals.texts
    labelled, found = known.sum(axis=0), true.sum(axis=0)
    own_share, own_score = ratio(found, labelled), ratio((scores * known).sum(axis=0), labelled)
    truths, saids = (true - own_share) * known, (scores - own_score) * known

    mean_score = totals.sums / texts
    variance = (totals.squares - totals.sums * mean_score) / max(texts - 1, 1)
    slope = ratio(ratio((truths * saids).sum(axis=0), labelled), variance * (variance > 1e-12))
    # PPI++ keeps its weight, which is the slope times the unlabelled share, between 0 and 1.
    slope = slope.clip(0, ratio(np.full(len(slope), texts), texts - labelled))
    slope *= labelled >= FEWEST_TO_TUNE
    least, most = found / texts, 1 - (labelled - found) / texts
    value = (own_share + slope * (mean_score - own_score)).clip(least, most)

    rarer = np.minimum(found, labelled - found)
    kept = (rarer * _variance_left(truths, saids, slope, labelled) + DOUBT) / (rarer + DOUBT)
    size = ratio(labelled, kept * (1 - labelled / texts))
    low, high = _binomial(value, size)
    return Shares(value, low.clip(least, most), high.clip(least, most))


def alone(gold: LabelMatrix, texts: int) -> Shares:
    """What the labelled texts say without a model."""
    nothing = np.zeros(gold.shape[1])
    return estimate(gold, np.zeros(gold.shape, np.float32), Totals(texts, nothing, nothing))


def weighted_sum(weights: Sequence[float], parts: Sequence[Shares]) -> Shares:
    """Of shares of different texts. With 1 and -1 it is a difference (Newcombe, 1998)."""
    signed = np.array(weights, float)[:, None]
    value, low, high = (signed * np.array(one) for one in zip(*parts, strict=True))
    below, above = value - np.minimum(low, high), np.maximum(low, high) - value
    # Where nothing is known there is no error that could cancel another.
    unknown = np.array([one.high - one.low == 1 for one in parts])

    def reach(steps: Floats) -> Floats:
        return np.sqrt((steps**2 * ~unknown).sum(axis=0)) + (steps * unknown).sum(axis=0)

    return Shares(total := value.sum(axis=0), total - reach(below), total + reach(above))


def more_to_halve(labelled: Floats, texts: int) -> Floats:
    """The further labels with which an interval is about half as wide."""
    return np.ceil(ratio(4 * labelled * texts, texts + 3 * labelled)) - labelled


def _variance_left(truths: Floats, saids: Floats, slope: Floats, labelled: Floats) -> Floats:
    """As a share of the sample's alone. Each text is judged by the line through the others."""
    spare = 1 - ratio(np.ones(len(slope)), labelled)
    leverage = ratio(saids**2, np.broadcast_to((saids**2).sum(axis=0), saids.shape))
    errors = (truths - slope * saids) * spare / np.maximum(spare - leverage, 0.1)
    return np.where(slope > 0, ratio((errors**2).sum(axis=0), (truths**2).sum(axis=0)), 1).clip(
        0, 1
    )


def _binomial(share: Floats, size: Floats) -> tuple[Floats, Floats]:
    def low(hits: Floats) -> Floats:
        bound = betaincinv(hits + CONTINUITY, size - hits + 1 - CONTINUITY, TAIL)
        return np.where(hits > 0, np.minimum(bound, ratio(hits, size)), 0)

    return low(share * size), 1 - low((1 - share) * size)
