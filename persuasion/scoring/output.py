"""This module defines what a predictor returns for some examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from persuasion.data.offsets import Offsets
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.word_scores import WordScores


class Windows(NamedTuple):
    """Windows are the stretches in which one text was read, with the scores of each."""

    offsets: Offsets
    scores: Probabilities  # [windows, labels]


@dataclass(frozen=True)
class Output:
    """An output holds the probabilities of some texts, and any of their words and windows.

    A `System` that predicts spans returns one from `score`. Others may return only the array.

    Attributes:
        scores: The probabilities, as a float32 array of [texts, labels]. The columns are in the
            order of the taxonomy's `labels`.
        words: One `WordScores` for each text, from a model of spans, or else None.
        windows: For each text that was read in windows, their offsets and scores, and None for
            a text that was read at once. persuasion fills this in, so a system leaves it out.
        unanswered: For each text the reason why its scores are only a guess, or None where they
            are the model's answer. It may be left out if every text was answered.

    Examples:
        >>> import numpy as np
        >>> import persuasion
        >>> words = persuasion.WordScores(
        ...     offsets=np.array([[0, 3], [4, 8]]),
        ...     scores=np.array([[0.25, 0.0], [0.75, 0.5]], np.float32),
        ... )
        >>> output = persuasion.Output(words.scores.max(axis=0, keepdims=True), [words])
        >>> output.scores.tolist()
        [[0.75, 0.5]]
    """

    scores: Probabilities  # [examples, labels]
    words: Sequence[WordScores] | None = None  # one for each text, from a model of spans
    windows: Sequence[Windows | None] | None = None  # None for a text that was read at once
    unanswered: Sequence[str | None] | None = None  # why a text's scores are only a guess

    @property
    def reasons(self) -> Sequence[str | None]:
        """The reasons are `unanswered`, with an entry for each text even if all were answered."""
        return self.unanswered or [None] * len(self.scores)

    @classmethod
    def joined(cls, parts: Sequence["Output"]) -> "Output":
        """Concatenate the outputs of several batches of examples."""
        words = [text_words for part in parts for text_words in part.words or ()]
        windows = [
            text_windows
            for part in parts
            for text_windows in part.windows or [None] * len(part.scores)
        ]
        scores = np.concatenate([part.scores for part in parts])
        reasons = [reason for part in parts for reason in part.reasons]
        has_words = all(part.words for part in parts)
        return cls(scores, words if has_words else None, windows, reasons if any(reasons) else None)
