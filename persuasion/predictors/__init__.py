"""Whatever scores examples is a `Predictor`. Styles, windows and ensembles wrap others."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from persuasion.data.examples import Split
from persuasion.scoring.output import Output


class Predictor(ABC):
    @abstractmethod
    def infer(self, examples: Split, words: bool = False) -> Output:
        """An example's output depends on that example alone. `words` needs a model of spans."""

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        """Whether each text is longer than it reads."""
        return [False] * len(texts)

    @property
    def learns_length(self) -> bool:
        """Whether it misjudges a text that is much longer than those it was trained on."""
        return False

    @property
    def multilingual(self) -> bool:
        """Whether it may be able to read a language that it was not trained on."""
        return True
