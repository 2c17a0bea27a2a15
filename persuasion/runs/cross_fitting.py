"""The score by which a run is ranked, and the constant's, both from its files on validation."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import mean

import numpy as np

from persuasion.base.cache import TextCache
from persuasion.base.errors import UserError
from persuasion.config import parts
from persuasion.data.examples import SEEN
from persuasion.data.taxonomy import LabelMatrix, where_known
from persuasion.formats.early_runs import given_votes
from persuasion.formats.result import Result
from persuasion.formats.run_files import RunFiles
from persuasion.scoring import outcomes, spans
from persuasion.scoring.base_rates import for_choosing
from persuasion.scoring.best_constant import best_constant
from persuasion.scoring.metrics import by_group
from persuasion.scoring.objective import objective_of
from persuasion.scoring.outcomes import VALIDATION, Outcome
from persuasion.scoring.scores import positions


def rests_on(result: Result) -> list[str]:
    """The names of a refit's folds, or of an ensemble's members."""
    return result.refit.folds if result.refit else result.members


def ranked(run: RunFiles, others: Sequence[RunFiles], votes: int | None = None) -> Result:
    """Its result with both scores. It rests on the `others`, and `votes` were given to it."""
    objective, gold = objective_of(run.record.metric), run.gold(VALIDATION)[1]
    constant = best_constant(objective, run.taxonomy, gold)[1]
    return run.record.with_fields(cross_fitted=_score(run, others, votes), constant=constant)


def afterwards(run: RunFiles, others: Sequence[RunFiles]) -> Result:
    """As `ranked`, and cached. Looking at a run must not run code that its result names."""
    result = run.record
    known, name = TextCache("rankings", 1), f"{result.hash} {result.finished_at}"
    if found := known.get(name):
        return result.with_fields(**found)
    if all(_names_only_our_code(one.record) for one in (run, *others)):
        with suppress(UserError, LookupError, ValueError, TypeError):  # such as a missing file
            result = ranked(run, others, given_votes(run))
            with suppress(OSError):
                known.put(name, result.model_dump(include={"cross_fitted", "constant"}))
    return result


def _names_only_our_code(result: Result) -> bool:
    named = {"metric": result.metric, "threshold": result.settings.threshold}
    return all(
        one["_target_"] in parts.shipped_targets(group) for group, one in named.items() if one
    )


def _score(run: RunFiles, others: Sequence[RunFiles], votes: int | None) -> float:
    result, taxonomy = run.record, run.taxonomy
    if result.refit and others:  # as the settings that were not refitted are judged
        return mean(fold.record.cross_fitted or _score(fold, (), None) for fold in others)
    (ids, gold), by_spans = run.gold(VALIDATION), result.objective == spans.SPAN_F1
    if result.data.left_out and not by_spans:
        return _on_unseen_corpora(run, gold)
    if SEEN in result.splits:
        return float(result.metrics[VALIDATION][result.objective])
    if result.kind == "run":
        labels = _labels(run)
    elif result.method == "vote" and others:
        # Its members' own labels come from thresholds that were tuned on these texts.
        rows = (positions(ids, one.predicted(VALIDATION)[0], "ids", one.path) for one in others)
        shares = np.mean([_labels(one)[own] for one, own in zip(others, rows, strict=True)], axis=0)
        rule = outcomes.vote_rule(len(others), votes, result.metric, result.single)
        labels = outcomes.cross_fitted_labels(
            rule, taxonomy, shares.astype(np.float32), _choosing(run)
        )
    else:
        return float(result.metrics[VALIDATION][result.objective])
    if not by_spans:
        return objective_of(result.metric).measure(taxonomy, gold, labels)
    found = Outcome(examples := run.examples(VALIDATION), run.output(VALIDATION), labels)
    found = outcomes.cross_fitted_spans(result.decision, found, outcomes.parts_of(len(ids)))
    return float(spans.f1_of(spans.tally_of(examples, found.spans or (), taxonomy).sum(axis=0)))


def _on_unseen_corpora(run: RunFiles, gold: LabelMatrix) -> float:
    """Their mean. One without any label has no F1, and scores the share that is left alone."""
    objective, labels = objective_of(run.record.metric), run.predicted(VALIDATION)[1]
    scores = []
    for rows in by_group([str(one.corpus) for one in run.examples(VALIDATION)]).values():
        own, given = where_known(gold[rows], labels[rows])
        f1 = objective.measure(run.taxonomy, gold[rows], labels[rows]) if own.any() else None
        scores.append(1 - float(given.any(axis=1).mean()) if f1 is None else f1)
    return mean(scores)


def _labels(run: RunFiles) -> LabelMatrix:
    if (result := run.record).kind == "ensemble":
        return run.predicted(VALIDATION)[1]
    rule = outcomes.rule_of(result.settings.threshold, result.metric)
    scores = run.scores(VALIDATION).values
    return outcomes.cross_fitted_labels(rule, run.taxonomy, scores, _choosing(run))


def _choosing(run: RunFiles) -> LabelMatrix:
    return for_choosing(run.examples(VALIDATION), run.taxonomy)
