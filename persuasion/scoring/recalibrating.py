"""Fitting a decision's calibration and thresholds, on texts that its model never saw."""

from dataclasses import replace

import numpy as np

from persuasion.data.taxonomy import LabelMatrix, known_in
from persuasion.scoring.calibration import Calibrator
from persuasion.scoring.decisions import Decision
from persuasion.scoring.metrics import leaves_of
from persuasion.scoring.scores import Floats, Probabilities

FEWEST_TEXTS, PARTS = 30, 5
STANDARD_ERRORS = 1.645  # by which a gain is told from chance: one-sided, at 5%
OWN_SHARE = 0.25  # of the way from the shared threshold down to the best for a label alone


def calibrated(decision: Decision, scores: Probabilities, gold: LabelMatrix) -> Decision:
    """It gives the labels that it gave."""
    return replace(decision, calibrator=Calibrator.fit(scores, gold, shared=decision.single))


def refitted(decision: Decision, scores: Probabilities, gold: LabelMatrix) -> Decision:
    """Calibrated, with the thresholds that have the best F1 if those probabilities are right.

    That is half of that F1 (Lipton et al., 2014), and far steadier than a search on few labels.
    """
    found = replace(decision, calibrator=Calibrator.fit(scores, gold))
    if decision.single:
        return found
    taxonomy, known = decision.taxonomy, known_in(gold)
    said = found.probabilities(scores) * known
    shared = np.full(len(taxonomy), _best_f1(said.reshape(-1, 1))[0] / 2)
    leaves_of(taxonomy, shared[None])[:] = _best_f1(leaves_of(taxonomy, said).reshape(-1, 1)) / 2
    # Under the shared one alone, a rare label would never be given.
    thresholds = shared + OWN_SHARE * np.minimum(_best_f1(said) / 2 - shared, 0)
    kept = replace(found, floor=0.0)
    return kept.with_thresholds(np.where(known.any(axis=0), thresholds, np.nan))


def _best_f1(probabilities: Probabilities) -> Floats:
    """The highest that each column is expected to have under any threshold."""
    right = np.sort(probabilities, axis=0)[::-1].cumsum(axis=0, dtype=float)
    return (2 * right / (np.arange(1, len(right) + 1)[:, None] + right[-1])).max(axis=0)


def cross_calibrated(decision: Decision, scores: Probabilities, gold: LabelMatrix) -> Probabilities:
    """Each fifth of the texts, under what the others fit."""
    parts, found = np.arange(len(gold)) % PARTS, np.zeros_like(scores)
    for own in (parts == part for part in range(PARTS)):
        found[own] = calibrated(decision, scores[~own], gold[~own]).probabilities(scores[own])
    return found


def calibrated_if_it_helps(
    decision: Decision, scores: Probabilities, gold: LabelMatrix
) -> Decision:
    """By the cross-fitted Brier score."""
    if len(gold) < FEWEST_TEXTS or np.isin(scores, (0, 1)).all():
        return decision
    fitted, true = cross_calibrated(decision, scores, gold), np.ma.filled(gold, False)
    gains = (((scores - true) ** 2 - (fitted - true) ** 2) * known_in(gold)).sum(axis=1)
    helps = gains.mean() > STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains))
    return calibrated(decision, scores, gold) if helps else decision
