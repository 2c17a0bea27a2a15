"""Krippendorff's alpha, against its author's examples, a library and known truths."""

import krippendorff
import numpy as np
import pytest

from persuasion.scoring import agreement


def votes_of(*coders):
    """A coder is a string with a digit for each text, or a dot for one that they left out."""
    return np.array(
        [[text.count(value) for value in "012345"] for text in zip(*coders, strict=True)]
    )


def test_alpha_is_that_of_the_published_examples():
    """They are examples A and C of Krippendorff (2011)."""
    assert agreement.alpha(votes_of("0100000010", "1110010000")) == pytest.approx(0.095, abs=5e-4)
    with_gaps = votes_of("123321412...", "1233224125.3", ".3332342251.", "12332441251.")
    assert agreement.alpha(with_gaps) == pytest.approx(0.743, abs=5e-4)


@pytest.mark.parametrize("seed", range(20))
def test_alpha_is_that_of_a_library(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(2, 6), 60
    answers = (random.random(60) < 0.3) ^ (random.random(shape) < random.uniform(0, 0.5))
    answers = np.where(random.random(shape) < 0.3, np.nan, answers)
    measured = agreement.on_a_label((answers == 1).sum(axis=0), np.isfinite(answers).sum(axis=0))
    expected = krippendorff.alpha(answers, level_of_measurement="nominal")
    assert measured.alpha == pytest.approx(expected) and measured.low <= expected + 1e-9


def test_a_label_that_nobody_gave_has_none_and_three_agreements_prove_little():
    two = np.full(50, 2)
    assert agreement.on_a_label(0 * two, two) is None
    value, low, high = agreement.on_a_label(2 * (np.arange(50) < 3), two)
    assert value == high == 1 and low < 0.667


@pytest.mark.parametrize(
    ("texts", "coders", "share", "alpha"),
    [(50, 2, 0.3, 0.6), (100, 2, 0.05, 0.4), (60, 3, 0.2, 0.8)],
)
def test_the_interval_covers_the_truth(texts, coders, share, alpha):
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        truth, guesses = random.random(texts) < share, random.random((coders, texts)) < share
        answers = np.where(random.random(guesses.shape) < np.sqrt(alpha), truth, guesses)
        if measured := agreement.on_a_label(answers.sum(axis=0), np.full(texts, coders)):
            covered.append(measured.low <= alpha <= measured.high)
    assert np.mean(covered) >= 0.92
