"""This package holds `Predictor`, and the styles, windows and ensembles that wrap one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from persuasion.data.examples import Split
from persuasion.scoring.output import Output


class Predictor(ABC):
    """A predictor is whatever turns examples into an `Output`."""

    @abstractmethod
    def infer(self, examples: Split, words: bool = False) -> Output:
        """Score the examples, and with `words` their words, which needs a model of spans.

        An example's output depends on that example alone.
        """

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        """Return for each text whether it is longer than the predictor reads."""
        return [False] * len(texts)

    @property
    def learns_length(self) -> bool:
        """This says whether it misjudges a text much longer than those it was trained on."""
        return False

    @property
    def multilingual(self) -> bool:
        """This says whether it may be able to read a language that it was not trained on."""
        return True
