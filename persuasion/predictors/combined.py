"""A predictor that combines others, as a run's stored scores are combined."""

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


class Member(NamedTuple):
    predictor: Predictor
    decision: Decision


@dataclass
class Ensemble(Predictor):
    members: Sequence[Member]
    mixer: Mixer

    def infer(self, examples: Split, words: bool = False) -> Output:
        """The words' scores are the mean of the members that learnt spans."""
        sizes, parts = [len(text) + 20 for text in examples.texts], []
        for rows in in_chunks(range(len(examples)), CHARACTERS_AT_ONCE, sizes.__getitem__):
            part = examples.take(rows)
            each = [
                one.predictor.infer(part, words and one.decision.has_spans) for one in self.members
            ]
            windows = zip(*(one.windows or [None] * len(rows) for one in each), strict=True)
            scores = self._mixed([one.scores for one in each])
            means = WordScores.means([one.words for one in each])
            reasons = zip(*(one.reasons for one in each), strict=True)
            unanswered = [next(filter(None, own), None) for own in reasons]
            parts.append(Output(scores, means, list(map(self._windows, windows)), unanswered))
        return Output.joined(parts)

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        each = (member.predictor.is_cut(texts) for member in self.members)
        return list(map(any, zip(*each, strict=True)))

    def _mixed(self, scores: Sequence[Probabilities]) -> Probabilities:
        pairs = zip(self.members, scores, strict=True)
        return self.mixer([(own, member.decision(own)) for member, own in pairs])

    def _windows(self, of_members: Sequence[Windows | None]) -> Windows | None:
        """Where the members' windows differ, those of the first say where a label was found."""
        if not (first := next(filter(None, of_members), None)):
            return None
        alike = [one.scores for one in of_members if one and np.array_equal(one[0], first[0])]
        return first._replace(scores=self._mixed(alike)) if len(alike) == len(of_members) else first
