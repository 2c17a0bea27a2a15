"""Shares of stratified samples, and differences between many groups, against known truths."""

import numpy as np
import pytest
from scipy.special import expit

from persuasion.analysis import design
from persuasion.analysis.collection import Collection
from persuasion.analysis.estimating import CellTotals, Estimator, Sample
from persuasion.analysis.grouping import Grouping
from persuasion.data.taxonomy import Taxonomy


def flat(labels):
    return Taxonomy({f"label {number}": [] for number in range(labels)})


def population(sizes, rates):
    random = np.random.default_rng(0)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    gold = random.random((len(codes), rates.shape[1])) < rates[codes]
    scores = expit(2 * gold + random.normal(-1, 1, gold.shape)).astype(np.float32)
    by = Grouping(("outlet",), [(str(n),) for n in range(len(sizes))], codes)
    (cells := CellTotals([by], len(codes), rates.shape[1])).add_scores(0, scores)
    return by, cells, gold, scores


@pytest.mark.parametrize(("outlets", "each", "spread"), [(40, 5, 1.0), (40, 5, 0.25), (70, 2, 0.7)])
def test_a_few_texts_of_each_outlet_are_recognised_and_cover_the_truth(outlets, each, spread):
    random = np.random.default_rng(1)
    size = random.normal(size=outlets)
    rates = expit(np.array([-3, -1, 0.5]) + size[:, None] * [0.8, 1, -1])
    by, cells, gold, scores = population((100 * np.exp(spread * size)).astype(int) + 6, rates)
    collection, truth, covered = Collection("", "text", len(gold), [], [by]), gold.mean(0), []
    members = [np.flatnonzero(by.codes == code) for code in range(outlets)]
    for _ in range(300):
        rows = np.concatenate([random.choice(own, each, replace=False) for own in members]).tolist()
        strata = design.out_of_proportion(collection, rows)
        estimator = Estimator(flat(3), cells, Sample(rows, gold[rows], scores[rows], strata))
        _, low, high = estimator.shares(estimator.everything)
        covered.append((low <= truth) & (truth <= high) & (high - low < 0.3))
    assert np.mean(covered, axis=0).min() >= 0.93


def test_a_random_sample_is_seldom_taken_for_a_stratified_one():
    by, _, gold, _ = population(np.arange(20, 420, 10), np.zeros((40, 1)))
    random, collection = np.random.default_rng(2), Collection("", "text", len(gold), [], [by])
    samples = (random.choice(len(gold), 200, replace=False).tolist() for _ in range(300))
    assert sum(bool(design.out_of_proportion(collection, rows)) for rows in samples) <= 2


def test_without_a_true_difference_hardly_a_report_calls_one_clear():
    by, cells, gold, scores = population([2000] * 8, np.tile(np.linspace(0.03, 0.5, 20), (8, 1)))
    random, alarms = np.random.default_rng(3), 0
    for _ in range(60):
        rows = random.choice(len(gold), 400, replace=False).tolist()
        estimator = Estimator(flat(20), cells, Sample(rows, gold[rows], scores[rows], None))
        (found,) = estimator.breakdowns([by], np.ones(20, bool))
        alarms += any((one.shares.low * one.shares.high > 0).any() for one in found.differences)
    assert len(found.differences) == 28 and alarms <= 4
