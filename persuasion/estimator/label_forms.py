"""Labels in the form that a user has them, and answers in that same form."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from persuasion.base.errors import UserError, did_you_mean, some
from persuasion.data.taxonomy import LabelMatrix, Taxonomy, semeval
from persuasion.reading.names import USUAL, fold
from persuasion.scoring.metrics import f1_of

SETS = (list, tuple, set, frozenset, np.ndarray)


class BadInput(UserError, ValueError):
    """scikit-learn's tools expect a ValueError."""


def labels_of(table: Any, labels: Any) -> tuple[Any, Sequence[str] | None]:
    """Those that were given, or the table's column of them; and a dataset's names for indexes."""
    columns = getattr(table, "column_names", None) or list(getattr(table, "keys", tuple)())
    if labels is None and getattr(table, "ndim", 2) == 2:
        usual = (one for name in USUAL["label"] for one in columns if fold(str(one)) == name)
        labels = next(usual, None)
    if labels is None:
        raise BadInput("fit requires y to be passed, but the target y is None. Give the labels.")
    if isinstance(labels, str):
        if labels not in columns:
            raise BadInput(
                f"There is no column {labels!r}.{did_you_mean(labels, map(str, columns))}"
            )
        feature, labels = (getattr(table, "features", None) or {}).get(labels), table[labels]
    else:
        feature = getattr(labels, "features", None)
    return labels, getattr(getattr(feature, "feature", feature), "names", None)


@dataclass(frozen=True)
class Form:
    """`classes` are the user's own values, and `names` the labels that they stand for."""

    kind: Literal["names", "lists", "matrix", "frame"]
    classes: np.ndarray
    names: list[str]
    taxonomy: Taxonomy
    with_ancestors: bool = False  # whether the lists had them
    unnamed_parents: frozenset[str] = frozenset()  # which no list had, and so no answer has

    @classmethod
    def of(cls, given: Any, taxonomy: Taxonomy | None, indexed: Sequence[str] | None) -> "Form":
        kind, values = _kind_of(given)
        if kind in ("matrix", "frame"):
            classes = np.array(given.columns) if kind == "frame" else np.arange(values.shape[1])
            names = (
                _of_columns(values, taxonomy)
                if taxonomy and kind == "matrix"
                else list(map(str, classes))
            )
        else:
            try:
                classes = np.array(sorted({*values} if kind == "names" else set().union(*values)))
            except TypeError:
                raise BadInput("The labels mix names and numbers. Give all in one form.") from None
            names = [indexed[one] if indexed else str(one) for one in classes.tolist()]
        if not names or (kind == "names" and len(names) < 2 and not taxonomy):
            raise BadInput(f"The labels have {len(names)} class. Give texts of at least two.")
        names = [name.strip() for name in names]
        if strange := [name for name in names if not name or re.fullmatch(r"\[(['\"].*)?\]", name)]:
            raise BadInput(
                f"{strange[0]!r:.60} is no label's name. Give each text a name, or a real list; "
                "persuasion.read_examples reads those of a file."
            )
        taxonomy = taxonomy or _usual_taxonomy(names)
        names = [_spelt(name, taxonomy) for name in names]
        form = cls(kind, classes, names, taxonomy)
        if kind != "lists":
            return form
        own, sets = dict(zip(names, classes.tolist(), strict=True)), form.label_sets(given)
        if classes.dtype.kind == "U":  # a label that no text has may still be an answer
            classes, names = (
                np.array([own.get(one, one) for one in taxonomy.labels]),
                list(taxonomy.labels),
            )
        closed = all(taxonomy.closure(labels) == set(labels) for labels in sets)
        parents = frozenset(taxonomy.labels).difference(taxonomy.leaves, *sets)
        return cls(kind, classes, names, taxonomy, closed, parents)

    @property
    def is_single(self) -> bool:
        return self.kind == "names"

    @property
    def columns(self) -> list[int]:
        """Of its classes, in the taxonomy."""
        return [self.taxonomy.index[name] for name in self.names]

    @property
    def are_all_leaves(self) -> bool:
        return set(self.names) <= set(self.taxonomy.leaves)

    def exclusive(self, probabilities: np.ndarray) -> np.ndarray:
        """With one label a text, a parent stands for what none of the classes below it has."""
        own = probabilities[:, self.columns]
        is_under = self.taxonomy.encode([[name] for name in self.names])[:, self.columns]
        for at in np.argsort(-is_under.sum(axis=1)):  # the deepest first
            below = is_under[:, at] & (np.arange(len(self.names)) != at)
            own[:, at] = (own[:, at] - own[:, below].sum(axis=1)).clip(0)
        return own

    def label_sets(self, given: Any) -> list[list[str]]:
        """Of labels in any form. One that the taxonomy lacks stays as it is."""
        kind, values = _kind_of(given)
        known = dict(zip(self.classes.tolist(), self.names, strict=True))
        if kind == "frame":
            values = [given.columns[row].tolist() for row in values]
        elif kind == "matrix":
            if values.shape[1] != len(self.names):
                raise BadInput(f"The labels have {values.shape[1]} columns, not {len(self.names)}.")
            return [[self.names[at] for at in np.flatnonzero(row)] for row in values]
        rows = ([one] for one in values) if kind == "names" else values
        return [[known.get(one, str(one)) for one in row] for row in rows]

    def hf1(self, true: Any, predicted: Any, weights: Any = None) -> float:
        """A label that the taxonomy lacks, as one that a fold never saw, counts as missed."""
        known = {fold(label): self.taxonomy.closure([label]) for label in self.taxonomy.labels}
        gold, given = (
            [
                set[str]().union(*(known.get(fold(one), {one}) for one in row))
                for row in self.label_sets(own)
            ]
            for own in (true, predicted)
        )
        if len(gold) != len(given):
            raise BadInput(f"There are {len(given):,} texts, and labels for {len(gold):,}.")
        tally = [[len(a & b), len(b), len(a)] for a, b in zip(gold, given, strict=True)]
        return float(f1_of(np.average(tally, axis=0, weights=weights)))

    def answers(self, given: LabelMatrix, index: Any) -> Any:
        """For several labels a text."""
        if self.kind != "lists":
            flags = given[:, self.columns].astype(int)
            return pd.DataFrame(flags, index, self.classes) if self.kind == "frame" else flags
        classes = dict(zip(self.names, self.classes.tolist(), strict=True))
        allowed = classes.keys() - self.unnamed_parents
        sets = [[name for name in row if name in allowed] for row in self.taxonomy.decode(given)]
        sets = sets if self.with_ancestors else list(map(self.taxonomy.most_specific, sets))
        return [[classes[name] for name in row] for row in sets]


def _kind_of(given: Any) -> tuple[Any, Any]:
    """And its rows, as plain values."""
    given = given.toarray() if hasattr(given, "toarray") else given
    if hasattr(given, "__array__") and not isinstance(given, Iterable):
        given = np.asarray(given)
    if getattr(given, "shape", ())[1:] == (1,) and not (
        hasattr(given, "iloc") and _are_flags(given.to_numpy())
    ):
        given = column_or_1d(given, warn=True)
    if isinstance(given, pd.DataFrame) or (
        getattr(given, "ndim", 1) == 2 and given.dtype.kind in "biuf"
    ):
        if not _are_flags(matrix := np.asarray(given)):
            raise BadInput("A table of labels may hold only 0 and 1, with a column for each label.")
        return "frame" if isinstance(given, pd.DataFrame) else "matrix", matrix.astype(bool)
    if not isinstance(given, Iterable) or isinstance(given, str | dict):
        raise BadInput("Give the labels as names, lists of names or a 0/1 matrix.")
    rows = (
        given.to_pylist()
        if hasattr(given, "to_pylist")
        else given.tolist()
        if hasattr(given, "tolist")
        else list(given)
    )
    for number, row in enumerate(rows):
        if (
            isinstance(row, SETS) != isinstance(rows[0], SETS)
            or row is None
            or (not isinstance(row, SETS) and pd.isna(row))
        ):
            raise BadInput(
                f"Row {number} has the labels {row!r:.40}. Give all in one form; [] is no label."
            )
        if isinstance(row, float) and not row.is_integer():
            raise BadInput(
                f"Unknown label type: continuous. Row {number} has {row}, which is no class."
            )
    if not rows or not isinstance(rows[0], SETS):
        return "names", rows
    rows = [row.tolist() if isinstance(row, np.ndarray) else list(row) for row in rows]
    if len(set(map(len, rows))) == 1 and len(rows[0]) > 1 and _are_flags(np.array(rows, object)):
        return "matrix", np.array(rows, bool)
    return "lists", rows


def _are_flags(matrix: np.ndarray) -> bool:
    return (
        all(one in (0, 1) for one in pd.unique(matrix.ravel()) if one is not pd.NA)
        and not pd.isna(matrix).any()
    )


def _of_columns(matrix: np.ndarray, taxonomy: Taxonomy) -> list[str]:
    """A matrix has no names, so its columns are the taxonomy's leaves, or all its labels."""
    if matrix.shape[1] == len(taxonomy.leaves):
        return list(taxonomy.leaves)
    if matrix.shape[1] == len(taxonomy) and (taxonomy.close(matrix) == matrix).all():
        return list(taxonomy.labels)
    raise BadInput(
        f"The {matrix.shape[1]} columns of the labels are neither the taxonomy's `leaves` nor its "
        "`labels`, in their order. Give a DataFrame, whose columns have the labels' names."
    )


def _usual_taxonomy(names: Sequence[str]) -> Taxonomy:
    for ours in (semeval(), semeval(with_image_techniques=True)):
        if set(map(fold, names)) <= set(map(fold, ours.labels)):
            return ours
    if alike := [name for name in names if sum(fold(one) == fold(name) for one in names) > 1]:
        raise BadInput(f"The labels {some(alike)} differ only in spelling. Choose one.")
    return Taxonomy(dict.fromkeys(names, ()))


def _spelt(name: str, taxonomy: Taxonomy) -> str:
    for label in taxonomy.labels:
        if fold(label) == fold(name):
            return label
    raise BadInput(f"The taxonomy has no label {name!r}.{did_you_mean(name, taxonomy.labels)}")
