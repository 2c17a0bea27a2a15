"""Bootstrap intervals over examples, from the per-example `metrics.counts`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.scoring.metrics import f1_of

RESAMPLES = 2000
CELLS_AT_ONCE = 4_000_000

Tally = NDArray[np.int64]  # [examples, 3]


class Estimate(NamedTuple):
    value: float
    low: float  # the 95% interval
    high: float


def resampled_f1(
    tallies: Sequence[Tally], resamples: int = RESAMPLES, seed: int = 0
) -> NDArray[np.float64]:
    """F1 of each system on the same seeded resamples of the examples: [resamples, systems]."""
    # Examples with equal counts are interchangeable, which keeps a very large split quick.
    kinds, repeats = np.unique(np.hstack(tallies), axis=0, return_counts=True)
    examples = int(repeats.sum())
    random = np.random.default_rng(seed)
    step = max(1, CELLS_AT_ONCE // len(kinds))
    totals = [
        random.multinomial(examples, repeats / examples, size=min(step, resamples - start))
        @ kinds.astype(float)
        for start in range(0, resamples, step)
    ]
    return f1_of(np.concatenate(totals).reshape(resamples, len(tallies), 3))


def estimate(value: float, draws: NDArray[np.float64]) -> Estimate:
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(float(value), float(low), float(high))


def f1_interval(tally: Tally) -> Estimate:
    return estimate(_f1(tally), resampled_f1([tally])[:, 0])


def paired_difference(first: Tally, second: Tally) -> tuple[Estimate, float]:
    """F1 of `first` less that of `second` on the same examples, and its two-sided p-value."""
    draws = resampled_f1([first, second]) @ np.array([1.0, -1.0])
    rarer_side = min(np.sum(draws <= 0), np.sum(draws >= 0))
    p_value = min(1.0, 2 * (rarer_side + 1) / (len(draws) + 1))
    return estimate(_f1(first) - _f1(second), draws), float(p_value)


def _f1(tally: Tally) -> float:
    return float(f1_of(tally.sum(axis=0)))
