"""What a predictor says of some examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from persuasion.data.offsets import Offsets
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.word_scores import WordScores


class Windows(NamedTuple):
    """Of one text."""

    offsets: Offsets
    scores: Probabilities  # [windows, labels]


@dataclass(frozen=True)
class Output:
    """Each example's probabilities, and where there are any, those of its words and windows."""

    scores: Probabilities  # [examples, labels]
    words: Sequence[WordScores] | None = None  # one for each text, from a model of spans
    windows: Sequence[Windows | None] | None = None  # None for a text that was read at once
    unanswered: Sequence[str | None] | None = None  # why a text's scores are only a guess

    @property
    def reasons(self) -> Sequence[str | None]:
        return self.unanswered or [None] * len(self.scores)

    @classmethod
    def joined(cls, parts: Sequence["Output"]) -> "Output":
        """The examples of one part after another."""
        words = [one for part in parts for one in part.words or ()]
        windows = [one for part in parts for one in part.windows or [None] * len(part.scores)]
        scores = np.concatenate([part.scores for part in parts])
        reasons = [one for part in parts for one in part.reasons]
        has_words = all(part.words for part in parts)
        return cls(scores, words if has_words else None, windows, reasons if any(reasons) else None)
