"""This module computes precision, recall and F1 over labels that are closed under ancestors.

Where gold is masked, the label was not judged, and nothing counts.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in, where_known

Tally = NDArray[np.integer[Any]]  # [examples, counts], to be added up over the examples


class PRF(NamedTuple):
    """A PRF holds a precision, a recall and their harmonic mean."""

    precision: float
    recall: float
    f1: float


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> NDArray[np.float64]:
    """Divide element by element. An empty denominator gives 0, as in the organisers' scorer."""
    above, below = np.asarray(numerator, dtype=float), np.asarray(denominator, dtype=float)
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)


def counts(gold: LabelMatrix, predicted: LabelMatrix, axis: int) -> NDArray[np.int64]:
    """Count the correct, predicted and gold labels.

    The result is [labels, 3] for axis 0, and [examples, 3] for axis 1.
    """
    gold, predicted = where_known(gold, predicted)
    return np.stack([(gold & predicted).sum(axis), predicted.sum(axis), gold.sum(axis)], axis=-1)


def all_counts(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> Tally:
    return counts(gold, predicted, axis=1)


def leaf_counts(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> Tally:
    return counts(leaves_of(taxonomy, gold), leaves_of(taxonomy, predicted), axis=1)


def counts_by_leaf(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> Tally:
    """Return the counts of each leaf that was judged anywhere, as [examples, 3 × leaves]."""
    gold, predicted = leaves_of(taxonomy, gold), leaves_of(taxonomy, predicted)
    gold, predicted = (labels[:, _judged(gold)] for labels in where_known(gold, predicted))
    return np.stack([gold & predicted, predicted, gold], -1).reshape(len(gold), -1).view(np.int8)


def match_counts(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> Tally:
    """Return counts with one answer for each example, whose F1 is the share of exact matches."""
    is_judged = known_in(gold).any(axis=1)
    right = np.equal(*where_known(gold, predicted)).all(axis=1) & is_judged
    return np.stack([right, is_judged, is_judged], axis=1).astype(np.int64)


def leaves_of(taxonomy: Taxonomy, matrix: NDArray[Any]) -> NDArray[Any]:
    """Return a view of the matrix's columns for the leaves."""
    return matrix[:, -len(taxonomy.leaves) :]


def f1_of(tally: NDArray[Any]) -> NDArray[np.float64]:
    """Return the F1 of `counts`, over any leading axes."""
    return ratio(2 * tally[..., 0], tally[..., 1] + tally[..., 2])


def mean_f1_of(totals: NDArray[Any]) -> NDArray[np.float64]:
    """Return the macro-F1 of summed `counts_by_leaf`, over any leading axes."""
    return f1_of(totals.reshape(*totals.shape[:-1], -1, 3)).mean(axis=-1)


def micro(gold: LabelMatrix, predicted: LabelMatrix) -> PRF:
    """Return precision, recall and F1 over the labels of all examples together.

    P = Σ|G ∩ P| / Σ|P| and R = Σ|G ∩ P| / Σ|G|. On sets closed under ancestors, these are hP, hR
    and hF1 (Kiritchenko et al., 2006).
    """
    return _prf(counts(gold, predicted, axis=0).sum(axis=0))


def hierarchical_f1(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> float:
    return micro(gold, predicted).f1


def micro_f1(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> float:
    return micro(leaves_of(taxonomy, gold), leaves_of(taxonomy, predicted)).f1


def macro_f1(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> float:
    """Return the mean F1 of the judged leaves. One that is neither gold nor predicted counts 0."""
    gold, predicted = leaves_of(taxonomy, gold), leaves_of(taxonomy, predicted)
    return float(f1_of(counts(gold, predicted, 0))[_judged(gold)].mean())


def exact_match(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> float:
    return float(f1_of(match_counts(taxonomy, gold, predicted).sum(axis=0)))


def all_metrics(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> dict[str, Any]:
    """Return every score of one split.

    Micro- and macro-F1 are over the leaves, as in the 2021 task.
    """
    tally = counts(gold, predicted, axis=0)
    levels = [tally[[taxonomy.index[name] for name in level]] for level in taxonomy.levels]
    overall = _prf(tally.sum(axis=0))
    labels = {
        name: {**_prf(row)._asdict(), "predicted": int(row[1]), "gold": int(row[2])}
        for name, row in zip(taxonomy.labels, tally, strict=True)
    }
    if np.ma.is_masked(gold):
        for label_scores, examples in zip(labels.values(), known_in(gold).sum(axis=0), strict=True):
            label_scores["judged"] = int(examples)
    return {
        "hP": overall.precision,
        "hR": overall.recall,
        "hF1": overall.f1,
        "micro_f1": _prf(levels[-1].sum(axis=0)).f1,
        "macro_f1": macro_f1(taxonomy, gold, predicted),
        "accuracy": exact_match(taxonomy, gold, predicted),
        "examples": len(gold),
        "levels": [_prf(level.sum(axis=0))._asdict() for level in levels],
        "labels": labels,
    }


def judged_labels(metrics: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each label's scores from `all_metrics`, without the labels that nobody judged."""
    by_label = metrics["labels"]
    return {name: scores for name, scores in by_label.items() if scores.get("judged", True)}


def by_group(groups: Sequence[str]) -> dict[str, list[int]]:
    """Return the rows of each group, with the groups in sorted order."""
    rows: dict[str, list[int]] = {name: [] for name in sorted(set(groups))}
    for row, name in enumerate(groups):
        rows[name].append(row)
    return rows


def _judged(leaves: LabelMatrix) -> NDArray[np.bool_]:
    """Return which leaves were judged anywhere. If none was, all count, with a score of 0."""
    is_judged: Any = known_in(leaves).any(axis=0)
    return is_judged if is_judged.any() else ~is_judged


def _prf(tally: NDArray[np.int64]) -> PRF:
    correct, predicted, gold = tally
    return PRF(float(ratio(correct, predicted)), float(ratio(correct, gold)), float(f1_of(tally)))
