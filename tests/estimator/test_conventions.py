"""scikit-learn's own checks. They make up numbers, so each row of those is spelt out as a text."""

import numpy as np

from persuasion import Classifier


class OfNumbers(Classifier):
    def fit(self, X, y=None):
        return super().fit(spelt(X), y)

    def _judged(self, X):
        return super()._judged(spelt(X))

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
