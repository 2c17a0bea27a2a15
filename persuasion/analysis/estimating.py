"""From the totals of a file's cells and its labelled sample to groups' shares and differences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from persuasion.analysis.dates import NO_DATE
from persuasion.analysis.findings import Breakdown, Difference, Group
from persuasion.analysis.groups import Codes, Grouping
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
        sums = (one[chosen].sum(axis=0) for one in (self.sums, self.squares))
        return Totals(int(self.texts[chosen].sum()), *sums)

    def groups_in(self, grouping: Grouping) -> Codes:
        return grouping.codes[self.firsts]


@dataclass
class Sample:
    rows: list[int]
    gold: LabelMatrix
    scores: Probabilities
    strata: Grouping | None  # by which it is weighted


@dataclass
class Estimator:
    cells: Cells
    sample: Sample | None

    @property
    def everything(self) -> Chosen:
        return np.ones(len(self.cells.texts), bool)

    def group(self, values: dict[str, str], chosen: Chosen) -> Group:
        cells, read = self.cells, int(self.cells.read[chosen].sum())
        flagged = ratio(cells.flagged[chosen].sum(axis=0), np.full(cells.sums.shape[1], read))
        labelled, found = np.zeros(len(flagged)), None
        if self.sample:
            labelled = known_in(self.sample.gold[self._sampled(chosen)]).sum(axis=0)
            found = self.shares(chosen)
        return Group(values, int(cells.texts[chosen].sum()), read, flagged, labelled, found)

    def breakdown(self, by: Grouping) -> Breakdown:
        own = self.cells.groups_in(by)
        named = (dict(zip(by.columns, values, strict=True)) for values in by.groups)
        groups = [self.group(values, own == code) for code, values in enumerate(named)]
        return Breakdown(by, groups, list(self._differences(by, groups)) if self.sample else [])

    def shares(self, chosen: Chosen) -> Shares:
        assert self.sample
        if not self.sample.strata:
            return self._of_one_stratum(chosen)
        own = self.cells.groups_in(self.sample.strata)
        parts = [chosen & (own == code) for code in np.unique(own[chosen])]
        sizes = np.array([self.cells.texts[part].sum() for part in parts])
        found = shares.weighted_sum(sizes / sizes.sum(), list(map(self._of_one_stratum, parts)))
        return Shares(*(one.clip(0, 1) for one in found))

    def _of_one_stratum(self, chosen: Chosen) -> Shares:
        """Where no text is labelled, the interval is 0 to 1, and the value the whole sample's."""
        assert self.sample
        gold, rows = self.sample.gold, self._sampled(chosen)
        found = shares.estimate(gold[rows], self.sample.scores[rows], self.cells.totals(chosen))
        overall: Floats = ratio(np.ma.filled(gold, False).sum(axis=0), known_in(gold).sum(axis=0))
        return found._replace(
            value=np.where(known_in(gold[rows]).any(axis=0), found.value, overall)
        )

    def _sampled(self, chosen: Chosen) -> Chosen:
        assert self.sample
        return chosen[self.cells.of_text[self.sample.rows]]

    def _differences(self, by: Grouping, groups: list[Group]) -> Iterator[Difference]:
        own = self.cells.groups_in(by)
        known = {at: one for at, one in enumerate(groups) if one.labelled.any() and one.shares}

        def less(first: Shares | None, second: Shares | None) -> Shares:
            assert first and second
            return shares.weighted_sum([1, -1], [first, second])

        if by.unit and len(periods := [one.name for one in groups if one.name != NO_DATE]) > 2:
            half = len(periods) // 2
            halves = [periods[-half:], periods[:half]]
            late, early = (
                {by.name: " to ".join(dict.fromkeys([one[0], one[-1]]))} for one in halves
            )
            later, earlier = (own >= len(periods) - half) & (own < len(periods)), own < half
            yield Difference(late, early, less(self.shares(later), self.shares(earlier)))
        if len(groups) <= MOST_PAIRED:
            for pair in combinations(known.values(), 2):
                one, other = reversed(pair) if by.unit else pair
                yield Difference(one.values, other.values, less(one.shares, other.shares))
            return
        for at, one in known.items():
            rest = dict.fromkeys(by.columns[:1], REST)
            yield Difference(one.values, rest, less(one.shares, self.shares(own != at)))
