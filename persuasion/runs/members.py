"""The runs of an ensemble, checked against each other and lined up by id."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.console import log
from persuasion.errors import UserError, some
from persuasion.runs.folder import Run
from persuasion.scoring.scores import Probabilities, positions
from persuasion.scoring.voting import Mixer
from persuasion.taxonomy import LabelMatrix


class Pooled(NamedTuple):
    ids: list[str]
    scores: Probabilities  # [inputs, examples, labels]
    gold: LabelMatrix | None
    folds: NDArray[np.int64]  # each example's


class Members:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs, self.taxonomy = runs, runs[0].taxonomy
        self._check_runs()
        self._settings = list(dict.fromkeys(run.setting for run in runs))
        by_fold: dict[str, list[Run]] = {}
        folded = all("fold" in run.result["axes"] for run in runs)
        for run in runs:
            validation = run.result["splits"]["validation"]["hash"]
            by_fold.setdefault(validation if folded else "", []).append(run)
        self.folds = list(by_fold.values())
        self._check_folds()

    def teams(self, runs: Sequence[Run]) -> list[int]:
        """Equal numbers for runs that differ only in seed or fold."""
        return [self._settings.index(run.setting) for run in runs]

    def shared_splits(self) -> list[str]:
        held_out = [run.result["splits"] for run in self.runs]
        names = dict.fromkeys(split for splits in held_out for split in splits)
        shared = [split for split in names if all(split in splits for splits in held_out)]
        if left_out := [split for split in names if split not in shared]:
            log.warning("Leaving out %s, which not every member holds out.", some(left_out))
        return shared

    def pooled(self, split: str, method: str) -> Pooled:
        """A validation example is scored only by the runs that held it out."""
        folds = self.folds if split == "validation" else [self.runs]
        ids, scores, golds = zip(*(self._pool(runs, split, method) for runs in folds), strict=True)
        return Pooled(
            [one for fold in ids for one in fold],
            np.concatenate(scores, axis=1),
            None if golds[0] is None else np.concatenate(golds),
            np.repeat(range(len(folds)), [len(fold) for fold in ids]),
        )

    def _pool(
        self, runs: Sequence[Run], split: str, method: str
    ) -> tuple[list[str], Probabilities, LabelMatrix | None]:
        ids = runs[0].predicted(split)[0]

        def by_id(run: Run, found: tuple[list[str], LabelMatrix]) -> LabelMatrix:
            return found[1][positions(ids, found[0], f"{split} ids", run.path)]

        opinions = [
            (
                run.scores(split).aligned(ids, self.taxonomy.labels, f"{run.path} ({split})"),
                by_id(run, run.predicted(split)),
            )
            for run in runs
        ]
        golds = [(run, by_id(run, run.gold(split))) for run in runs if split in run.metrics]
        for run, gold in golds[1:]:
            if not np.array_equal(gold, golds[0][1]):
                raise UserError(
                    f"{run.path} and {golds[0][0].path} have different gold labels in {split}. "
                    "Use runs on the same data."
                )
        return ids, Mixer(method, self.teams(runs)).pool(opinions), golds[0][1] if golds else None

    def _check_runs(self) -> None:
        first_of: dict[str, Run] = {}
        for run in self.runs:
            positions(self.taxonomy.labels, run.taxonomy.labels, "labels", run.path)
            if run.taxonomy != self.taxonomy:
                raise UserError(
                    f"{run.path} and {self.runs[0].path} differ in hierarchy. Leave one out."
                )
            if (twin := first_of.setdefault(run.result["training_key"], run)) is not run:
                log.warning(
                    "%s is the same training as %s, which so counts twice.", run.name, twin.name
                )

    def _check_folds(self) -> None:
        holder: dict[str, Run] = {}
        for first, *others in self.folds:
            for one in first.predicted("validation")[0]:
                if (other := holder.setdefault(one, first)) is not first:
                    raise UserError(
                        f"The folds of {first.path} and {other.path} overlap. "
                        "Use runs with the same data, folds and data.split_seed."
                    )
            if sorted(self.teams([first, *others])) != sorted(self.teams(self.folds[0])):
                raise UserError(
                    f"The folds of {first.path} and {self.runs[0].path} have different members. "
                    "Give every setting on the same folds, with as many seeds on each."
                )
