"""This module reads a run of any release as one of today's, and leaves its files as they are."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from persuasion.base.cache import TextCache
from persuasion.base.errors import UserError
from persuasion.base.files import read_versioned
from persuasion.config import parts
from persuasion.data.examples import SEEN
from persuasion.data.taxonomy import LabelMatrix
from persuasion.formats.hashes import ensemble_hash
from persuasion.formats.ranking_scores import cross_fitted_labels, with_ranking_scores
from persuasion.formats.result import RUN_FORMAT, Result
from persuasion.formats.run_files import RunFiles
from persuasion.scoring import by_corpus, outcomes, spans
from persuasion.scoring.intervals import measure
from persuasion.scoring.objective import HF1, OBJECTIVES
from persuasion.scoring.outcomes import VALIDATION, Outcome
from persuasion.scoring.output import Output

RANKING_SCORES = {"cross_fitted", "constant"}


@dataclass(frozen=True)
class StoredRun(RunFiles):
    """A stored run is a run's files, with what an earlier release got wrong put right."""

    @cached_property
    def record(self) -> Result:
        """The record is the run's result. A missing file is left for whoever needs it to find."""
        files = RunFiles(self.path)
        result = files.record
        if result.counted_implied_labels:
            with suppress(UserError):
                result.metrics |= _metrics_of_judged_labels(files)
                result.cross_fitted = result.constant = None
        if not result.is_early:
            return result
        if result.settings.model.windows is False:  # it was the default, and no choice
            result.settings.model.windows = None
        with suppress(UserError):
            if _was_tuned_on_itself(result):
                labels = _cross_fitted_labels(files)
                outcome = Outcome(files.examples(VALIDATION), files.output(VALIDATION), labels)
                result.metrics[VALIDATION] = measure(HF1, files.taxonomy, outcome)[0]
            for split, metrics in result.metrics.items():
                if spans.SPAN_F1 in metrics:
                    _count_overlaps_once(files, split)
        return result

    @cached_property
    def ranked_record(self) -> Result:
        """The ranked record is the result with `cross_fitted` and `constant`, stored or not."""
        if self.record.cross_fitted is not None:
            return self.record
        names = self.record.refit.folds if self.record.refit else self.record.members
        others = [StoredRun(self.path.parent / name) for name in names]
        return _ranked_afterwards(self, others if all(run.readable for run in others) else [])

    @cached_property
    def result(self) -> dict[str, Any]:
        """The result is the run's `result.json`, as a dict."""
        stored = read_versioned(self.path / "result.json", RUN_FORMAT)
        stored["metrics"] = self.record.metrics
        if self.record.counted_implied_labels:
            stored |= self.ranked_record.model_dump(include=RANKING_SCORES)
        return stored

    @property
    def readable(self) -> bool:
        try:
            return bool(self.record)
        except (UserError, OSError):
            return False

    @cached_property
    def ranked_labels(self) -> LabelMatrix:
        """These are the labels of validation that its cross-fitted score was counted on."""
        (ids, labels), result = self.predicted(VALIDATION), self.record
        if SEEN in result.splits or not _names_only_our_code(result):
            return labels
        names = result.refit.folds if result.refit else []
        folds = [fold for name in names if (fold := StoredRun(self.path.parent / name)).readable]
        if [name for fold in folds for name in fold.predicted(VALIDATION)[0]] != ids:
            return cross_fitted_labels(self)
        return np.concatenate([fold.ranked_labels for fold in folds])

    def _predicted_labels(self, split: str) -> tuple[list[str], LabelMatrix]:
        ids, labels = super()._predicted_labels(split)
        if split == VALIDATION and _was_tuned_on_itself(self.record):
            return ids, _cross_fitted_labels(self)
        return ids, labels


def _ranked_afterwards(run: RunFiles, others: Sequence[RunFiles]) -> Result:
    """Work out and cache the ranking scores. Looking at a run must not run code that it names."""
    result, cache = run.record, TextCache("rankings", 1)
    if scores := cache.get(result.stamp):
        return result.with_fields(**scores)
    if all(_names_only_our_code(files.record) for files in (run, *others)):
        with suppress(UserError, LookupError, ValueError, TypeError):  # such as a missing file
            result = with_ranking_scores(run, others, _given_votes(run))
            with suppress(OSError):
                cache.put(result.stamp, result.model_dump(include=RANKING_SCORES))
    return result


def _names_only_our_code(result: Result) -> bool:
    named_parts = {"metric": result.metric, "threshold": result.settings.threshold}
    return all(
        part["_target_"] in parts.shipped_targets(group)
        for group, part in named_parts.items()
        if part
    )


def _was_tuned_on_itself(result: Result) -> bool:
    """Return whether it is a vote or a mean of commit 176b831 that was not over folds."""
    is_first = result.method in ("vote", "mean") and "metric" not in result.model_fields_set
    return is_first and not all(re.search(r"-fold\d+-", name) for name in result.members)


def _cross_fitted_labels(ensemble: RunFiles) -> LabelMatrix:
    result = ensemble.record
    if result.method == "vote":
        rule = outcomes.vote_rule(len(result.members), _given_votes(ensemble), result.metric)
    else:
        rule = outcomes.rule_of(
            parts.shipped_part("threshold", result.axes["threshold"]), result.metric
        )
    scores, gold = ensemble.scores(VALIDATION).values, ensemble.gold(VALIDATION)[1]
    return outcomes.cross_fitted_labels(rule, ensemble.taxonomy, scores, gold)


def _given_votes(ensemble: RunFiles) -> int | None:
    """Return a vote's number if the user gave it, which only the ensemble's hash tells."""
    result, default_rule = ensemble.record, parts.shipped_part("threshold", "global")
    with suppress(UserError, OSError):
        members = [RunFiles(ensemble.path.parent / name).record for name in result.members]
        if ensemble_hash(members, "vote", result.votes, default_rule) == result.hash:
            return result.votes
    return None


def _metrics_of_judged_labels(files: RunFiles) -> dict[str, dict[str, Any]]:
    """Score each split again. Looking at a run must not run a metric that its result names."""
    result, cache = files.record, TextCache("judged", 1)
    if cached := cache.get(result.stamp):
        return dict(cached)
    by_split = {}
    for split, former in result.metrics.items():
        outcome = files.outcome(split)
        metrics = measure(OBJECTIVES.get(result.objective, HF1), files.taxonomy, outcome)[0]
        if "corpora" in former:
            metrics["corpora"] = by_corpus.as_records(files.taxonomy, outcome)
        for group, scores in metrics.get("groups", {}).items():
            metrics["groups"][group] = former["groups"][group] | scores
        by_split[split] = former | metrics
    with suppress(OSError):
        cache.put(result.stamp, by_split)
    return by_split


def _count_overlaps_once(files: RunFiles, split: str) -> None:
    """Correct the span scores, in which overlapping gold spans of one label counted twice."""
    examples, predicted_spans = files.examples(split), files.spans(split)
    metrics = files.record.metrics[split]
    if abs(spans.span_f1(examples.spans or (), predicted_spans) - metrics[spans.SPAN_F1]) > 1e-12:
        labels = files.predicted(split)[1]
        outcome = Outcome(examples, Output(files.scores(split).values), labels, predicted_spans)
        corrected = measure(HF1, files.taxonomy, outcome)[0]
        metrics |= {key: value for key, value in corrected.items() if key.startswith("span_")}
        for name, group in corrected.get("groups", {}).items():
            metrics["groups"][name][spans.SPAN_F1] = group[spans.SPAN_F1]
