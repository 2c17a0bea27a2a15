"""Choosing a decision on validation, labelling every split by it, and judging that fairly."""

from collections.abc import Callable, Container, Mapping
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
PARTS = 5  # on which one validation split is cross-fitted

Rule = Callable[[Taxonomy, Probabilities, LabelMatrix], Decision]
Folds = NDArray[np.int64]  # each example's


@dataclass(frozen=True)
class Outcome:
    """What a model made of one held-out split."""

    examples: Split
    output: Output
    labels: LabelMatrix
    spans: list[Spans] | None = None

    def span_tallies(self, decision: Decision) -> SpanTally:
        """Under each span threshold. It must have words, and gold spans."""
        given = where_known(self.examples.target_matrix(decision.taxonomy), self.labels)[1]
        return decision.span_tallies(self.output.words or (), given, self.examples.spans or ())


def rule_of(threshold: Part, metric: Part) -> Rule:
    return _as_rule(parts.bound(threshold), metric)


def vote_rule(members: int, votes: int | None, metric: Part, single: bool = False) -> Rule:
    """It chooses how many votes a label needs, unless that is given."""
    shares = [(n - 0.5) / members for n in ([votes] if votes else range(1, members + 1))]
    return _as_rule(decisions.single if single else partial(thresholds.shared, grid=shares), metric)


def tuning_split(held_out: Container[str]) -> str:
    """The one on which choices are made."""
    return SEEN if SEEN in held_out else VALIDATION


def parts_of(examples: int) -> Folds:
    return np.arange(examples) % PARTS


def fit(
    mixer: Mixer, rule: Rule, taxonomy: Taxonomy, pooled: Probabilities, gold: LabelMatrix
) -> tuple[Mixer, Decision]:
    """`pooled` is [inputs, examples, labels], as `Mixer.pool` gives it."""
    if mixer.method == "stack":
        mixer = replace(mixer, stack=Stack.fit(pooled, gold))
    return mixer, rule(taxonomy, mixer.finish(pooled), gold)


def cross_fit(
    mixer: Mixer,
    rule: Rule,
    taxonomy: Taxonomy,
    pooled: Probabilities,
    gold: LabelMatrix,
    folds: Folds,
) -> tuple[Probabilities, LabelMatrix]:
    """Each fold's scores and labels under what the others choose. A lone one chooses for itself."""
    scores, labels = np.zeros_like(pooled[0]), np.zeros(gold.shape, bool)
    for own in (folds == fold for fold in np.unique(folds)):
        others = own if own.all() else ~own
        fitted, decision = fit(mixer, rule, taxonomy, pooled[:, others], gold[others])
        scores[own] = fitted.finish(pooled[:, own])
        labels[own] = decision(scores[own])
    return scores, labels


def cross_fitted_labels(
    rule: Rule, taxonomy: Taxonomy, scores: Probabilities, gold: LabelMatrix
) -> LabelMatrix:
    """Of one model's scores."""
    alone = Mixer("mean", [0])
    return cross_fit(alone, rule, taxonomy, scores[None], gold, parts_of(len(gold)))[1]


def cross_fitted_spans(decision: Decision, outcome: Outcome, folds: Folds) -> Outcome:
    """Each fold's spans under the span threshold that the others choose."""
    if not ((words := outcome.output.words) and outcome.examples.spans):
        return outcome
    tallies = outcome.span_tallies(decision)
    by_fold = {n: decision.with_best_span_threshold(tallies[:, folds != n]) for n in set(folds)}
    rows = enumerate(by_fold[fold] for fold in folds)
    return replace(
        outcome, spans=[one.spans([words[n]], outcome.labels[n, None])[0] for n, one in rows]
    )


def with_spans(
    decision: Decision, outcomes: Mapping[str, Outcome]
) -> tuple[Decision, dict[str, Outcome]]:
    """Choose the span threshold on validation, and add spans wherever there are words."""
    tuning, found = outcomes[tuning_split(outcomes)], dict(outcomes)
    if tuning.output.words and tuning.examples.spans:
        decision = decision.with_best_span_threshold(tuning.span_tallies(decision))
    for name, one in outcomes.items():
        if one.output.words:
            found[name] = replace(one, spans=decision.spans(one.output.words, one.labels))
    return decision, found


def _as_rule(function: Callable[..., Decision | thresholds.Thresholds], metric: Part) -> Rule:
    """A user's function gives only thresholds, and need not take the objective."""
    offered = parts.offered(function, objective=objective_of(metric))

    def rule(taxonomy: Taxonomy, scores: Probabilities, gold: LabelMatrix) -> Decision:
        chosen = offered(taxonomy, thresholds.of_known_labels(taxonomy, scores, gold), gold)
        return chosen if isinstance(chosen, Decision) else Decision(taxonomy, chosen)

    return rule
