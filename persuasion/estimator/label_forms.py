"""This module takes labels in the form that a user has them, and answers in that same form."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from persuasion.base.errors import UserError, did_you_mean, first_few
from persuasion.data.taxonomy import LabelMatrix, Taxonomy, semeval
from persuasion.reading.labels.splitting import PLAIN_SEPARATORS
from persuasion.reading.names import USUAL, fold
from persuasion.scoring.metrics import f1_of

SETS = (list, tuple, set, frozenset, np.ndarray)


class BadInput(UserError, ValueError):
    """This is a user's error that is also a ValueError, as scikit-learn's tools expect."""


def labels_of(table: Any, labels: Any) -> tuple[Any, Sequence[str] | None]:
    """Return the labels, or the table's column of them, and a dataset's names for indexes."""
    columns = getattr(table, "column_names", None) or list(getattr(table, "keys", tuple)())
    if labels is None and getattr(table, "ndim", 2) == 2:
        candidates = (
            column for name in USUAL["label"] for column in columns if fold(str(column)) == name
        )
        labels = next(candidates, None)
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
    """A form records how a user's labels were given, so that answers can be given alike.

    `classes` are the user's own values, and `names` the labels that they stand for.
    """

    kind: Literal["names", "lists", "matrix", "frame"]
    classes: np.ndarray
    names: list[str]
    taxonomy: Taxonomy
    with_ancestors: bool = False  # whether the lists had them
    unnamed_parents: frozenset[str] = frozenset()  # which no list had, and so no answer has

    @classmethod
    def of(
        cls, labels: Any, taxonomy: Taxonomy | None, index_names: Sequence[str] | None
    ) -> "Form":
        """Return the form of these labels. `index_names` names them if they are indexes."""
        kind, values = _kind_of(labels)
        if kind in ("matrix", "frame"):
            classes = np.array(labels.columns) if kind == "frame" else np.arange(values.shape[1])
            names = list(map(str, classes))
            if taxonomy and kind == "matrix":
                names = _column_labels(values, taxonomy)
        else:
            try:
                classes = np.array(sorted({*values} if kind == "names" else set().union(*values)))
            except TypeError:
                raise BadInput("The labels mix names and numbers. Give all in one form.") from None
            names = [
                index_names[value] if index_names else str(value) for value in classes.tolist()
            ]
        if not names or (kind == "names" and len(names) < 2 and not taxonomy):
            raise BadInput(f"The labels have {len(names)} class. Give texts of at least two.")
        names = [name.strip() for name in names]
        if strange := [name for name in names if not name or re.fullmatch(r"\[(['\"].*)?\]", name)]:
            raise BadInput(
                f"{strange[0]!r:.60} is no label's name. Give each text a name, or a real list; "
                "persuasion.read_examples reads those of a file."
            )
        if kind == "names" and not index_names:
            _refuse_joined(names, taxonomy or semeval(with_image_techniques=True))
        taxonomy = taxonomy or _default_taxonomy(names)
        names = [_in_its_spelling(name, taxonomy) for name in names]
        form = cls(kind, classes, names, taxonomy)
        if kind != "lists":
            return form
        class_of, sets = dict(zip(names, classes.tolist(), strict=True)), form.label_sets(labels)
        if classes.dtype.kind == "U":  # a label that no text has may still be an answer
            names = list(taxonomy.labels)
            classes = np.array([class_of.get(name, name) for name in names])
        with_ancestors = all(taxonomy.closure(label_set) == set(label_set) for label_set in sets)
        parents = frozenset(taxonomy.labels).difference(taxonomy.leaves, *sets)
        return cls(kind, classes, names, taxonomy, with_ancestors, parents)

    @property
    def is_single(self) -> bool:
        """This says whether each text has exactly one label."""
        return self.kind == "names"

    @property
    def columns(self) -> list[int]:
        """These are the positions of its classes among the taxonomy's labels."""
        return [self.taxonomy.index[name] for name in self.names]

    @property
    def are_all_leaves(self) -> bool:
        return set(self.names) <= set(self.taxonomy.leaves)

    def exclusive(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the classes' probabilities for one label a text.

        A parent then stands for what none of the classes below it has.
        """
        of_classes = probabilities[:, self.columns]
        is_under = self.taxonomy.encode([[name] for name in self.names])[:, self.columns]
        for column in np.argsort(-is_under.sum(axis=1)):  # the deepest first
            below = is_under[:, column] & (np.arange(len(self.names)) != column)
            remainder = of_classes[:, column] - of_classes[:, below].sum(axis=1)
            of_classes[:, column] = remainder.clip(0)
        return of_classes

    def label_sets(self, labels: Any) -> list[list[str]]:
        """Return each text's names, from labels in any form. An unknown one stays as it is."""
        kind, values = _kind_of(labels)
        name_of = dict(zip(self.classes.tolist(), self.names, strict=True))
        if kind == "frame":
            values = [labels.columns[row].tolist() for row in values]
        elif kind == "matrix":
            if values.shape[1] != len(self.names):
                raise BadInput(f"The labels have {values.shape[1]} columns, not {len(self.names)}.")
            return [[self.names[column] for column in np.flatnonzero(row)] for row in values]
        if kind == "names":
            _refuse_joined(sorted(map(str, {*values} - name_of.keys())), self.taxonomy)
        rows = ([value] for value in values) if kind == "names" else values
        return [[name_of.get(value, str(value)) for value in row] for row in rows]

    def hf1(self, gold_labels: Any, predicted_labels: Any, weights: Any = None) -> float:
        """Return the hierarchical F1 of predicted labels, both sides being in any form.

        A label that the taxonomy lacks, as one that a fold never saw, counts as missed.
        """
        closures = {fold(label): self.taxonomy.closure([label]) for label in self.taxonomy.labels}

        def closure(names: list[str]) -> set[str]:
            return set[str]().union(*(closures.get(fold(name), {name}) for name in names))

        gold = list(map(closure, self.label_sets(gold_labels)))
        predicted = list(map(closure, self.label_sets(predicted_labels)))
        if len(gold) != len(predicted):
            raise BadInput(f"There are {len(predicted):,} texts, and labels for {len(gold):,}.")
        tally = [[len(a & b), len(b), len(a)] for a, b in zip(gold, predicted, strict=True)]
        return float(f1_of(np.average(tally, axis=0, weights=weights)))

    def answers(self, predicted: LabelMatrix, index: Any) -> Any:
        """Return predicted labels in the user's form, for several labels a text."""
        if self.kind != "lists":
            flags = predicted[:, self.columns].astype(int)
            return pd.DataFrame(flags, index, self.classes) if self.kind == "frame" else flags
        classes = dict(zip(self.names, self.classes.tolist(), strict=True))
        allowed = classes.keys() - self.unnamed_parents
        rows = self.taxonomy.decode(predicted)
        sets = [[name for name in row if name in allowed] for row in rows]
        sets = sets if self.with_ancestors else list(map(self.taxonomy.most_specific, sets))
        return [[classes[name] for name in row] for row in sets]


def _kind_of(labels: Any) -> tuple[Any, Any]:
    """Return the kind of form that the labels have, and their rows as plain values."""
    labels = labels.toarray() if hasattr(labels, "toarray") else labels
    if hasattr(labels, "__array__") and not isinstance(labels, Iterable):
        labels = np.asarray(labels)
    is_one_column = getattr(labels, "shape", ())[1:] == (1,)
    if is_one_column and not (hasattr(labels, "iloc") and _are_flags(labels.to_numpy())):
        labels = column_or_1d(labels, warn=True)
    is_frame = isinstance(labels, pd.DataFrame)
    if is_frame or (getattr(labels, "ndim", 1) == 2 and labels.dtype.kind in "biuf"):
        if not _are_flags(matrix := np.asarray(labels)):
            raise BadInput("A table of labels may hold only 0 and 1, with a column for each label.")
        return "frame" if is_frame else "matrix", matrix.astype(bool)
    if not isinstance(labels, Iterable) or isinstance(labels, str | dict):
        raise BadInput("Give the labels as names, lists of names or a 0/1 matrix.")
    if hasattr(labels, "to_pylist"):  # of Arrow
        labels = labels.to_pylist()
    rows = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    for number, row in enumerate(rows):
        is_set = isinstance(row, SETS)
        if is_set != isinstance(rows[0], SETS) or (not is_set and pd.isna(row)):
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


def _refuse_joined(names: Sequence[str], taxonomy: Taxonomy) -> None:
    """Raise for a name that `train` would read as several labels, unless the taxonomy has it."""
    known = set(map(fold, taxonomy.labels))
    standing_alone = known.union(map(fold, names))
    for name in (name for name in names if fold(name) not in known):
        separators = [separator for separator in PLAIN_SEPARATORS if separator in name]
        if "," in name and standing_alone.intersection(map(fold, name.split(","))):
            separators.append(",")
        if separators:
            raise BadInput(
                f"{name!r:.60} looks like several labels. Give a list for each text, as "
                f"`labels.str.split({separators[0]!r})` does. If it is one label, list it and the "
                "others in `taxonomy=`."
            )


def _are_flags(matrix: np.ndarray) -> bool:
    return not pd.isna(matrix).any() and all(value in (0, 1) for value in pd.unique(matrix.ravel()))


def _column_labels(matrix: np.ndarray, taxonomy: Taxonomy) -> list[str]:
    """Name a matrix's columns, which must be the taxonomy's leaves or all its labels."""
    if matrix.shape[1] == len(taxonomy.leaves):
        return list(taxonomy.leaves)
    if matrix.shape[1] == len(taxonomy) and (taxonomy.close(matrix) == matrix).all():
        return list(taxonomy.labels)
    raise BadInput(
        f"The {matrix.shape[1]} columns of the labels are neither the taxonomy's `leaves` nor its "
        "`labels`, in their order. Give a DataFrame, whose columns have the labels' names."
    )


def _default_taxonomy(names: Sequence[str]) -> Taxonomy:
    for taxonomy in (semeval(), semeval(with_image_techniques=True)):
        if set(map(fold, names)) <= set(map(fold, taxonomy.labels)):
            return taxonomy
    folded = list(map(fold, names))
    if alike := [name for name in names if folded.count(fold(name)) > 1]:
        raise BadInput(f"The labels {first_few(alike)} differ only in spelling. Choose one.")
    return Taxonomy(dict.fromkeys(names, ()))


def _in_its_spelling(name: str, taxonomy: Taxonomy) -> str:
    for label in taxonomy.labels:
        if fold(label) == fold(name):
            return label
    raise BadInput(f"The taxonomy has no label {name!r}.{did_you_mean(name, taxonomy.labels)}")
