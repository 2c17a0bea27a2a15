"""This module applies a model's style to texts, and moves offsets back to the originals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from persuasion.data.examples import Split
from persuasion.data.offsets import Alignment
from persuasion.data.styles import Style
from persuasion.predictors import Predictor
from persuasion.scoring.output import Output


@dataclass
class Styled(Predictor):
    """This predictor takes texts as they were written, for one that learnt them in a style."""

    inner: Predictor
    style: Style

    def infer(self, examples: Split, words: bool = False) -> Output:
        styled = replace(examples, texts=list(map(self.style, examples.texts)), spans=None)
        output = self.inner.infer(styled, words)
        if output.words is None:
            return output
        moved = [
            word_scores._replace(offsets=Alignment(self.style, text).original(word_scores.offsets))
            for text, word_scores in zip(examples.texts, output.words, strict=True)
        ]
        return replace(output, words=moved)

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        return self.inner.is_cut(list(map(self.style, texts)))

    @property
    def learns_length(self) -> bool:
        return self.inner.learns_length

    @property
    def multilingual(self) -> bool:
        return self.inner.multilingual
