"""This module checks that an ensemble's runs fit together, and pools what they said."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from persuasion.base.console import log
from persuasion.base.errors import UserError, first_few
from persuasion.data.examples import SEEN, Split
from persuasion.runs.folder import Run
from persuasion.runs.groups import setting_names
from persuasion.scoring.mixing import Mixer, Opinion
from persuasion.scoring.outcomes import VALIDATION, Folds
from persuasion.scoring.scores import Probabilities, positions
from persuasion.scoring.word_scores import WordScores


class Pooled(NamedTuple):
    """A pooled split has its examples, and what the members said of each."""

    examples: Split
    scores: Probabilities  # [inputs, examples, labels]
    words: Sequence[WordScores] | None  # the mean of the members that learnt spans
    folds: Folds


class Members:
    """The members are an ensemble's runs, checked to fit together and sorted into folds."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs, self.taxonomy = runs, runs[0].taxonomy
        self._check_runs()
        self._setting_of = dict(zip(runs, setting_names(runs), strict=True))
        by_fold: dict[str, list[Run]] = {}
        folded = all("fold" in run.record.axes for run in runs)
        for run in runs:
            validation = run.record.splits["validation"].hash
            by_fold.setdefault(validation if folded else "", []).append(run)
        self.folds = list(by_fold.values())
        self._check_folds()

    def teams(self, runs: Sequence[Run]) -> list[int]:
        """Return a number for each run, equal for runs that differ only in seed or fold."""
        settings = list(dict.fromkeys(self._setting_of.values()))
        return [settings.index(self._setting_of[run]) for run in runs]

    def shared_splits(self) -> list[str]:
        """Return the splits that every member holds out, and warn of the others."""
        held_out = [run.record.splits for run in self.runs]
        names = dict.fromkeys(split for splits in held_out for split in splits if split != SEEN)
        shared = [split for split in names if all(split in splits for splits in held_out)]
        if left_out := [split for split in names if split not in shared]:
            log.warning("Leaving out %s, which not every member holds out.", first_few(left_out))
        return shared

    def pooled(self, split: str, method: str) -> Pooled:
        """Pool the members' scores. A validation example gets only those that held it out."""
        folds = self.folds if split == VALIDATION else [self.runs]
        examples = [self._examples(runs, split) for runs in folds]
        by_fold = zip(folds, examples, strict=True)
        scores = [
            self._pool(runs, split, fold_examples.ids, method) for runs, fold_examples in by_fold
        ]
        words = [self._words(runs, split) for runs in folds]
        return Pooled(
            Split.joined(examples),
            np.concatenate(scores, axis=1),
            [text_words for fold in words for text_words in fold] if all(words) else None,
            np.repeat(range(len(folds)), list(map(len, examples))),
        )

    def _examples(self, runs: Sequence[Run], split: str) -> Split:
        """Return the examples in the first member's order, with the gold that any member has."""
        first = runs[0].examples(split)
        labelled = {run: run.examples(split) for run in runs if split in run.metrics}
        for run, gold in labelled.items():
            gold = gold.take(list(positions(first.ids, gold.ids, f"{split} ids", run.path)))
            first = replace(first if first.labels else gold, spans=first.spans or gold.spans)
            if (
                gold.gold_matrix(self.taxonomy).tolist()
                != first.gold_matrix(self.taxonomy).tolist()
            ):
                raise UserError(
                    f"{run.path} and {next(iter(labelled)).path} have different gold labels in "
                    f"{split}. Use runs on the same data."
                )
        return first

    def _pool(
        self, runs: Sequence[Run], split: str, ids: Sequence[str], method: str
    ) -> Probabilities:
        def opinion(run: Run) -> Opinion:
            scores = run.scores(split).aligned(ids, self.taxonomy.labels, f"{run.path} ({split})")
            run_ids, labels = run.predicted(split)
            return scores, labels[positions(ids, run_ids, f"{split} ids", run.path)]

        return Mixer(method, self.teams(runs)).pool(list(map(opinion, runs)))

    def _words(self, runs: Sequence[Run], split: str) -> list[WordScores]:
        by_run = {run: words for run in runs if (words := run.output(split).words)}
        for run in by_run:
            if run.record.splits[split].hash != runs[0].record.splits[split].hash:
                raise UserError(
                    f"{run.path} and {runs[0].path} differ in the texts of {split}, so their "
                    "spans cannot be joined. Use runs on the same data."
                )
        return list(map(WordScores.mean, zip(*by_run.values(), strict=True)))

    def _check_runs(self) -> None:
        first_of: dict[str, Run] = {}
        for run in self.runs:
            positions(self.taxonomy.labels, run.taxonomy.labels, "labels", run.path)
            if run.taxonomy != self.taxonomy:
                raise UserError(
                    f"{run.path} and {self.runs[0].path} differ in hierarchy. Leave one out."
                )
            if run.record.metric != self.runs[0].record.metric:
                raise UserError(
                    f"{run.path} and {self.runs[0].path} were chosen by different metrics "
                    f"({run.metric}, {self.runs[0].metric}). Train them with the same metric=."
                )
            if (first := first_of.setdefault(run.record.training_key, run)) is not run:
                log.warning(
                    "%s is the same training as %s, which so counts twice.", run.name, first.name
                )

    def _check_folds(self) -> None:
        holder: dict[str, Run] = {}
        for first, *others in self.folds:
            for text_id in first.predicted("validation")[0]:
                if (earlier := holder.setdefault(text_id, first)) is not first:
                    raise UserError(
                        f"The folds of {first.path} and {earlier.path} overlap. "
                        "Use runs with the same data, folds and data.split_seed."
                    )
            if sorted(self.teams([first, *others])) != sorted(self.teams(self.folds[0])):
                raise UserError(
                    f"The folds of {first.path} and {self.runs[0].path} have different members. "
                    "Give every setting on the same folds, with as many seeds on each."
                )
