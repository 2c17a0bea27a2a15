"""A system whose quality is known, for the tests of comparisons."""

import zlib

import numpy as np

from persuasion import System


class Lucky(System):
    """It reads a text's label off its first word, and errs by chance, which the seed decides.

    Its `trick` helps only if it is `weak`.
    """

    def __init__(self, settings, taxonomy, trick: bool = False, weak: bool = True):
        super().__init__(settings, taxonomy)
        self.errors = 0.45 if weak and not trick else 0.05
        self.luck = [settings.seed, settings.fold or 0, trick, weak]

    def fit(self, train, validation, session):
        return {}

    def score(self, texts):
        def scores(text):
            random = np.random.default_rng([*self.luck, zlib.crc32(text.encode())])
            is_named = np.array([text.startswith(label) for label in self.taxonomy.labels])
            return is_named ^ (random.random() < self.errors)

        return np.array([scores(text) for text in texts], dtype="float32")

    def save(self, folder):
        pass

    def load(self, folder):
        pass
