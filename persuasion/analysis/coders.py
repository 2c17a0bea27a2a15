"""This module joins several coders' sheets into one sample, and finds where they disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from persuasion.analysis.findings import Record
from persuasion.analysis.labelled import Sheet
from persuasion.base.errors import UserError
from persuasion.data.examples import Example
from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in, only_where
from persuasion.scoring import agreement
from persuasion.scoring.metrics import ratio

AVERAGED = (
    "Where coders disagree, a text counts by the share of them that gave the label: as half, if "
    "one of two did."
)


@dataclass
class Coding:
    """A coding holds what each coder said of each text in a sample.

    `threshold` is the number of coders, or below 1 their share, that gives a text a label. Without
    it, their answers are averaged, so that a text weighs the same however many coders it had.
    """

    sheets: Sequence[Sheet]
    sheet_rows: Sequence[Sequence[int]]  # the file's row for each labelled text of each sheet
    taxonomy: Taxonomy
    threshold: float | None = None

    @cached_property
    def rows(self) -> list[int]:
        """The rows are those of the file that any coder labelled."""
        return list({row: None for rows in self.sheet_rows for row in rows})

    @cached_property
    def places(self) -> list[list[int]]:
        """The places say where in `rows` each sheet's texts are."""
        place_of = {row: place for place, row in enumerate(self.rows)}
        return [[place_of[row] for row in rows] for rows in self.sheet_rows]

    @cached_property
    def answers(self) -> LabelMatrix:
        """The answers are [coders, texts, labels], and masked where a coder gave none."""
        shape = len(self.sheets), len(self.rows), len(self.taxonomy)
        answers = np.ma.masked_array(np.zeros(shape, bool), True)
        for coder, (sheet, places) in enumerate(zip(self.sheets, self.places, strict=True)):
            answers[coder, places] = sheet.labelled.gold_matrix(self.taxonomy)
        return answers

    @property
    def name(self) -> str:
        return " with ".join(str(sheet.path) for sheet in self.sheets)

    @property
    def shared(self) -> int:
        """The shared texts are those that two coders or more have labelled."""
        return int((self._coders.max(axis=1) > 1).sum())

    @cached_property
    def gold(self) -> LabelMatrix:
        """The gold is how much each text counts for each label, from 0 to 1."""
        yes, coders = self._yes, self._coders
        if not self.threshold:
            return np.ma.masked_array(ratio(yes, coders), coders == 0)
        if ((coders > 0) & (coders < self.threshold)).any():
            raise UserError(
                f"--label-threshold {self.threshold:g} needs as many coders for every text, and "
                "some have fewer. Leave it out, and the coders' answers are averaged."
            )
        votes = yes if self.threshold >= 1 else ratio(yes, coders)
        return np.ma.masked_array((votes >= self.threshold).astype(float), coders == 0)

    @property
    def majority(self) -> LabelMatrix:
        """The majority is the gold as yes and no, with ties masked."""
        gold = np.ma.filled(self.gold, 0.5)
        return only_where(gold != 0.5, gold > 0.5)

    @property
    def rule(self) -> str | None:
        """The rule says how disagreements counted, if there could be any."""
        if len(self.sheets) < 2:
            return None
        if not self.shared:
            return "No text has two coders, so their agreement is not known."
        if not self.threshold:
            return AVERAGED
        least = f"{self.threshold:g}" if self.threshold >= 1 else f"{self.threshold:.0%}"
        return f"Where coders disagree, a text has a label if at least {least} of them gave it."

    def warnings(self) -> list[str]:
        """Name any sheet that may be a copy, and so would pass for a coder who agrees."""
        warnings = []
        for first, second in combinations(range(len(self.sheets)), 2):
            fewer, more = sorted((set(self.places[first]), set(self.places[second])), key=len)
            if fewer <= more and np.ma.allequal(self.answers[first], self.answers[second]):
                warnings.append(
                    f"{self.sheets[first].path} and {self.sheets[second].path} have the same "
                    "labels for all texts of the shorter. If one is a copy of the other, leave it "
                    "out, since the coders' agreement is then false."
                )
        return warnings

    def agreement(self) -> list[Record]:
        """Return Krippendorff's alpha for each label that two coders judged in some text."""
        records = []
        for label, yes, coders in zip(
            self.taxonomy.labels, self._yes.T, self._coders.T, strict=True
        ):
            if (is_shared := coders > 1).any():
                measured = agreement.on_a_label(yes, coders)
                records.append(
                    {
                        "label": label,
                        "alpha": measured and measured.alpha,
                        "interval": measured and [measured.low, measured.high],
                        "texts": int(is_shared.sum()),
                        "given_by_all": int((is_shared & (yes == coders)).sum()),
                        "disagreements": int(((yes > 0) & (yes < coders)).sum()),
                    }
                )
        return records

    def disagreements(self, examples: Mapping[int, Example]) -> list[Record]:
        """Return each text and label on which coders disagree. `examples` are by the file's rows.

        A category is left out where one of its own labels is disputed.
        """
        names, records = self._names(), []
        is_disputed = (self._yes > 0) & (self._yes < self._coders)
        for place, labels in enumerate(self.taxonomy.decode(is_disputed)):
            for label in self.taxonomy.most_specific(labels):
                example = examples[self.rows[place]]
                said = self.answers[:, place, self.taxonomy.index[label]].tolist()
                sides = {
                    key: [name for name, answer in zip(names, said, strict=True) if answer is side]
                    for key, side in (("given_by", True), ("not_given_by", False))
                }
                records.append({"id": example.id, "label": label, **sides, "text": example.text})
        return records

    def _names(self) -> list[str]:
        """Name the coders by their sheets, with the folders where only those differ."""
        paths = [Path(sheet.path) for sheet in self.sheets]
        stems = [path.stem for path in paths]
        return stems if len(set(stems)) == len(stems) else list(map(str, paths))

    @cached_property
    def _yes(self) -> NDArray[np.int64]:
        return np.ma.filled(self.answers, False).sum(axis=0)

    @cached_property
    def _coders(self) -> NDArray[np.int64]:
        return known_in(self.answers).sum(axis=0)
