"""This module fits a decision's calibration and thresholds on texts that its model never saw."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Gt

from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in
from persuasion.scoring.calibration import Calibrator
from persuasion.scoring.decisions import Decision
from persuasion.scoring.metrics import leaves_of
from persuasion.scoring.outcomes import cross_fit_decision, deal_folds
from persuasion.scoring.scores import Floats, Probabilities
from persuasion.scoring.thresholds import Threshold, Thresholds

FEWEST_TEXTS = 30
STANDARD_ERRORS = 1.645  # by which a gain is told from chance: one-sided, at 5%
OWN_SHARE = 0.25  # of the way from the shared threshold down to the best for a label alone


def calibrated(decision: Decision, scores: Probabilities, gold: LabelMatrix) -> Decision:
    """Return the decision with calibrated probabilities. It gives the labels that it gave."""
    return replace(decision, calibrator=Calibrator.fit(scores, gold, shared=decision.single))


def refitted(
    decision: Decision, scores: Probabilities, gold: LabelMatrix, own_share: float = OWN_SHARE
) -> Decision:
    """Calibrate, and set the thresholds that have the best F1 if the probabilities are right.

    Such a threshold is half of that F1 (Lipton et al., 2014), which is far steadier than a search
    on few labels.
    """
    decision = replace(decision, calibrator=Calibrator.fit(scores, gold))
    if decision.single:
        return decision
    taxonomy, is_known = decision.taxonomy, known_in(gold)
    probabilities = decision.probabilities(scores) * is_known
    shared = np.full(len(taxonomy), _best_f1(probabilities.reshape(-1, 1))[0] / 2)
    of_leaves = leaves_of(taxonomy, probabilities)
    leaves_of(taxonomy, shared[None])[:] = _best_f1(of_leaves.reshape(-1, 1)) / 2
    # Under the shared one alone, a rare label would never be given.
    thresholds = shared + own_share * np.minimum(_best_f1(probabilities) / 2 - shared, 0)
    thresholds[~is_known.any(axis=0)] = np.nan  # such a label keeps its threshold
    return replace(decision, floor=0.0).with_thresholds(thresholds)


def by_calibration(
    taxonomy: Taxonomy,
    scores: Probabilities,
    gold: LabelMatrix,
    own_share: Threshold = OWN_SHARE,
    leniency: Annotated[float, Gt(0)] = 1.0,
) -> Thresholds:
    """Choose each label's threshold from its calibration, as `refitted` does.

    A leaf's threshold is then divided by `leniency`, for texts that have more labels than these.
    """
    undecided = Decision(taxonomy, np.full(len(taxonomy), 0.5))
    decision = refitted(undecided, scores, gold, own_share)
    is_fitted = np.isin(taxonomy.labels, taxonomy.leaves) & known_in(gold).any(axis=0)
    levels = np.where(is_fitted, (decision.shown_thresholds / leniency).clip(max=1), np.nan)
    return decision.with_thresholds(levels).thresholds


def _best_f1(probabilities: Probabilities) -> Floats:
    """Return the highest F1 that each column is expected to have under any threshold."""
    right = np.sort(probabilities, axis=0)[::-1].cumsum(axis=0, dtype=float)
    return (2 * right / (np.arange(1, len(right) + 1)[:, None] + right[-1])).max(axis=0)


def cross_calibrated(decision: Decision, scores: Probabilities, gold: LabelMatrix) -> Probabilities:
    """Return the probabilities of each fifth of the texts, calibrated on the other four."""
    return cross_fit_decision(partial(calibrated, decision), scores, gold, deal_folds(len(gold)))[0]


def calibrated_if_it_helps(
    decision: Decision, scores: Probabilities, gold: LabelMatrix
) -> Decision:
    """Calibrate the decision if that clearly improves the cross-fitted Brier score."""
    if len(gold) < FEWEST_TEXTS or np.isin(scores, (0, 1)).all():
        return decision
    fitted, is_positive = cross_calibrated(decision, scores, gold), np.ma.filled(gold, False)
    improvements = (scores - is_positive) ** 2 - (fitted - is_positive) ** 2
    gains = (improvements * known_in(gold)).sum(axis=1)
    helps = gains.mean() > STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains))
    return calibrated(decision, scores, gold) if helps else decision
