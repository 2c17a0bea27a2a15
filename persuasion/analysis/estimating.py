"""From the totals of a file's cells and its labelled sample to groups' shares and differences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.analysis.dates import NO_DATE
from persuasion.analysis.findings import Breakdown, Difference, GroupShares
from persuasion.analysis.grouping import Codes, Grouping
from persuasion.data.taxonomy import LabelMatrix, known_in
from persuasion.scoring import shares
from persuasion.scoring.metrics import ratio
from persuasion.scoring.scores import Floats, Probabilities
from persuasion.scoring.shares import Shares, Totals

MOST_PAIRED = 8  # groups. Of more, each is compared with the rest
REST = "(the rest)"
Chosen = NDArray[np.bool_]  # of the cells


class Cells:
    """Texts that are together in every grouping are one cell, of which only sums are kept."""

    def __init__(self, groupings: Sequence[Grouping], texts: int, labels: int) -> None:
        codes = [np.zeros(texts, int), *(one.codes for one in groupings)]
        _, self.firsts, cells = np.unique(codes, True, True, axis=1)
        self.of_text: Codes = cells.ravel()
        self.texts = np.bincount(self.of_text)
        self.read = np.zeros(len(self.texts), int)
        self.flagged, self.sums, self.squares = np.zeros((3, len(self.texts), labels))

    def add_labels(self, start: int, given: LabelMatrix, read: Sequence[bool]) -> None:
        own = self.of_text[start : start + len(given)]
        np.add.at(self.flagged, own, given)
        np.add.at(self.read, own, read)

    def add_scores(self, start: int, scores: Probabilities) -> None:
        own = self.of_text[start : start + len(scores)]
        np.add.at(self.sums, own, scores)
        np.add.at(self.squares, own, scores.astype(float) ** 2)

    def totals(self, chosen: Chosen) -> Totals:
        """The cells may be chosen for each label, as [cells, labels]."""
        own = chosen.reshape(len(chosen), -1)
        return Totals(
            *((one * own).sum(axis=0) for one in (self.texts[:, None], self.sums, self.squares))
        )

    def groups_in(self, grouping: Grouping) -> Codes:
        return grouping.codes[self.firsts]


@dataclass
class Sample:
    rows: list[int]
    gold: LabelMatrix
    scores: Probabilities
    strata: Grouping | None  # by which it is weighted


class _Side(NamedTuple):
    """The texts on one side of a comparison."""

    values: Mapping[str, str]
    cells: Chosen


class Estimator:
    def __init__(self, cells: Cells, sample: Sample | None) -> None:
        self.cells, self.sample = cells, sample
        self.everything: Chosen = np.ones(len(cells.texts), bool)
        if sample:
            strata = cells.groups_in(sample.strata) if sample.strata else 0 * cells.texts
            of_rows = strata[cells.of_text[sample.rows]]
            labelled = np.zeros((strata.max() + 1, sample.gold.shape[1]))
            np.add.at(labelled, of_rows, known_in(sample.gold))
            each = np.bincount(strata, cells.texts)[:, None] / labelled.clip(1)
            self.weights = each[of_rows] * known_in(sample.gold)
            self.reached = (labelled > 0)[strata]  # [cells, labels]

    def group(self, values: dict[str, str], chosen: Chosen) -> GroupShares:
        cells, read = self.cells, int(self.cells.read[chosen].sum())
        flagged = ratio(cells.flagged[chosen].sum(axis=0), np.full(cells.sums.shape[1], read))
        labelled, found = np.zeros(len(flagged)), None
        if self.sample:
            labelled, found = self._labelled(chosen), self.shares(chosen)
        return GroupShares(values, int(cells.texts[chosen].sum()), read, flagged, labelled, found)

    def breakdowns(self, groupings: Sequence[Grouping], asked: Chosen) -> list[Breakdown]:
        """The intervals of all differences in the `asked` labels hold together (Bonferroni)."""
        pairs = [list(self._comparisons(by)) if self.sample else [] for by in groupings]
        judged = self._labelled(self.everything) > 0 if self.sample else asked
        labels = np.where(asked, (asked & judged).sum(), judged.sum())
        tail = shares.TAIL / np.maximum(sum(map(len, pairs)) * labels, 1)
        found = []
        for by, own in zip(groupings, pairs, strict=True):
            codes = self.cells.groups_in(by)
            named = (dict(zip(by.columns, values, strict=True)) for values in by.groups)
            groups = [self.group(values, codes == code) for code, values in enumerate(named)]
            found.append(Breakdown(by, groups, [self._difference(*pair, tail) for pair in own]))
        return found

    def shares(self, chosen: Chosen, tail: Floats | float = shares.TAIL) -> Shares:
        """A stratum without a labelled text may have any share, which widens the interval."""
        assert self.sample
        rows, totals = self._sampled(chosen), self.cells.totals(chosen[:, None] & self.reached)
        gold, scores = self.sample.gold[rows], self.sample.scores[rows]
        value, low, high = shares.estimate(gold, scores, totals, self.weights[rows], tail)
        part = totals.texts / self.cells.texts[chosen].sum()
        value = np.where(self._labelled(chosen), value, np.nan)
        return Shares(value, part * low, 1 - part * (1 - high))

    def _labelled(self, chosen: Chosen) -> Floats:
        assert self.sample
        return known_in(self.sample.gold)[self._sampled(chosen)].sum(axis=0)

    def _sampled(self, chosen: Chosen) -> Chosen:
        assert self.sample
        return chosen[self.cells.of_text[self.sample.rows]]

    def _difference(self, first: _Side, second: _Side, tail: Floats) -> Difference:
        both = (self.shares(one.cells, tail) for one in (first, second))
        return Difference(first.values, second.values, shares.difference(*both))

    def _comparisons(self, by: Grouping) -> Iterator[tuple[_Side, _Side]]:
        """Texts without a date are no period, and are compared with nothing."""
        own = self.cells.groups_in(by)
        sides = [
            _Side(dict(zip(by.columns, values, strict=True)), own == code)
            for code, values in enumerate(by.groups)
            if NO_DATE not in values
        ]

        def joined(name: str, parts: Sequence[_Side]) -> _Side:
            return _Side({by.name: name}, np.any([one.cells for one in parts], axis=0))

        def span(periods: Sequence[_Side]) -> _Side:
            ends = (one.values[by.name] for one in (periods[0], periods[-1]))
            return joined(" to ".join(dict.fromkeys(ends)), periods)

        if by.unit and len(sides) > 2:
            yield span(sides[-(half := len(sides) // 2) :]), span(sides[:half])
        known = [one for one in sides if self._sampled(one.cells).any()]
        if len(sides) <= MOST_PAIRED:
            yield from ((b, a) if by.unit else (a, b) for a, b in combinations(known, 2))
        elif len(known) > 1:
            every = joined(REST, sides).cells
            yield from ((one, _Side({by.columns[0]: REST}, every & ~one.cells)) for one in known)
