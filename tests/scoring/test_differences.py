"""The paired test, against textbook tests and in simulation."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.significance import Design, outcomes
from persuasion.scoring.differences import Repeat, Scored, difference, holm


def of_seeds(first, second, noise=0.0):
    """Compare two systems, each given as its scores by seed."""
    scores = [*first.values(), *second.values()]
    scored = Scored(scores, noise**2 * np.eye(len(scores)), 500)
    return difference(scored, [*map(Repeat, first)], [*map(Repeat, second)])


def test_without_the_luck_of_texts_it_is_a_t_test():
    first, second = np.random.default_rng(0).normal([[0.6], [0.58]], 0.01, (2, 5))
    paired = stats.ttest_rel(first, second)
    found = of_seeds(dict(enumerate(first)), dict(enumerate(second)))
    assert found[1:] == pytest.approx((*paired.confidence_interval(), paired.pvalue))

    welch = stats.ttest_ind(first, second, equal_var=False).statistic
    unpaired = of_seeds(dict(enumerate(first)), dict(enumerate(second, 5)))
    assert unpaired.p == pytest.approx(2 * stats.t.sf(abs(welch), 4))
    deterministic = of_seeds(dict(enumerate(first)), {0: 0.58, 1: 0.58})
    assert deterministic.p == pytest.approx(stats.ttest_1samp(first, 0.58).pvalue)


def test_the_interval_leaves_out_zero_just_where_p_is_small():
    random, verdicts = np.random.default_rng(0), set()
    for _ in range(100):
        first, second = (
            dict(enumerate(random.normal(level, 0.01, random.integers(1, 6))))
            for level in (0.62, 0.6)
        )
        found, swapped = of_seeds(first, second, 0.01), of_seeds(second, first, 0.01)
        assert (found.p < 0.05) == (found.low > 0 or found.high < 0)
        assert swapped == pytest.approx((-found.value, -found.high, -found.low, found.p))
        verdicts.add(found.p < 0.05)
    assert verdicts == {True, False}


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.6, 0.7]) == pytest.approx([0.12, 0.05, 0.12, 1, 1])
    assert holm([]) == []


@pytest.mark.parametrize(
    "design",
    [
        Design(range(3), folds=3),
        Design(range(2), texts=500),
        Design([0], luck=0, metric="macro_f1"),
    ],
    ids=["seeds and folds", "two seeds", "rare labels"],
)
def test_at_most_5_in_100_equal_systems_are_called_different(design):
    assert outcomes(design.draw, 200, design.metric)[0] <= 0.05


def test_a_true_gain_is_found():
    assert outcomes(Design(gain=0.35).draw, 50)[0] >= 0.9
