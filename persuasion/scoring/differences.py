"""This module tests the difference between two systems that were scored on the same texts.

Chance has three sources: the texts, the seeds and the folds. The texts' variance comes from the
jackknife. Seeds and folds are too few to resample, so theirs comes from the spread of the scores,
with its few degrees of freedom. `benchmarks/significance.py` counts the false findings.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.data.taxonomy import LabelMatrix, Taxonomy
from persuasion.scoring import spans
from persuasion.scoring.intervals import Draws, resampled
from persuasion.scoring.objective import Objective

LEVEL = 0.05
SMALLEST_P = 1e-12
ROUNDING = 1e-9  # scores that differ by less are equal

Matrix = NDArray[np.float64]
Levels = Sequence[Hashable]  # each run's seed, or each run's fold


class Repeat(NamedTuple):
    """A repeat says which seed and fold a run has. Two systems are paired where theirs agree."""

    seed: Hashable = None
    fold: Hashable = None


class Scored(NamedTuple):
    """These are the scores of some runs, and how they would move together on other texts."""

    scores: Sequence[float]
    covariance: Matrix  # [runs, runs]
    texts: int


class Difference(NamedTuple):
    """A difference has a 95% interval, which leaves out 0 just where p is below 0.05."""

    value: float
    low: float
    high: float
    p: float  # two-sided


class _Source(NamedTuple):
    variance: float  # that it adds to the difference
    freedom: int  # the degrees of freedom of that estimate


def difference(
    scored: Scored, first: Sequence[Repeat] = (Repeat(),), second: Sequence[Repeat] = (Repeat(),)
) -> Difference:
    """Return the first system's mean score less the second's.

    `scored` has the first system's runs and then the second's, in the order of their repeats.
    """
    from scipy.optimize import brentq

    weights = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
    value = float(weights @ scored.scores)
    value = value if abs(value) > ROUNDING else 0.0
    of_texts = _Source(max(weights @ scored.covariance @ weights, 0), max(scored.texts - 1, 1))
    of_training, counted_twice = _training_sources(scored, first, second)
    sources = [_Source(max(of_texts.variance - counted_twice, 0), of_texts.freedom), *of_training]

    def margin(level: float) -> float:
        """Seeds that happen to agree never make the interval narrower than the texts alone do."""
        return max(_margin(sources, level), _margin([of_texts], level))

    if margin(SMALLEST_P) < abs(value):
        p = SMALLEST_P
    else:
        p = brentq(lambda level: margin(level) - abs(value), SMALLEST_P, 1) if value else 1
    return Difference(value, value - margin(LEVEL), value + margin(LEVEL), float(p))


def scored_labels(
    objective: Objective, taxonomy: Taxonomy, gold: LabelMatrix, predictions: Sequence[LabelMatrix]
) -> Scored:
    """Score several predictions of the same texts."""
    if objective.tally:
        tallies = [objective.tally(taxonomy, gold, labels) for labels in predictions]
        return _scored_tallies(tallies, objective.of_totals)
    scores = [objective.measure(taxonomy, gold, labels) for labels in predictions]
    return scored_draws(scores, resampled(objective, taxonomy, gold, predictions), len(gold))


def scored_spans(tallies: Sequence[spans.SpanTally]) -> Scored:
    """Score several predictions of the same texts' spans, from their tallies."""
    return _scored_tallies(tallies, spans.f1_of)


def scored_draws(scores: Sequence[float], draws: Draws, texts: int) -> Scored:
    """Take the covariance from a bootstrap, for a user's metric, which has no tally."""
    return Scored(scores, np.atleast_2d(np.cov(draws.T)) * texts / max(texts - 1, 1), texts)


def joined(parts: Sequence[tuple[Sequence[int], Scored]]) -> Scored:
    """Join runs that were scored on different texts. Each part comes with its runs' places."""
    runs = sum(len(places) for places, _ in parts)
    scores, covariance = np.zeros(runs), np.zeros((runs, runs))
    for places, part in parts:
        scores[list(places)], covariance[np.ix_(places, places)] = part.scores, part.covariance
    return Scored(scores.tolist(), covariance, sum(part.texts for _, part in parts))


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values as Holm (1979) corrects them for their number."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return list(map(float, np.minimum(stepped, 1)[np.argsort(order)]))


def _scored_tallies(tallies: Sequence[NDArray[Any]], of_totals: Callable[[Any], Matrix]) -> Scored:
    """Leave out each text in turn.

    A bootstrap misses how much of macro-F1 hangs on the few texts of a rare label.
    """
    totals, texts = [tally.sum(axis=0) for tally in tallies], len(tallies[0])
    without = [of_totals(total - tally) for total, tally in zip(totals, tallies, strict=True)]
    covariance = np.atleast_2d(np.cov(without, bias=True)) * (texts - 1)
    return Scored([float(of_totals(total)) for total in totals], covariance, texts)


def _margin(sources: Sequence[_Source], level: float) -> float:
    """Return half the interval, with the sources' t weighted by variance (Cochran and Cox, 1957).

    Satterthwaite's degrees of freedom would err too often where a few seeds agree by luck.
    """
    from scipy.special import stdtrit

    variances, freedoms = np.array(sources).T
    if variances.sum() < ROUNDING**2:
        return 0.0
    return float(-stdtrit(freedoms, level / 2) @ variances / np.sqrt(variances.sum()))


def _training_sources(
    scored: Scored, first: Sequence[Repeat], second: Sequence[Repeat]
) -> tuple[list[_Source], float]:
    """Return what seeds and folds add, and how much of that the texts' variance holds too.

    A seed's score includes its luck with these very texts, which the jackknife also sees. And
    what a run has beyond its seed and its fold is in the spread of both, but counts once.
    """
    seeds = [[repeat.seed for repeat in repeats] for repeats in (first, second)]
    folds = [[repeat.fold for repeat in repeats] for repeats in (first, second)]
    by_seed, by_fold, by_run = _deviations(*seeds), _deviations(*folds), _residuals(first, second)
    scores, matrices = np.array(scored.scores), (by_seed, by_fold, by_run)
    of_seeds, of_folds, of_runs = (np.square(matrix @ scores).sum() for matrix in matrices)
    seed_noise, fold_noise, run_noise = (
        np.trace(matrix @ scored.covariance @ matrix.T) for matrix in matrices
    )
    of_folds, fold_noise = max(of_folds - of_runs, 0), max(fold_noise - run_noise, 0)
    if (count := max(len(set(levels)) for levels in folds)) > 1:
        # Folds share most of their training texts, and so agree too well (Nadeau and Bengio, 2003).
        of_folds += max(of_folds - fold_noise, 0) * count / (count - 1)
    sources = [
        *_by_system(of_seeds, by_seed * scores, seeds),
        *_by_system(of_folds, by_fold * scores, folds),
    ]
    return sources, seed_noise + fold_noise


def _by_system(variance: float, terms: Matrix, levels: Sequence[Levels]) -> list[_Source]:
    """Share a variance out by each system's own spread, since one may have fewer seeds."""
    spreads = [np.square(part.sum(axis=1)).sum() for part in np.hsplit(terms, [len(levels[0])])]
    return [
        _Source(variance * spread / sum(spreads), len(set(system_levels)) - 1)
        for spread, system_levels in zip(spreads, levels, strict=True)
        if spread > ROUNDING**2
    ]


def _deviations(first: Levels, second: Levels) -> Matrix:
    """Return [levels, runs], which takes the scores to each level's pull on the difference.

    The squared pulls add up to the variance of a paired t-test where the systems have the same
    levels, and to that of Welch's test where they have none in common.
    """
    blocks = []
    for sign, levels in ((1, first), (-1, second)):
        count, members = len(set(levels)), _members(levels, [*first, *second])
        centred = members - members.mean(axis=1, keepdims=True)
        blocks.append(sign * centred / len(levels) * np.sqrt(count / max(count - 1, 1)))
    return np.hstack(blocks)


def _residuals(first: Sequence[Repeat], second: Sequence[Repeat]) -> Matrix:
    """Return `_deviations` for each pair of a seed and a fold, less what either does alone."""
    blocks = []
    for sign, repeats in ((1, first), (-1, second)):
        factors = np.vstack([_members(levels, levels) for levels in zip(*repeats, strict=True)])
        residuals = np.eye(len(repeats)) - np.linalg.pinv(factors, rtol=ROUNDING) @ factors
        cells = len(set(repeats))
        freedom = max(cells - int(np.linalg.matrix_rank(factors)), 1)
        scale = sign * np.sqrt(cells / freedom) / len(repeats)
        blocks.append(scale * _members(repeats, [*first, *second]) @ residuals)
    return np.hstack(blocks)


def _members(levels: Levels, all_levels: Levels) -> Matrix:
    """Return [distinct levels, runs], with 1 where the run has that level."""
    distinct = dict.fromkeys(all_levels)
    return np.array([[level == wanted for level in levels] for wanted in distinct], float)
