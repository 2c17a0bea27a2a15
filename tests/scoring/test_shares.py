import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import hypergeom

from persuasion.scoring import shares
from persuasion.scoring.shares import Totals

RATES = np.array([0.02, 0.05, 0.2, 0.5, 0.9])


def population(texts, skill, seed=0):
    random = np.random.default_rng(seed)
    gold = random.permuted(np.arange(texts)[:, None] < RATES * texts, axis=0)
    return gold, expit(skill * gold + random.normal(-1, 1, gold.shape)).astype(np.float32)


@pytest.mark.parametrize(
    ("skill", "labelled", "widest"), [(0, 200, 1.0), (3, 200, 0.85), (3, 25, 1.0)]
)
def test_intervals_cover_the_truth_and_are_no_wider_than_the_samples_alone(skill, labelled, widest):
    gold, scores = population(4000, skill)
    random, totals, covered, widths = np.random.default_rng(1), Totals.of(scores), [], []
    for _ in range(600):
        rows = random.choice(len(gold), labelled, replace=False)
        ours, alone = (
            shares.estimate(gold[rows], scores[rows], totals),
            shares.alone(gold[rows], 4000),
        )
        covered.append((ours.low <= RATES) & (ours.high >= RATES))
        widths.append([ours.high - ours.low, alone.high - alone.low])
    assert np.mean(covered, axis=0).min() >= 0.93
    assert np.divide(*np.mean(widths, axis=0).sum(axis=1)) <= widest + 0.002


@pytest.mark.parametrize("labelled", [3, 10, 40, 200])
def test_without_a_model_the_exact_coverage_is_over_93_in_100_for_every_share(labelled):
    found = np.arange(labelled + 1)
    low, high = shares.alone(np.arange(labelled)[:, None] < found, 1000)[1:]
    for count in range(20, 981, 3):
        covers = (low <= count / 1000 + 1e-9) & (high >= count / 1000 - 1e-9)
        assert hypergeom.pmf(found, 1000, count, labelled)[covers].sum() >= 0.93


def test_the_estimate_is_that_of_ppi_plus_plus():
    gold, scores = population(1000, 2)
    true, said, rest = gold[:200].astype(float), scores[:200], scores[200:]
    covariance = ((true - true.mean(0)) * (said - said.mean(0))).mean(0)
    weight = (covariance / ((1 + 200 / 800) * scores.var(0, ddof=1))).clip(0, 1)
    expected = true.mean(0) + weight * (rest.mean(0) - said.mean(0))
    assert shares.estimate(gold[:200], said, Totals.of(scores)).value == pytest.approx(
        expected, abs=1e-6
    )


@given(st.integers(0, 60), st.integers(0, 200), st.floats(0, 6), st.integers(0, 99))
def test_an_interval_holds_its_share_and_only_what_the_labels_allow(labelled, more, skill, seed):
    gold, scores = population(texts := max(labelled + more, 1), skill, seed)
    value, low, high = shares.estimate(gold[:labelled], scores[:labelled], Totals.of(scores))
    found = gold[:labelled].sum(axis=0)
    assert (found / texts <= low + 1e-9).all() and (
        high <= 1 - (labelled - found) / texts + 1e-9
    ).all()
    assert (low <= value + 1e-9).all() and (value <= high + 1e-9).all()
    assert (high > low + 1e-9).all() == (labelled < texts)


def test_a_label_that_the_sample_lacks_may_still_be_there_and_an_unjudged_one_is_unknown():
    gold = np.ma.MaskedArray(np.zeros((200, 2), bool), [[False, True]] * 200)
    _, low, high = shares.alone(gold, 100_000)
    assert low.tolist() == [0, 0] and 0.013 < high[0] < 0.02 and high[1] == 1


def test_the_further_labels_halve_an_interval():
    def width(labelled):
        found = shares.alone(np.arange(labelled)[:, None] < 0.3 * labelled, 3000)
        return (found.high - found.low)[0]

    assert width(200 + int(shares.more_to_halve(np.array(200), 3000))) == pytest.approx(
        width(200) / 2, rel=0.03
    )
