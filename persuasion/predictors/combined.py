"""This module combines predictors in the way that runs' stored scores are combined."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from persuasion.data.examples import Split, in_chunks
from persuasion.predictors import Predictor
from persuasion.scoring.decisions import Decision
from persuasion.scoring.mixing import Mixer
from persuasion.scoring.output import Output, Windows
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.word_scores import WordScores

CHARACTERS_AT_ONCE = 24_000  # members that share frozen layers hold their output for so many
OVERHEAD_A_TEXT = 20  # characters, so that a chunk of very short texts stays small


class Member(NamedTuple):
    """A member of an ensemble has a decision of its own, by which it votes."""

    predictor: Predictor
    decision: Decision


@dataclass
class Ensemble(Predictor):
    """An ensemble mixes its members' scores, and averages the word scores of those with spans."""

    members: Sequence[Member]
    mixer: Mixer

    def infer(self, examples: Split, words: bool = False) -> Output:
        sizes, parts = [len(text) + OVERHEAD_A_TEXT for text in examples.texts], []
        for rows in in_chunks(range(len(examples)), CHARACTERS_AT_ONCE, sizes.__getitem__):
            part = examples.take(rows)
            outputs = [
                member.predictor.infer(part, words and member.decision.has_spans)
                for member in self.members
            ]
            no_windows = [None] * len(rows)
            windows = zip(*(output.windows or no_windows for output in outputs), strict=True)
            scores = self._mixed([output.scores for output in outputs])
            means = WordScores.means([output.words for output in outputs])
            reasons = zip(*(output.reasons for output in outputs), strict=True)
            unanswered = [next(filter(None, of_a_text), None) for of_a_text in reasons]
            parts.append(Output(scores, means, list(map(self._windows, windows)), unanswered))
        return Output.joined(parts)

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        of_members = (member.predictor.is_cut(texts) for member in self.members)
        return list(map(any, zip(*of_members, strict=True)))

    def _mixed(self, of_members: Sequence[Probabilities]) -> Probabilities:
        pairs = zip(self.members, of_members, strict=True)
        return self.mixer([(scores, member.decision(scores)) for member, scores in pairs])

    def _windows(self, of_members: Sequence[Windows | None]) -> Windows | None:
        """Mix the members' windows. If they differ, the first's say where a label was found."""
        if not (leading := next(filter(None, of_members), None)):
            return None
        scores = []
        for windows in of_members:
            if not (windows and np.array_equal(windows.offsets, leading.offsets)):
                return leading
            scores.append(windows.scores)
        return leading._replace(scores=self._mixed(scores))
