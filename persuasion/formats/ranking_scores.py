"""This module works out the score by which a run is ranked, from its files on validation."""

from collections.abc import Sequence
from statistics import mean

import numpy as np

from persuasion.data.examples import SEEN
from persuasion.data.taxonomy import LabelMatrix, where_known
from persuasion.formats.result import Result
from persuasion.formats.run_files import RunFiles
from persuasion.scoring import outcomes, spans
from persuasion.scoring.base_rates import for_choosing
from persuasion.scoring.best_constant import best_constant
from persuasion.scoring.metrics import by_group
from persuasion.scoring.objective import objective_of
from persuasion.scoring.outcomes import VALIDATION, Outcome
from persuasion.scoring.scores import positions


def with_ranking_scores(
    run: RunFiles, others: Sequence[RunFiles], votes: int | None = None
) -> Result:
    """Return the run's result with its cross-fitted score, and with the best constant's.

    `others` are a refit's folds or an ensemble's members, and `votes` what the user gave a vote.
    """
    objective, gold = objective_of(run.record.metric), run.gold(VALIDATION)[1]
    constant = best_constant(objective, run.taxonomy, gold)[1]
    return run.record.with_fields(
        cross_fitted=_cross_fitted_score(run, others, votes), constant=constant
    )


def _cross_fitted_score(run: RunFiles, others: Sequence[RunFiles], votes: int | None) -> float:
    result, taxonomy = run.record, run.taxonomy
    if result.refit and others:  # as the settings that were not refitted are judged
        return mean(
            fold.record.cross_fitted or _cross_fitted_score(fold, (), None) for fold in others
        )
    (ids, gold), by_spans = run.gold(VALIDATION), result.objective == spans.SPAN_F1
    if result.data.left_out and not by_spans:
        return _on_unseen_corpora(run, gold)
    if SEEN in result.splits:
        return float(result.metrics[VALIDATION][result.objective])
    if result.kind == "run":
        labels = cross_fitted_labels(run)
    elif result.method == "vote" and others:
        # Its members' own labels come from thresholds that were tuned on these texts.
        rows = (
            positions(ids, member.predicted(VALIDATION)[0], "ids", member.path) for member in others
        )
        shares = np.mean(
            [
                cross_fitted_labels(member)[order]
                for member, order in zip(others, rows, strict=True)
            ],
            axis=0,
        )
        rule = outcomes.vote_rule(len(others), votes, result.metric, result.single)
        labels = outcomes.cross_fitted_labels(
            rule, taxonomy, shares.astype(np.float32), _gold_for_choosing(run)
        )
    else:
        return float(result.metrics[VALIDATION][result.objective])
    if not by_spans:
        return objective_of(result.metric).measure(taxonomy, gold, labels)
    outcome = Outcome(examples := run.examples(VALIDATION), run.output(VALIDATION), labels)
    outcome = outcomes.cross_fitted_spans(result.decision, outcome, outcomes.deal_folds(len(ids)))
    return float(spans.f1_of(spans.tally_of(examples, outcome.spans or (), taxonomy).sum(axis=0)))


def _on_unseen_corpora(run: RunFiles, gold: LabelMatrix) -> float:
    """Return the mean over the corpora. One without labels scores the share left unlabelled."""
    objective, labels = objective_of(run.record.metric), run.predicted(VALIDATION)[1]
    scores = []
    for rows in by_group([str(example.corpus) for example in run.examples(VALIDATION)]).values():
        judged_gold, judged_labels = where_known(gold[rows], labels[rows])
        f1 = (
            objective.measure(run.taxonomy, gold[rows], labels[rows]) if judged_gold.any() else None
        )
        scores.append(1 - float(judged_labels.any(axis=1).mean()) if f1 is None else f1)
    return mean(scores)


def cross_fitted_labels(run: RunFiles) -> LabelMatrix:
    """Return the labels of validation, each part under the thresholds that the others choose."""
    if (result := run.record).kind == "ensemble":
        return run.predicted(VALIDATION)[1]
    rule = outcomes.rule_of(result.settings.threshold, result.metric)
    scores = run.scores(VALIDATION).values
    return outcomes.cross_fitted_labels(rule, run.taxonomy, scores, _gold_for_choosing(run))


def _gold_for_choosing(run: RunFiles) -> LabelMatrix:
    return for_choosing(run.examples(VALIDATION), run.taxonomy)
