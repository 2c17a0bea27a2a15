"""The TF-IDF baseline counts character n-grams."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from safetensors.numpy import load_file, save_file
from scipy.special import expit, logit
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression

from persuasion.base.errors import UserError
from persuasion.base.files import write_json
from persuasion.config.settings import Settings
from persuasion.data.examples import Split
from persuasion.data.taxonomy import Taxonomy
from persuasion.scoring.metrics import ratio
from persuasion.scoring.scores import Probabilities
from persuasion.systems.base import Session, System


class Tfidf(System):
    """The system fits a logistic regression per label, on TF-IDF of character 2- to 5-grams."""

    uses_metric, refits, weighs, learns_length = False, True, True, True

    def __init__(
        self,
        settings: Settings,
        taxonomy: Taxonomy,
        c: PositiveFloat = 10.0,
        max_features: PositiveInt = 100_000,
    ) -> None:
        super().__init__(settings, taxonomy)
        self.c = c
        self.weighting = TfidfTransformer(sublinear_tf=True)
        self.counter = CountVectorizer(
            analyzer="char_wb",
            ngram_range=(2, 5),
            lowercase=False,  # that is the style's choice
            dtype=np.float64,
            max_features=max_features,
        )

    @property
    def multilingual(self) -> bool:
        return False

    def fit(self, train: Split, validation: Split, session: Session) -> dict[str, Any]:
        if not any(text.strip() for text in train.texts):
            raise UserError("Every training text is empty. Check data.text_column.")
        features = self.weighting.fit_transform(self.counter.fit_transform(train.texts))
        targets = self.taxonomy.encode(train.gold)
        self.weight = np.zeros((features.shape[1], len(self.taxonomy)), dtype=np.float32)
        weights = np.ones(targets.shape) if session.weights is None else session.weights
        if session.offsets is not None:  # liblinear takes none, and lighter positives do the same
            weights = weights * np.exp(-session.offsets * targets)
        shares = ratio((weights * targets).sum(axis=0), weights.sum(axis=0))
        self.bias = logit(shares).astype(np.float32)  # stays for a constant label
        for label in np.flatnonzero(np.isfinite(self.bias)):
            regression = LogisticRegression(
                C=self.c, solver="liblinear", dual=True, max_iter=5000, random_state=0
            )
            rows = np.flatnonzero(weights[:, label])
            inputs = features if len(rows) == len(train) else features[rows]
            regression.fit(inputs, targets[rows, label], weights[rows, label])
            self.weight[:, label], self.bias[label] = regression.coef_[0], regression.intercept_[0]
        return {"features": features.shape[1]}

    def score(self, texts: Sequence[str]) -> Probabilities:
        features = self.weighting.transform(self._counts(texts))
        return expit(features @ self.weight + self.bias).astype(np.float32)

    def _counts(self, texts: Sequence[str]) -> Any:
        """Count each text's n-grams. None spans two words, so each distinct word is cut once."""
        if not any(map(str.split, texts)):
            return self.counter.transform(texts)
        words = CountVectorizer(analyzer=str.split)
        return words.fit_transform(texts) @ self.counter.transform(sorted(words.vocabulary_))

    def save(self, folder: Path) -> None:
        write_json(folder / "ngrams.json", self.counter.get_feature_names_out().tolist())
        tensors = {"weight": self.weight, "bias": self.bias, "idf": self.weighting.idf_}
        save_file(tensors, folder / "tfidf.safetensors")

    def load(self, folder: Path) -> None:
        tensors = load_file(folder / "tfidf.safetensors")
        self.weight, self.bias = tensors["weight"], tensors["bias"]
        ngrams = json.loads((folder / "ngrams.json").read_text(encoding="utf-8"))
        self.counter.set_params(vocabulary=ngrams)
        self.weighting.idf_ = tensors["idf"]
