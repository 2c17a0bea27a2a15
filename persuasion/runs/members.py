"""The runs of an ensemble: whether they fit together, and what they said of each example."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from persuasion.console import log
from persuasion.data.examples import Spans
from persuasion.errors import UserError, some
from persuasion.runs.folder import Run
from persuasion.runs.identity import setting_names
from persuasion.scoring.mixing import Mixer
from persuasion.scoring.scores import Probabilities, positions
from persuasion.scoring.spans import Gold
from persuasion.scoring.word_scores import WordScores
from persuasion.taxonomy import LabelMatrix


class Pooled(NamedTuple):
    ids: list[str]
    scores: Probabilities  # [inputs, examples, labels]
    gold: LabelMatrix | None
    folds: NDArray[np.int64]  # each example's
    groups: list[str] | None


def members_of(ensemble: Run, output_dir: Path) -> list[Run]:
    folders = (output_dir, ensemble.path.parent)
    near = [[Run(one / name) for one in folders] for name in ensemble.result["members"]]
    members = [next((run for run in places if run.readable), None) for places in near]
    if None in members:
        raise UserError(
            f"{output_dir} lacks members of {ensemble.path}. Give --runs DIR, or output_dir=DIR."
        )
    return [run for run in members if run]


def singles_of(run: Run, output_dir: Path) -> list[Run]:
    """Itself, or the runs that it is an ensemble of."""
    members = members_of(run, output_dir) if run.is_ensemble else ()
    return [one for member in members for one in singles_of(member, output_dir)] or [run]


class Members:
    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs, self.taxonomy = runs, runs[0].taxonomy
        self._check_runs()
        self._setting_of = dict(zip(runs, setting_names(runs), strict=True))
        by_fold: dict[str, list[Run]] = {}
        folded = all("fold" in run.result["axes"] for run in runs)
        for run in runs:
            validation = run.result["splits"]["validation"]["hash"]
            by_fold.setdefault(validation if folded else "", []).append(run)
        self.folds = list(by_fold.values())
        self._check_folds()

    def teams(self, runs: Sequence[Run]) -> list[int]:
        """Equal numbers for runs that differ only in seed or fold."""
        settings = list(dict.fromkeys(self._setting_of.values()))
        return [settings.index(self._setting_of[run]) for run in runs]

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
        groups = [runs[0].groups(split) for runs in folds]
        return Pooled(
            [one for fold in ids for one in fold],
            np.concatenate(scores, axis=1),
            None if golds[0] is None else np.concatenate(golds),
            np.repeat(range(len(folds)), [len(fold) for fold in ids]),
            [group for fold in groups for group in fold or ()] if all(groups) else None,
        )

    def words(self, split: str) -> tuple[list[WordScores], Gold | None] | None:
        """The mean of the members that learnt spans, and the gold spans, as `pooled` orders."""
        words: list[WordScores] = []
        gold: list[Spans | None] = []
        for runs in self.folds if split == "validation" else [self.runs]:
            if not (marking := [run for run in runs if run.has_spans(split)]):
                return None
            for run in marking:
                if run.result["splits"][split]["hash"] != runs[0].result["splits"][split]["hash"]:
                    raise UserError(
                        f"{run.path} and {runs[0].path} differ in the texts of {split}, so their "
                        "spans cannot be joined. Use runs on the same data."
                    )
            words += map(WordScores.mean, zip(*(run.words(split) for run in marking), strict=True))
            gold += marking[0].gold_spans(split) if split in marking[0].metrics else ()
        return words, gold if any(gold) else None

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
            if run.metric_config != self.runs[0].metric_config:
                raise UserError(
                    f"{run.path} and {self.runs[0].path} were chosen by different metrics "
                    f"({run.metric}, {self.runs[0].metric}). Train them with the same metric=."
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
