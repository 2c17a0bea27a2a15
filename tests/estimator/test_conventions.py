"""scikit-learn's own checks. They make up numbers, so each row of those is spelt out as a text."""

import numpy as np
import pytest
from helpers import ROOT
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import check_is_fitted, validate_data

from persuasion import Classifier


class OfNumbers(Classifier):
    def fit(self, X, y=None):
        return super().fit(spelt(validate_data(self, X)), y)

    def _predict_both(self, X):
        check_is_fitted(self)
        return super()._predict_both(spelt(validate_data(self, X, reset=False)))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.one_d_array = True, False
        tags.input_tags.string = False
        return tags


def spelt(rows):
    def words(row):
        return " ".join(
            f"{'abcdefghij'[at % 10]}{round(one)}x {'klmnopqrst'[at % 10]}{round(one * 2)}y"
            for at, one in enumerate(row)
        )

    return [f"{words(row)} {row[0]:.5f}" for row in np.asarray(rows, float).tolist()]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_every_check_passes_that_the_manual_does_not_list_with_a_reason():
    manual, passed = (ROOT / "docs/guides/python.md").read_text(encoding="utf-8"), set()
    for estimator, check in estimator_checks_generator(OfNumbers("system=tfidf", "tracking=false")):
        if f"`{check.func.__name__}`" not in manual:
            check(estimator)
            passed.add(check.func.__name__)
    assert len(passed) >= 40
