"""This module estimates groups' shares and differences from a file's totals and its sample."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.analysis.dates import NO_DATE
from persuasion.analysis.findings import Breakdown, Difference, GroupShares
from persuasion.analysis.grouping import Codes, Grouping
from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in
from persuasion.scoring import shares
from persuasion.scoring.metrics import ratio
from persuasion.scoring.scores import Floats, Probabilities
from persuasion.scoring.shares import Shares, Totals

MOST_PAIRED = 8  # groups. Of more, each is compared with the rest
REST = "(the rest)"
CellMask = NDArray[np.bool_]  # of the cells


class CellTotals:
    """Texts that are together in every grouping form one cell, of which only sums are kept."""

    def __init__(self, groupings: Sequence[Grouping], texts: int, labels: int) -> None:
        codes = [np.zeros(texts, int), *(grouping.codes for grouping in groupings)]
        _, self.firsts, cells = np.unique(codes, True, True, axis=1)
        self.of_text: Codes = cells.ravel()
        self.texts = np.bincount(self.of_text)
        self.read = np.zeros(len(self.texts), int)
        self.flagged, self.sums, self.squares = np.zeros((3, len(self.texts), labels))

    def add_labels(self, start: int, predicted: LabelMatrix, is_read: Sequence[bool]) -> None:
        """Count the predicted labels of the file's texts from row `start` on."""
        cells = self.of_text[start : start + len(predicted)]
        np.add.at(self.flagged, cells, predicted)
        np.add.at(self.read, cells, is_read)

    def add_scores(self, start: int, scores: Probabilities) -> None:
        """Add up the scores of the file's texts from row `start` on."""
        cells = self.of_text[start : start + len(scores)]
        np.add.at(self.sums, cells, scores)
        np.add.at(self.squares, cells, scores.astype(float) ** 2)

    def totals(self, mask: CellMask) -> Totals:
        """Sum over the masked cells. The mask may differ by label, as [cells, labels]."""
        mask = mask.reshape(len(mask), -1)
        columns = self.texts[:, None], self.sums, self.squares
        return Totals(*((column * mask).sum(axis=0) for column in columns))

    def groups_in(self, grouping: Grouping) -> Codes:
        """Return each cell's group in a grouping."""
        return grouping.codes[self.firsts]


@dataclass
class Sample:
    """A sample holds the labelled texts: their rows in the file, their gold and their scores."""

    rows: list[int]
    gold: LabelMatrix
    scores: Probabilities
    strata: Grouping | None  # by which it is weighted


class _Side(NamedTuple):
    """A side holds the texts on one side of a comparison."""

    values: Mapping[str, str]
    cells: CellMask


class Estimator:
    """An estimator gives the shares in any set of cells. Without a sample, it only counts flags."""

    def __init__(self, taxonomy: Taxonomy, cells: CellTotals, sample: Sample | None) -> None:
        self.taxonomy, self.cells, self.sample = taxonomy, cells, sample
        self.everything: CellMask = np.ones(len(cells.texts), bool)
        if sample:
            strata = cells.groups_in(sample.strata) if sample.strata else 0 * cells.texts
            of_rows = strata[cells.of_text[sample.rows]]
            labelled = np.zeros((strata.max() + 1, sample.gold.shape[1]))
            np.add.at(labelled, of_rows, known_in(sample.gold))
            texts_per_row = np.bincount(strata, cells.texts)[:, None] / labelled.clip(1)
            self.weights = texts_per_row[of_rows] * known_in(sample.gold)
            self.reached = (labelled > 0)[strata]  # [cells, labels]

    def group(
        self, values: Mapping[str, str], mask: CellMask, tail: Floats | float = shares.TAIL
    ) -> GroupShares:
        cells, texts_read = self.cells, int(self.cells.read[mask].sum())
        flagged = ratio(cells.flagged[mask].sum(axis=0), np.full(cells.sums.shape[1], texts_read))
        (labelled, positives), estimate = np.zeros((2, len(flagged))), None
        if self.sample:
            labelled, estimate = self._labelled(mask), self.shares(mask, tail)
            positives = np.ma.filled(self.sample.gold, False)[self._sampled(mask)].sum(axis=0)
        texts = int(cells.texts[mask].sum())
        return GroupShares(values, texts, texts_read, flagged, labelled, estimate, positives)

    def breakdowns(self, groupings: Sequence[Grouping], is_compared: CellMask) -> list[Breakdown]:
        """Return the groups of each grouping, and the differences between them.

        The intervals of all differences in the compared labels hold together (Bonferroni).
        """
        pairs = [list(self._comparisons(by)) if self.sample else [] for by in groupings]
        judged = self._labelled(self.everything) > 0 if self.sample else is_compared
        labels = np.where(is_compared, (is_compared & judged).sum(), judged.sum())
        tail = shares.TAIL / np.maximum(sum(map(len, pairs)) * labels, 1)
        breakdowns = []
        for by, comparisons in zip(groupings, pairs, strict=True):
            codes = self.cells.groups_in(by)
            group_values = (dict(zip(by.columns, values, strict=True)) for values in by.groups)
            groups = [self.group(values, codes == code) for code, values in enumerate(group_values)]
            differences = [self._difference(*pair, tail) for pair in comparisons]
            breakdowns.append(Breakdown(by, groups, differences))
        return breakdowns

    def shares(self, mask: CellMask, tail: Floats | float = shares.TAIL) -> Shares:
        """Estimate each label's share in the masked cells.

        A stratum without a labelled text may have any share, which widens the interval.
        """
        assert self.sample
        rows, totals = self._sampled(mask), self.cells.totals(mask[:, None] & self.reached)
        gold, scores = self.sample.gold[rows], self.sample.scores[rows]
        value, low, high = shares.estimate(gold, scores, totals, self.weights[rows], tail)
        part = totals.texts / self.cells.texts[mask].sum()
        value = np.where(self._labelled(mask), value, np.nan)
        return shares.nested(Shares(value, part * low, 1 - part * (1 - high)), self.taxonomy, gold)

    def _labelled(self, mask: CellMask) -> Floats:
        assert self.sample
        return known_in(self.sample.gold)[self._sampled(mask)].sum(axis=0)

    def _sampled(self, mask: CellMask) -> CellMask:
        assert self.sample
        return mask[self.cells.of_text[self.sample.rows]]

    def _difference(self, side: _Side, rival: _Side, tail: Floats) -> Difference:
        first, second = self.group(*side, tail), self.group(*rival, tail)
        assert first.shares and second.shares
        change = shares.difference(first.shares, second.shares)
        return Difference(side.values, rival.values, change, (first, second))

    def _comparisons(self, by: Grouping) -> Iterator[tuple[_Side, _Side]]:
        """Yield the pairs to compare. Texts without a date are compared with nothing."""
        codes = self.cells.groups_in(by)
        sides = [
            _Side(dict(zip(by.columns, values, strict=True)), codes == code)
            for code, values in enumerate(by.groups)
            if NO_DATE not in values
        ]

        def joined(name: str, parts: Sequence[_Side]) -> _Side:
            return _Side({by.name: name}, np.any([side.cells for side in parts], axis=0))

        def span(periods: Sequence[_Side]) -> _Side:
            ends = (side.values[by.name] for side in (periods[0], periods[-1]))
            return joined(" to ".join(dict.fromkeys(ends)), periods)

        if by.unit and len(sides) > 3:  # the halves of three would be a pair that follows
            yield span(sides[-(half := len(sides) // 2) :]), span(sides[:half])
        sampled = [side for side in sides if self._sampled(side.cells).any()]
        if len(sides) <= MOST_PAIRED:
            for pair in combinations(sampled, 2):
                yield pair[::-1] if by.unit else pair  # of two periods, the later comes first
        elif len(sampled) > 1:
            every = joined(REST, sides).cells
            for side in sampled:
                yield side, _Side({by.columns[0]: REST}, every & ~side.cells)
