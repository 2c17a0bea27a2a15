"""This module reads all of a text with a predictor that reads only so much at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from persuasion.data.examples import Split, in_chunks
from persuasion.data.windows import LARGEST_USUAL, discounted, longest_whole, paragraphs, windows
from persuasion.predictors import Predictor
from persuasion.scoring.output import Output, Windows
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.word_scores import WordScores

WINDOWS_AT_ONCE = 64


class _Window(NamedTuple):
    row: int
    start: int
    end: int
    scores: Probabilities
    words: WordScores | None
    unanswered: str | None


@dataclass
class Windowed(Predictor):
    """This predictor gives a label, and a word, its highest score in any window of the text."""

    inner: Predictor
    size: int  # in characters
    always: bool = False  # else only for a long text
    floor: float | None = None  # words that score no more than this need not be told apart

    def is_long(self, texts: Sequence[str]) -> list[bool]:
        """Return for each text whether it would be cut, or is well beyond the trained length."""
        within = [text for text in texts if len(text) <= self._longest]
        cut = iter(self.inner.is_cut(within))
        return [len(text) > self._longest or next(cut) for text in texts]

    def infer(self, examples: Split, words: bool = False) -> Output:
        long = [True] * len(examples) if self.always else self.is_long(examples.texts)
        if not any(long):
            return self.inner.infer(examples, words)
        scores, of_words, of_windows, reasons = {}, {}, {}, {}
        if short := [row for row, is_long in enumerate(long) if not is_long]:
            output = self.inner.infer(examples.take(short), words)
            scores = dict(zip(short, output.scores, strict=True))
            of_words = dict(zip(short, output.words or (), strict=False))
            reasons = dict(zip(short, output.reasons, strict=True))

        def noting(window: _Window) -> int:
            reasons[window.row] = reasons.get(window.row) or window.unanswered
            return window.row

        for row, its_windows in groupby(self._windows(examples, long, words), noting):
            of_windows[row], joined = _joined(its_windows, self.floor)
            scores[row] = of_windows[row].scores.max(axis=0)
            of_words |= {row: joined} if joined else {}
        rows = range(len(examples))
        return Output(
            np.array([scores[row] for row in rows]),
            [of_words[row] for row in rows] if of_words else None,
            list(map(of_windows.get, rows)),
            list(map(reasons.get, rows)),
        )

    def _windows(self, examples: Split, long: list[bool], words: bool) -> Iterator[_Window]:
        """Yield the long texts' scored windows, of which only a few are in the model at a time."""
        places = (
            (row, *ends)
            for row in np.flatnonzero(long).tolist()
            for ends in self._places(examples.texts[row])
        )
        for chunk in in_chunks(places, WINDOWS_AT_ONCE):
            texts = [examples.texts[row][start:end] for row, start, end in chunk]
            parts = replace(examples.take([row for row, _, _ in chunk]), texts=texts, spans=None)
            output = self.inner.infer(parts, words)
            for position, place in enumerate(chunk):
                word_scores = output.words[position] if output.words else None
                length = 0 if self.always else len(examples.texts[place[0]])
                scores = discounted(output.scores[position], length, self._longest)
                yield _Window(*place, scores, word_scores, output.reasons[position])

    def _places(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield each window's offsets. A model of short texts gets one paragraph at a time."""
        by_paragraph = self._longest < math.inf and self.is_long([text])[0]
        for start, end in paragraphs(text) if by_paragraph else [(0, len(text))]:
            if by_paragraph and not self.is_long([text[start:end]])[0]:
                yield start, end
            else:
                for offsets in windows(text[start:end], self.size, self._fits):
                    yield start + offsets[0], start + offsets[1]

    @cached_property
    def _longest(self) -> float:
        """This is the most characters that are read at once, even if more would fit."""
        if not self.inner.learns_length or self.size >= LARGEST_USUAL:
            return math.inf
        return self.size if self.always else longest_whole(self.size)

    def _fits(self, text: str) -> bool:
        return not self.inner.is_cut([text])[0]


def _joined(of_a_text: Iterator[_Window], floor: float | None) -> tuple[Windows, WordScores | None]:
    """Join a text's windows, giving each word its highest score in any of them."""
    offsets, scores, settled, recent = [], [], [], list[WordScores]()
    reached = 0
    for chunk in in_chunks(of_a_text, WINDOWS_AT_ONCE):
        offsets.append(np.array([(window.start, window.end) for window in chunk], np.int64))
        scores.append(np.array([window.scores for window in chunk]))
        moved = []
        for window in chunk:
            if not window.words:
                continue
            if 0 < reached < window.start:  # so that no span runs on into the next paragraph
                nothing = np.zeros((1, len(window.scores)), np.float32)
                moved.append(WordScores(np.array([(reached, window.start)]), nothing))
            moved.append(window.words.moved(window.start))
            reached = window.end
        if moved:
            # No later window starts before the last of these.
            finished, still_open = WordScores.highest(recent + moved).parted_at(chunk[-1].start)
            settled.append(finished if floor is None else finished.coarse(floor))
            recent = [still_open]
    all_windows = Windows(np.concatenate(offsets), np.concatenate(scores))
    parts = zip(*settled, *recent, strict=True)
    return all_windows, WordScores(*map(np.concatenate, parts)) if settled else None
