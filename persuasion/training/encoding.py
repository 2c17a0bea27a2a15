"""Examples become pieces of tokens, and the pieces' scores become an `Output`."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from persuasion.data.examples import Spans, Split
from persuasion.data.offsets import Offsets
from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in
from persuasion.data.windows import windows
from persuasion.models.base_tokenizer import BaseTokenizer, Tokens
from persuasion.scoring.output import Output
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.word_scores import WordScores

CHARACTERS_A_TOKEN = 5  # a first guess at how much fits a window

TokenScores = dict[int, Probabilities] | None  # to be filled with each piece's [tokens, labels]


@dataclass
class EncodedSplit:
    """An encoded split holds examples as a model takes them, and needs no torch.

    An example is one piece of tokens, or under `model.windows` as many as it needs.
    """

    examples: Split
    taxonomy: Taxonomy
    texts: Sequence[Tokens]  # the tokens of each piece
    piece_starts: Sequence[int]  # each example's first piece, and then the number of pieces
    targets: np.ndarray  # [examples, labels]: their labels, or a teacher's probabilities
    # Only for a head that scores tokens: where each piece's tokens are in its whole text.
    offsets: Sequence[Offsets] | None
    # These are for training on a mixture: `Session.weights` and `Session.offsets`.
    weights: Probabilities | None = None
    logit_offsets: Probabilities | None = None

    @classmethod
    def of(
        cls,
        examples: Split,
        taxonomy: Taxonomy,
        tokenizer: BaseTokenizer,
        in_windows: bool,
        with_offsets: bool,
    ) -> "EncodedSplit":
        """Tokenise the examples. A long text is read in windows if `in_windows`, and else cut."""
        size = CHARACTERS_A_TOKEN * tokenizer.max_length
        too_long = tokenizer.is_cut(examples.texts) if in_windows else [False] * len(examples)
        pieces, text_starts, piece_starts = [], [], [0]
        for text, is_long in zip(examples.texts, too_long, strict=True):
            for start, end in windows(text, size, tokenizer.fits) if is_long else [(0, len(text))]:
                pieces.append(text[start:end])
                text_starts.append(start)
            piece_starts.append(len(pieces))
        offsets = (
            list(map(np.add, tokenizer.offsets(pieces), text_starts)) if with_offsets else None
        )
        targets = taxonomy.encode(examples.labels or [()] * len(examples))
        return cls(examples, taxonomy, tokenizer(pieces), piece_starts, targets, offsets)

    def __len__(self) -> int:
        return len(self.targets)

    def pieces(self, example: int) -> range:
        """Return the indexes in `texts` of an example's pieces."""
        return range(self.piece_starts[example], self.piece_starts[example + 1])

    @cached_property
    def owners(self) -> list[int]:
        """Each piece belongs to the example with this index."""
        return [example for example in range(len(self)) for _ in self.pieces(example)]

    @property
    def frequencies(self) -> Probabilities:
        """Each label is this frequent among the examples that speak for it.

        Half an example is added on each side.
        """
        targets = self.targets.astype(np.float32)
        weights = np.ones_like(targets) if self.weights is None else self.weights
        unshifted = targets if self.logit_offsets is None else targets * np.exp(-self.logit_offsets)
        positives = (weights * unshifted).sum(axis=0)
        negatives = (weights * (1 - targets)).sum(axis=0)
        return (positives + 0.5) / (positives + negatives + 1)

    @cached_property
    def is_judged(self) -> LabelMatrix:
        """An example is judged for a label if its truth there is known, [examples, labels]."""
        return known_in(self.examples.target_matrix(self.taxonomy))

    @cached_property
    def spans(self) -> Sequence[Spans | None]:
        """An example has None here if nobody marked it, or if no tokens are to be scored."""
        return (self.examples.spans if self.offsets else None) or [None] * len(self)

    def token_targets(self, piece: int) -> tuple[LabelMatrix, LabelMatrix]:
        """Return a piece's targets, [tokens, labels], and which labels its spans speak for.

        The targets are closed under ancestors. A label that the text has, but no span of it, may
        be anywhere.
        """
        assert self.offsets
        taxonomy, owner, (starts, ends) = self.taxonomy, self.owners[piece], self.offsets[piece].T
        targets = np.zeros((len(starts), len(taxonomy)), dtype=bool)
        if (spans := self.spans[owner]) is None:
            return targets, np.zeros(len(taxonomy), dtype=bool)
        for span in spans:
            inside = (starts < span.end) & (ends > span.start) & (starts < ends)
            targets[inside, taxonomy.index[span.label]] = True
        unmarked = set(self.examples.gold[owner]) - taxonomy.closure(span.label for span in spans)
        return taxonomy.close(targets), self.is_judged[owner] & ~taxonomy.encode([unmarked])[0]

    @cached_property
    def marked_tokens(self) -> int:
        """The texts whose spans have been marked have this many tokens."""
        pieces = zip(self.texts, self.owners, strict=True)
        return sum(len(text) for text, owner in pieces if self.spans[owner] is not None)

    @property
    def token_frequencies(self) -> Probabilities:
        """Each label is this frequent among the marked tokens, with half a token on each side."""
        positives = [self.token_targets(piece)[0].sum(axis=0) for piece in range(len(self.texts))]
        return (np.sum(positives, axis=0) + 0.5) / (self.marked_tokens + 1)

    def scored(
        self, rows: Sequence[int], score: Callable[[Sequence[Tokens], TokenScores], Probabilities]
    ) -> Output:
        """Return the output for these examples, from a function that scores their pieces.

        A label's score is its highest in any piece. Words are scored if there are `offsets`.
        """
        pieces = [piece for row in rows for piece in self.pieces(row)]
        bounds = np.cumsum([0, *(len(self.pieces(row)) for row in rows)])
        token_scores: TokenScores = {} if self.offsets else None
        scores = score([self.texts[piece] for piece in pieces], token_scores)  # [pieces, labels]
        if len(pieces) > len(rows):
            scores = np.maximum.reduceat(scores, bounds[:-1])  # [rows, labels]
        if token_scores is None:
            return Output(scores)
        by_row = ([token_scores[piece] for piece in range(*ends)] for ends in pairwise(bounds))
        return Output(scores, list(map(self._word_scores, rows, by_row)))

    def _word_scores(self, row: int, token_scores: Sequence[Probabilities]) -> WordScores:
        """Join the pieces. Of an overlap, each window speaks for the half nearer to its middle."""
        assert self.offsets
        offsets = [self.offsets[piece] for piece in self.pieces(row)]
        middles = [int(left.max() + right.min()) // 2 for left, right in pairwise(offsets)]
        bounds = [0, *accumulate(middles, max), sys.maxsize]
        counts = [len(piece) for piece in offsets]
        tokens, scores = np.concatenate(offsets), np.concatenate(token_scores)
        low, high = np.repeat(bounds[:-1], counts), np.repeat(bounds[1:], counts)
        speaks = (low <= tokens[:, 0]) & (tokens[:, 0] < high)
        return WordScores.of_tokens(self.examples.texts[row], tokens[speaks], scores[speaks])
