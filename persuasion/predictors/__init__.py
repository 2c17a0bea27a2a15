"""Whatever scores examples is a `Predictor`. Styles, windows and ensembles wrap others."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from persuasion.data.examples import Split
from persuasion.data.offsets import Offsets
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.word_scores import WordScores


class Windows(NamedTuple):
    """Of one text."""

    offsets: Offsets
    scores: Probabilities  # [windows, labels]


@dataclass(frozen=True)
class Output:
    scores: Probabilities  # [examples, labels]
    words: Sequence[WordScores] | None = None
    windows: Sequence[Windows | None] | None = None  # None for a text that was read at once


class Predictor(ABC):
    @abstractmethod
    def infer(self, examples: Split, words: bool = False) -> Output:
        """An example's output depends on that example alone. `words` needs a model of spans."""

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        """Whether each text is longer than it reads."""
        return [False] * len(texts)

    @property
    def multilingual(self) -> bool:
        """Whether it may be able to read a language that it was not trained on."""
        return True
