"""This module holds a score for each word and label, as an evidence head gives and a run stores."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from persuasion.base.errors import damaged_run_error
from persuasion.base.files import atomic
from persuasion.data.offsets import Offsets
from persuasion.scoring.scores import Probabilities

LONGEST_WORD = 30


class WordScores(NamedTuple):
    """Word scores give the place of each word of one text, and its probability of each label.

    A `System` that learns spans returns one for each text, as the `words` of its `Output`. Runs
    of words that pass the span threshold become the predicted spans.

    Attributes:
        offsets: The start and end of each word, as an integer array of [words, 2]. They count
            the characters of the text that the system was given. The words are in order, and do
            not overlap.
        scores: The probabilities, as a float32 array of [words, labels]. The columns are in the
            order of the taxonomy's `labels`.

    Examples:
        >>> import re
        >>> import numpy as np
        >>> import persuasion
        >>> text = "Act now, fools"
        >>> offsets = np.array([word.span() for word in re.finditer("[A-Za-z]+", text)])
        >>> words = persuasion.WordScores(offsets, np.array([[0.1], [0.2], [0.9]], np.float32))
        >>> [text[start:end] for start, end in words.offsets[words.scores[:, 0] > 0.5]]
        ['fools']
    """

    offsets: Offsets  # in order, and apart
    scores: Probabilities  # [words, labels]

    @classmethod
    def of_tokens(cls, text: str, offsets: Offsets, scores: Probabilities) -> "WordScores":
        """Join tokens into words with their mean score, so that no span parts a word or emoji."""
        words: list[list[int]] = []
        members: list[list[int]] = []
        for token, (start, end) in enumerate(offsets.tolist()):
            piece = text[start:end]
            start, end = end - len(piece.lstrip()), start + len(piece.rstrip())
            if start >= end:
                continue
            while end < len(text) and _is_clinging(text[end]):  # a tokenizer may drop these
                end += 1
            if words and _continues_word(text, words[-1], start):
                words[-1][1] = max(end, words[-1][1])
                members[-1].append(token)
            else:
                words.append([start, end])
                members.append([token])
        means = np.array([scores[tokens].mean(axis=0) for tokens in members], np.float32)
        return cls(np.array(words, np.int64).reshape(-1, 2), means.reshape(-1, scores.shape[1]))

    def moved(self, characters: int) -> "WordScores":
        """Return the same words, so many characters further on."""
        return self._replace(offsets=self.offsets + characters)

    def parted_at(self, character: int) -> tuple["WordScores", "WordScores"]:
        """Split into the words that end by that character, and the others."""
        cut = int(np.searchsorted(self.offsets[:, 1], character, "right"))
        offsets, scores = self
        return WordScores(offsets[:cut], scores[:cut]), WordScores(offsets[cut:], scores[cut:])

    def coarse(self, floor: float) -> "WordScores":
        """Merge each run of words that have no score above the floor into one."""
        above = (self.scores > floor).any(axis=1)
        return self._joined(np.flatnonzero(above | np.r_[True, above][:-1]))

    def _joined(self, firsts: np.ndarray) -> "WordScores":
        if not len(firsts):
            return self
        ends = np.maximum.reduceat(self.offsets[:, 1], firsts)
        offsets = np.stack([self.offsets[firsts, 0], ends], axis=1)
        return WordScores(offsets, np.maximum.reduceat(self.scores, firsts))

    @classmethod
    def highest(cls, windows: Sequence["WordScores"]) -> "WordScores":
        """Merge the words of overlapping windows, keeping each label's highest score."""
        offsets, scores = map(np.concatenate, zip(*windows, strict=True))
        order = offsets[:, 0].argsort(kind="stable")
        reached = np.r_[0, np.maximum.accumulate(offsets[order, 1])][:-1]
        firsts = np.flatnonzero(offsets[order, 0] >= reached)
        return cls(offsets[order], scores[order])._joined(firsts)

    @classmethod
    def means(cls, members: Sequence[Sequence["WordScores"] | None]) -> "list[WordScores] | None":
        """Return each text's `mean` over the members that score words, or None if none does."""
        return list(map(cls.mean, zip(*filter(None, members), strict=True))) or None

    @classmethod
    def mean(cls, members: Sequence["WordScores"]) -> "WordScores":
        """Average the members' scores of one text.

        Their words may differ. Each stretch gets the mean of the members that read it.
        """
        cuts = np.unique(np.concatenate([member.offsets for member in members]))
        stretches = np.stack([cuts[:-1], cuts[1:]], axis=1)
        total = np.zeros((len(stretches), members[0].scores.shape[1]), np.float32)
        readers = np.zeros((len(stretches), 1), np.float32)
        for offsets, scores in (member for member in members if len(member.offsets)):
            word = np.searchsorted(offsets[:, 0], stretches[:, 0], "right") - 1
            inside = (word >= 0) & (stretches[:, 0] < offsets[word, 1])
            total[inside] += scores[word[inside]]
            readers[inside] += 1
        is_read = readers[:, 0] > 0
        return cls(stretches[is_read], total[is_read] / readers[is_read])


def save(texts: Sequence[WordScores], path: Path) -> None:
    """Write the word scores of a split's texts to one safetensors file."""
    from safetensors.numpy import save as as_bytes

    offsets, scores = map(np.concatenate, zip(*texts, strict=True))
    words = np.array([len(words.offsets) for words in texts])
    with atomic(path) as scratch:
        scratch.write_bytes(as_bytes({"offsets": offsets, "scores": scores, "words": words}))


def load(path: Path) -> list[WordScores]:
    """Read the word scores that `save` wrote."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        stored = load_file(path)
    except (OSError, SafetensorError) as error:
        raise damaged_run_error(path) from error
    parts = (np.split(stored[key], stored["words"].cumsum()[:-1]) for key in WordScores._fields)
    return list(map(WordScores, *parts))


def _is_clinging(character: str) -> bool:
    """Return whether the character is an accent, a joiner, or an emoji's skin tone."""
    is_mark = unicodedata.category(character) in ("Mn", "Mc", "Me", "Sk")
    return is_mark or character in "\u200c\u200d"


def _continues_word(text: str, word: list[int], start: int) -> bool:
    if start != word[1]:
        return start < word[1]
    pair = text[start - 1 : start + 1]
    # Chinese and Japanese have no spaces, so there each token stands alone.
    letters = all(
        (char.isalnum() or _is_clinging(char)) and unicodedata.east_asian_width(char) != "W"
        for char in pair
    )
    return pair[0] == "\u200d" or (letters and start - word[0] < LONGEST_WORD)
