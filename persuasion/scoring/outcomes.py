"""This module is the "decide" step of a run: it turns scores into labels and spans.

1. `rule_of` builds the rule that `threshold=` names.
2. The rule looks at the scores and gold labels of the `tuning_split`, and returns a `Decision`.
3. That decision labels every held-out split, which makes an `Outcome` of each.
4. `with_spans` chooses the span threshold in the same way, and adds the spans.

A decision flatters the examples that it was chosen on. So those are judged by cross-fitting:
each fold of them is labelled by the decision that the other folds choose.
"""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from persuasion.config import parts
from persuasion.config.settings import Part
from persuasion.data.examples import SEEN, Spans, Split
from persuasion.data.taxonomy import LabelMatrix, Taxonomy, where_known
from persuasion.scoring import decisions, thresholds
from persuasion.scoring.decisions import Decision
from persuasion.scoring.mixing import Mixer, Stack
from persuasion.scoring.objective import objective_of
from persuasion.scoring.output import Output
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.spans import SpanTally

VALIDATION = "validation"
FOLDS = 5  # on which one validation split is cross-fitted

Rule = Callable[[Taxonomy, Probabilities, LabelMatrix], Decision]  # of scores and gold
Chooser = Callable[[Probabilities, LabelMatrix], Decision]  # the same, for a fixed taxonomy
Folds = NDArray[np.int64]  # each example's fold
RowMask = NDArray[np.bool_]


@dataclass(frozen=True)
class Outcome:
    """An outcome is what a model made of one held-out split: its scores, labels and spans."""

    examples: Split
    output: Output
    labels: LabelMatrix
    spans: list[Spans] | None = None

    def span_tallies(self, decision: Decision) -> SpanTally:
        """Tally the spans under each span threshold. This needs word scores and gold spans."""
        _, predicted = where_known(self.examples.target_matrix(decision.taxonomy), self.labels)
        return decision.span_tallies(self.output.words or (), predicted, self.examples.spans or ())


def rule_of(threshold: Part, metric: Part) -> Rule:
    """Return the rule that a `threshold=` choice names, aiming at the metric."""
    return _as_rule(parts.bind_options(threshold), metric)


def vote_rule(members: int, votes: int | None, metric: Part, single: bool = False) -> Rule:
    """Return the rule that chooses how many votes a label needs, unless `votes` fixes that."""
    shares = [(n - 0.5) / members for n in ([votes] if votes else range(1, members + 1))]
    return _as_rule(decisions.single if single else partial(thresholds.shared, grid=shares), metric)


def _as_rule(function: Callable[..., Decision | thresholds.Thresholds], metric: Part) -> Rule:
    """Wrap a function that may return only thresholds, and need not take the objective."""
    choose = parts.bind_accepted(function, objective=objective_of(metric))

    def rule(taxonomy: Taxonomy, scores: Probabilities, gold: LabelMatrix) -> Decision:
        choice = choose(taxonomy, thresholds.of_known_labels(taxonomy, scores, gold), gold)
        return choice if isinstance(choice, Decision) else Decision(taxonomy, choice)

    return rule


def tuning_split(held_out: Container[str]) -> str:
    """Return the name of the held-out split on which decisions are chosen."""
    return SEEN if SEEN in held_out else VALIDATION


def with_spans(
    decision: Decision, outcomes: Mapping[str, Outcome]
) -> tuple[Decision, dict[str, Outcome]]:
    """Choose the span threshold on the tuning split, and add spans wherever words were scored."""
    outcomes = dict(outcomes)
    tuning = outcomes[tuning_split(outcomes)]
    if tuning.output.words and tuning.examples.spans:
        decision = decision.with_best_span_threshold(tuning.span_tallies(decision))
    for name, outcome in outcomes.items():
        if words := outcome.output.words:
            outcomes[name] = replace(outcome, spans=decision.spans(words, outcome.labels))
    return decision, outcomes


def deal_folds(examples: int) -> Folds:
    """Deal so many examples into the folds in turn."""
    return np.arange(examples) % FOLDS


def _each_fold(folds: Folds) -> Iterator[tuple[RowMask, RowMask]]:
    """Yield the rows to choose on and the rows to label. A lone fold chooses for itself."""
    for fold in np.unique(folds):
        in_fold = folds == fold
        yield in_fold if in_fold.all() else ~in_fold, in_fold


def cross_fit_decision(
    choose: Chooser, scores: Probabilities, gold: LabelMatrix, folds: Folds
) -> tuple[Probabilities, LabelMatrix]:
    """Return each fold's probabilities and labels under the decision that the others choose."""
    probabilities, labels = np.zeros_like(scores), np.zeros(gold.shape, bool)
    for tuning, in_fold in _each_fold(folds):
        decision = choose(scores[tuning], gold[tuning])
        probabilities[in_fold] = decision.probabilities(scores[in_fold])
        labels[in_fold] = decision(scores[in_fold])
    return probabilities, labels


def cross_fitted_labels(
    rule: Rule, taxonomy: Taxonomy, scores: Probabilities, gold: LabelMatrix
) -> LabelMatrix:
    """Label one model's scores so that no example has a say in its own threshold."""
    return cross_fit_decision(partial(rule, taxonomy), scores, gold, deal_folds(len(gold)))[1]


def cross_fitted_spans(decision: Decision, outcome: Outcome, folds: Folds) -> Outcome:
    """Return the outcome with each fold's spans under the span threshold that the others choose."""
    words = outcome.output.words
    if not (words and outcome.examples.spans):
        return outcome
    tallies = outcome.span_tallies(decision)
    by_fold = {n: decision.with_best_span_threshold(tallies[:, folds != n]) for n in set(folds)}
    spans = []
    for row, fold in enumerate(folds):
        spans += by_fold[fold].spans([words[row]], outcome.labels[row, None])
    return replace(outcome, spans=spans)


def fit_ensemble(
    mixer: Mixer, rule: Rule, taxonomy: Taxonomy, pooled: Probabilities, gold: LabelMatrix
) -> tuple[Mixer, Decision]:
    """Fit an ensemble's stack, if it has one, and choose the decision for its mixed scores.

    `pooled` is [inputs, examples, labels], as `Mixer.pool` gives it.
    """
    if mixer.method == "stack":
        mixer = replace(mixer, stack=Stack.fit(pooled, gold))
    return mixer, rule(taxonomy, mixer.finish(pooled), gold)


def cross_fit_ensemble(
    mixer: Mixer,
    rule: Rule,
    taxonomy: Taxonomy,
    pooled: Probabilities,
    gold: LabelMatrix,
    folds: Folds,
) -> tuple[Probabilities, LabelMatrix]:
    """Return an ensemble's scores and labels, each fold's under what the other folds fit."""
    scores, labels = np.zeros_like(pooled[0]), np.zeros(gold.shape, bool)
    for tuning, in_fold in _each_fold(folds):
        fitted_mixer, decision = fit_ensemble(
            mixer, rule, taxonomy, pooled[:, tuning], gold[tuning]
        )
        scores[in_fold] = fitted_mixer.finish(pooled[:, in_fold])
        labels[in_fold] = decision(scores[in_fold])
    return scores, labels
