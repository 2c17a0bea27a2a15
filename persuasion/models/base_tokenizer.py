"""The tokenizers of torch models and of ONNX exports share one base class, which needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from persuasion.data.offsets import Offsets

Tokens = Sequence[int]
TEXTS_AT_ONCE = 4096  # the library keeps offsets and strings for each text that it is given
LONGEST_TOKEN = 30  # characters, on average over a text that is not freakish
MULTILINGUAL_VOCABULARY = 100_000  # tokens. That of one language has about half as many


class BaseTokenizer(ABC):
    """A tokenizer turns texts into tokens, cut at `max_length`. A subclass calls its library."""

    def __init__(self, max_length: int, pad: int) -> None:
        self.max_length, self.pad = max_length, pad
        # The cells of a sweep ask for the same few splits again and again.
        self._remembered = lru_cache(maxsize=16)(self._encode)

    def __call__(self, texts: Sequence[str]) -> list[Tokens]:
        return self._remembered(tuple(texts), self.max_length)

    def is_cut(self, texts: Sequence[str]) -> list[bool]:
        pairs = zip(texts, self(texts), strict=True)
        return [len(tokens) == self.max_length and not self.fits(text) for text, tokens in pairs]

    def fits(self, text: str) -> bool:
        return len(self._encode([text], self.max_length + 1)[0]) <= self.max_length

    def offsets(self, texts: Sequence[str]) -> list[Offsets]:
        """Return each token's offsets in its text. Those that the tokenizer adds are empty."""
        rows = self._rows(texts, self.max_length, offsets=True)
        return [np.array(row or [(0, 0)], np.int64) for row in rows]

    def _encode(self, texts: Sequence[str], max_length: int) -> list[Tokens]:
        rows = self._rows(texts, max_length, offsets=False)
        return [row or [self.pad] for row in rows]  # some give no token for an empty text

    def _rows(self, texts: Sequence[str], max_length: int, offsets: bool) -> Iterator[Any]:
        """Tokenise only a long text's start if that is enough: the library reads all it gets."""
        characters = LONGEST_TOKEN * max_length
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            chunk = texts[start : start + TEXTS_AT_ONCE]
            rows = self._cut([text[:characters] for text in chunk], max_length, offsets)
            for text, row in zip(chunk, rows, strict=True):
                enough = len(text) <= characters or len(row) == max_length
                yield row if enough else self._cut([text], max_length, offsets)[0]

    @abstractmethod
    def _cut(self, texts: list[str], max_length: int, offsets: bool) -> list[Any]:
        """Return each text's tokens, or their offsets."""
