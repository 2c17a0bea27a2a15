"""Examples as a model takes them: in pieces of tokens, and with their spans."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from operator import getitem

import numpy as np

from persuasion.data.examples import Spans, Split
from persuasion.data.offsets import Offsets
from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in
from persuasion.data.windows import windows
from persuasion.models.tokenizing import Tokenizing, Tokens
from persuasion.scoring.output import Output
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.word_scores import WordScores

CHARACTERS_A_TOKEN = 5  # a first guess at how much fits a window

OfTokens = dict[int, Probabilities] | None  # to be filled with the scores of each piece's tokens


@dataclass
class Encoded:
    """A text is one piece, or under `model.windows` as many as it needs."""

    texts: Sequence[Tokens]  # the pieces
    targets: np.ndarray  # [examples, labels]: their labels, or a teacher's probabilities
    firsts: Sequence[int] | None = None  # each example's first piece, and then their number
    # The rest is for a head that scores tokens.
    offsets: Sequence[Offsets] | None = None  # of each piece's tokens, in its whole text
    examples: Split | None = None
    taxonomy: Taxonomy | None = None
    # These are for training on a mixture: `Session.weights` and `Session.offsets`.
    weights: Probabilities | None = None
    shifts: Probabilities | None = None

    @classmethod
    def of(
        cls,
        examples: Split,
        taxonomy: Taxonomy,
        tokenizer: Tokenizing,
        in_windows: bool,
        located: bool,
    ) -> "Encoded":
        targets = taxonomy.encode(examples.labels or [()] * len(examples))
        size = CHARACTERS_A_TOKEN * tokenizer.max_length
        long = tokenizer.is_cut(examples.texts) if in_windows else [False] * len(examples)
        cuts = [
            list(windows(text, size, tokenizer.fits)) if is_long else [(0, len(text))]
            for text, is_long in zip(examples.texts, long, strict=True)
        ]
        pieces = [
            t[start:end] for t, own in zip(examples.texts, cuts, strict=True) for start, end in own
        ]
        firsts = np.cumsum([0, *map(len, cuts)]).tolist()
        if not located:
            return cls(tokenizer(pieces), targets, firsts)
        starts = (start for own in cuts for start, _ in own)
        offsets = [
            one + start for one, start in zip(tokenizer.offsets(pieces), starts, strict=True)
        ]
        return cls(tokenizer(pieces), targets, firsts, offsets, examples, taxonomy)

    def __len__(self) -> int:
        return len(self.targets)

    def pieces(self, example: int) -> range:
        return (
            range(*self.firsts[example : example + 2])
            if self.firsts
            else range(example, example + 1)
        )

    @cached_property
    def owners(self) -> list[int]:
        return [example for example in range(len(self)) for _ in self.pieces(example)]

    @property
    def frequencies(self) -> Probabilities:
        """Each label's among the examples that speak for it, with half an example on each side."""
        targets = self.targets.astype(np.float32)
        weights = np.ones_like(targets) if self.weights is None else self.weights
        natural = targets if self.shifts is None else targets * np.exp(-self.shifts)
        positives, negatives = ((weights * one).sum(axis=0) for one in (natural, 1 - targets))
        return (positives + 0.5) / (positives + negatives + 1)

    @cached_property
    def known(self) -> LabelMatrix:
        assert self.examples and self.taxonomy
        return known_in(self.examples.target_matrix(self.taxonomy))

    @cached_property
    def spans(self) -> Sequence[Spans | None]:
        return (self.examples and self.examples.spans) or [None] * len(self)

    def token_targets(self, piece: int) -> tuple[LabelMatrix, LabelMatrix]:
        """[tokens, labels], closed under ancestors; and [labels], those that the spans speak for.

        A label that the text has, but no span of it, may be anywhere.
        """
        assert self.offsets and self.examples and self.taxonomy
        owner, (starts, ends) = self.owners[piece], self.offsets[piece].T
        targets = np.zeros((len(starts), len(self.taxonomy)), dtype=bool)
        if (spans := self.spans[owner]) is None:
            return targets, np.zeros(len(self.taxonomy), dtype=bool)
        for span in spans:
            inside = (starts < span.end) & (ends > span.start) & (starts < ends)
            targets[inside, self.taxonomy.index[span.label]] = True
        unmarked = set(self.examples.gold[owner]) - self.taxonomy.closure(s.label for s in spans)
        return self.taxonomy.close(targets), self.known[owner] & ~self.taxonomy.encode([unmarked])[
            0
        ]

    @cached_property
    def token_counts(self) -> tuple[int, np.ndarray]:
        """The tokens of the texts that have been marked, and how many of them have each label."""
        marked = [piece for piece, owner in enumerate(self.owners) if self.spans[owner] is not None]
        positives = (self.token_targets(piece)[0].sum(axis=0) for piece in marked)
        return sum(len(self.texts[piece]) for piece in marked), sum(positives, 0 * self.targets[0])

    def scored(
        self, rows: Sequence[int], score: Callable[[Sequence[Tokens], OfTokens], Probabilities]
    ) -> Output:
        """A label's score is its highest in any piece. Words are scored if the data has offsets."""
        pieces = [piece for row in rows for piece in self.pieces(row)]
        bounds = np.cumsum([0, *(len(self.pieces(row)) for row in rows)])
        of_tokens: OfTokens = {} if self.offsets else None
        texts = [self.texts[piece] for piece in pieces]
        scores = score(texts, of_tokens)
        scores = np.maximum.reduceat(scores, bounds[:-1]) if len(pieces) > len(rows) else scores
        if of_tokens is None:
            return Output(scores)
        own = ([of_tokens[at] for at in range(*ends)] for ends in pairwise(bounds))
        return Output(scores, list(map(self._words, rows, own)))

    def _words(self, row: int, of_pieces: Sequence[Probabilities]) -> WordScores:
        """Where two windows overlap, each speaks for the half that is nearer to its middle."""
        assert self.offsets and self.examples
        offsets = [self.offsets[piece] for piece in self.pieces(row)]
        middles = [int(one.max() + following.min()) // 2 for one, following in pairwise(offsets)]
        bounds = pairwise([0, *accumulate(middles, max), sys.maxsize])
        kept = [
            (low <= one[:, 0]) & (one[:, 0] < high)
            for one, (low, high) in zip(offsets, bounds, strict=True)
        ]
        joined = (np.concatenate(list(map(getitem, each, kept))) for each in (offsets, of_pieces))
        return WordScores.of_tokens(self.examples.texts[row], *joined)
