"""Precision, recall and F1 over label matrices that are closed under ancestors.

Where gold is masked, the label was not judged, and nothing counts.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in, where_known

Tally = NDArray[np.integer[Any]]  # [examples, counts], to be added up over the examples


class PRF(NamedTuple):
    precision: float
    recall: float
    f1: float


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> NDArray[np.float64]:
    """An empty denominator gives 0, as in the organisers' scorer."""
    above, below = np.asarray(numerator, dtype=float), np.asarray(denominator, dtype=float)
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)


def counts(gold: LabelMatrix, predicted: LabelMatrix, axis: int) -> NDArray[np.int64]:
    """Correct, predicted and gold labels: [labels, 3] for axis 0, [examples, 3] for axis 1."""
    gold, predicted = where_known(gold, predicted)
    return np.stack([(gold & predicted).sum(axis), predicted.sum(axis), gold.sum(axis)], axis=-1)


def all_counts(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> Tally:
    return counts(gold, predicted, axis=1)


def leaf_counts(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> Tally:
    return counts(leaves_of(taxonomy, gold), leaves_of(taxonomy, predicted), axis=1)


def counts_by_leaf(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> Tally:
    """[examples, 3 × leaves], of the leaves that were judged anywhere."""
    gold, predicted = leaves_of(taxonomy, gold), leaves_of(taxonomy, predicted)
    gold, predicted = (one[:, _judged(gold)] for one in where_known(gold, predicted))
    return np.stack([gold & predicted, predicted, gold], -1).reshape(len(gold), -1).view(np.int8)


def match_counts(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> Tally:
    """With one answer for each example, F1 is the share of right answers."""
    asked = known_in(gold).any(axis=1)
    right = np.equal(*where_known(gold, predicted)).all(axis=1) & asked
    return np.stack([right, asked, asked], axis=1).astype(np.int64)


def leaves_of(taxonomy: Taxonomy, matrix: NDArray[Any]) -> NDArray[Any]:
    return matrix[:, -len(taxonomy.leaves) :]


def f1_of(tally: NDArray[Any]) -> NDArray[np.float64]:
    """F1 from `counts`, over any leading axes."""
    return ratio(2 * tally[..., 0], tally[..., 1] + tally[..., 2])


def mean_f1_of(totals: NDArray[Any]) -> NDArray[np.float64]:
    return f1_of(totals.reshape(*totals.shape[:-1], -1, 3)).mean(axis=-1)


def micro(gold: LabelMatrix, predicted: LabelMatrix) -> PRF:
    """P = Σ|G ∩ P| / Σ|P|, R = Σ|G ∩ P| / Σ|G|, and their harmonic mean, over all examples.

    On sets closed under ancestors, these are hP, hR and hF1 (Kiritchenko et al., 2006).
    """
    return _prf(counts(gold, predicted, axis=0).sum(axis=0))


def hierarchical_f1(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> float:
    return micro(gold, predicted).f1


def micro_f1(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> float:
    return micro(leaves_of(taxonomy, gold), leaves_of(taxonomy, predicted)).f1


def macro_f1(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> float:
    """A leaf that is neither in gold nor predicted counts as 0, if it was judged."""
    gold, predicted = leaves_of(taxonomy, gold), leaves_of(taxonomy, predicted)
    return float(f1_of(counts(gold, predicted, 0))[_judged(gold)].mean())


def exact_match(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> float:
    return float(f1_of(match_counts(taxonomy, gold, predicted).sum(axis=0)))


def all_metrics(taxonomy: Taxonomy, gold: LabelMatrix, predicted: LabelMatrix) -> dict[str, Any]:
    """Every score of one split. Micro- and macro-F1 are over the leaves, as in the 2021 task."""
    tally = counts(gold, predicted, axis=0)
    levels = [tally[[taxonomy.index[name] for name in level]] for level in taxonomy.levels]
    overall = _prf(tally.sum(axis=0))
    labels = {
        name: {**_prf(row)._asdict(), "predicted": int(row[1]), "gold": int(row[2])}
        for name, row in zip(taxonomy.labels, tally, strict=True)
    }
    if np.ma.is_masked(gold):
        for found, examples in zip(labels.values(), known_in(gold).sum(axis=0), strict=True):
            found["judged"] = int(examples)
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


def judged_labels(found: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Of `all_metrics`: each label's scores, without those of which nothing is known."""
    return {name: one for name, one in found["labels"].items() if one.get("judged", True)}


def by_group(groups: Sequence[str]) -> dict[str, list[int]]:
    """Each group's rows."""
    rows: dict[str, list[int]] = {name: [] for name in sorted(set(groups))}
    for row, name in enumerate(groups):
        rows[name].append(row)
    return rows


def _judged(leaves: LabelMatrix) -> NDArray[np.bool_]:
    """If none was, all stand, with a score of 0."""
    known: Any = known_in(leaves).any(axis=0)
    return known if known.any() else ~known


def _prf(tally: NDArray[np.int64]) -> PRF:
    correct, predicted, gold = tally
    return PRF(float(ratio(correct, predicted)), float(ratio(correct, gold)), float(f1_of(tally)))
