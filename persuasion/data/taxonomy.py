"""This module holds `Taxonomy`, a set of labels and the directed acyclic graph over them."""

import graphlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
import yaml
from numpy.typing import NDArray

from persuasion.base.errors import UserError, did_you_mean
from persuasion.base.files import RESOURCES

LabelMatrix = NDArray[np.bool_]  # [examples, labels], columns in `Taxonomy.labels` order
Array = TypeVar("Array", bound=NDArray[Any])

MOST_LEVELS = 200
IMAGE_TECHNIQUES = {"Ethos": ["Transfer"], "Pathos": ["Transfer", "Appeal to (Strong) Emotions"]}


class Taxonomy:
    """A taxonomy is a set of labels, in which a label may have any number of parents.

    A label implies all its ancestors. The labels have one fixed order, whatever the order of the
    map: inner nodes by their longest path from the top, then all leaves, and alphabetical within
    each of those levels.

    Args:
        children: A map of each parent to its children. A flat label maps to no children.

    Attributes:
        labels: All the labels, in the order of a matrix's columns.
        leaves: The labels that have no children.
        levels: The labels of each level, with the leaves as the last.

    Raises:
        UserError: If the map has a cycle, or is over 200 levels deep.

    Examples:
        >>> import persuasion
        >>> taxonomy = persuasion.Taxonomy({"animal": ["dog", "cat"], "plant": []})
        >>> taxonomy.labels
        ('animal', 'cat', 'dog', 'plant')
        >>> sorted(taxonomy.closure(["cat"]))
        ['animal', 'cat']
        >>> taxonomy.decode(taxonomy.encode([["dog"], []]))
        [['animal', 'dog'], []]
    """

    def __init__(self, children: Mapping[str, Sequence[str]]) -> None:
        parents: dict[str, set[str]] = {name: set() for name in children}
        for parent, names in children.items():
            for name in names:
                parents.setdefault(name, set()).add(parent)
        self.parents = {name: tuple(sorted(above)) for name, above in parents.items()}
        self.children = {name: tuple(sorted(set(children.get(name, ())))) for name in parents}

        self.depth: dict[str, int] = {}
        self.ancestors: dict[str, frozenset[str]] = {}
        for name in _parents_first(parents):
            above = parents[name]
            self.depth[name] = max((self.depth[parent] + 1 for parent in above), default=0)
            if self.depth[name] >= MOST_LEVELS:
                raise UserError(
                    f"{name!r} is over {MOST_LEVELS} levels deep. Flatten the taxonomy."
                )
            self.ancestors[name] = frozenset(above).union(*(self.ancestors[p] for p in above))

        self.leaves = tuple(sorted(name for name in parents if not self.children[name]))
        inner: dict[int, list[str]] = {}
        for name in sorted(name for name in parents if self.children[name]):
            inner.setdefault(self.depth[name], []).append(name)
        self.levels = (*(tuple(inner[depth]) for depth in sorted(inner)), self.leaves)
        self.labels = tuple(name for level in self.levels for name in level)
        self.index = {name: column for column, name in enumerate(self.labels)}

    def __len__(self) -> int:
        return len(self.labels)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Taxonomy) and self.children == other.children

    def __hash__(self) -> int:
        return hash(self.labels)

    def to_dict(self) -> dict[str, list[str]]:
        """Return the map that builds this taxonomy again."""
        return {
            name: list(self.children[name])
            for name in self.labels
            if self.children[name] or not self.parents[name]
        }

    def closure(self, labels: Iterable[str]) -> set[str]:
        """Return the labels together with all their ancestors.

        Args:
            labels: Labels of this taxonomy.

        Returns:
            The set of those labels and all that they imply.
        """
        return {name for label in labels for name in (label, *self.ancestors[label])}

    def most_specific(self, labels: Sequence[str]) -> list[str]:
        """Return the labels that no other one among them implies."""
        implied = {name for label in labels for name in self.ancestors[label]}
        return [label for label in labels if label not in implied]

    def drawn(self, choose: Callable[[Sequence[str]], Sequence[str]]) -> list[tuple[str, str]]:
        """Return each line of a drawn tree, with its label.

        `choose` picks and orders the labels of a branch. A label with two parents stands under
        both. Its own children are drawn once.
        """
        expanded: set[str] = set()

        def lines(names: Sequence[str], indent: str | None) -> Iterator[tuple[str, str]]:
            for name in (branch := choose(names)):
                twig, stem = ("└─ ", "   ") if name == branch[-1] else ("├─ ", "│  ")
                yield (name if indent is None else indent + twig + name), name
                if name not in expanded:
                    expanded.add(name)
                    yield from lines(self.children[name], "" if indent is None else indent + stem)

        return list(lines([name for name in self.labels if not self.parents[name]], None))

    def encode(self, label_sets: Sequence[Iterable[str]]) -> LabelMatrix:
        """Turn each text's labels into a row of a matrix, closed under ancestors.

        Args:
            label_sets: The labels of each text.

        Returns:
            A boolean array of shape (texts, labels), with columns in the order of `labels`.

        Raises:
            UserError: If the taxonomy lacks one of the labels.
        """
        matrix = np.zeros((len(label_sets), len(self)), dtype=bool)
        for row, labels in enumerate(label_sets):
            for label in labels:
                if label not in self.index:
                    raise UserError(f"Unknown label {label!r}.{did_you_mean(label, self.labels)}")
                matrix[row, self.index[label]] = True
        return self.close(matrix)

    def encode_judged(
        self, label_sets: Sequence[Iterable[str]], judged: Sequence[Sequence[str] | None] | None
    ) -> LabelMatrix:
        """Return the matrix of `encode`, masked where a label was not judged.

        None in `judged` stands for all labels. A label whose children were all judged counts as
        judged.
        """
        gold = self.encode(label_sets)
        if judged is None:
            return gold
        kinds = {None if row is None else tuple(row) for row in judged}
        rows = {kind: self._looked_for(self.labels if kind is None else kind) for kind in kinds}
        looked = np.array([rows[None if row is None else tuple(row)] for row in judged])
        return only_where(looked.reshape(gold.shape).astype(bool), gold)

    def with_implied(self, gold: LabelMatrix) -> LabelMatrix:
        """Unmask the ancestors of labels that are present, and the descendants of absent ones.

        A model may learn these. No score or share may count them, since they are known only when
        they have one value.
        """
        if not np.ma.is_masked(gold):
            return gold
        judged, present = known_in(gold), self.close(np.ma.filled(gold, False))
        return only_where(judged | present | self.below(judged & ~present), present)

    def _looked_for(self, judged: Iterable[str]) -> list[bool]:
        looked_for = set(judged)
        for name in reversed(self.labels):
            if self.children[name] and looked_for.issuperset(self.children[name]):
                looked_for.add(name)
        return [name in looked_for for name in self.labels]

    def decode(self, matrix: LabelMatrix) -> list[list[str]]:
        """Turn each row of a matrix into the names of its labels.

        Args:
            matrix: A boolean array of shape (texts, labels), as `encode` gives it.

        Returns:
            Each text's labels, in the taxonomy's order.
        """
        return [[self.labels[column] for column in np.flatnonzero(row)] for row in matrix]

    def close(self, matrix: LabelMatrix) -> LabelMatrix:
        """Return a copy in which every ancestor of a label that is on is on too."""
        columns = np.array(matrix.T, dtype=bool, order="C")
        for child, parent in self._edges_upward:
            columns[parent] |= columns[child]
        return np.ascontiguousarray(columns.T)

    def raised(self, scores: Array) -> Array:
        """Return a copy in which no label scores below any of its children."""
        raised = scores.copy()
        for child, parent in self._edges_upward:
            np.maximum(raised[:, parent], raised[:, child], out=raised[:, parent])
        return raised

    def below(self, matrix: LabelMatrix) -> LabelMatrix:
        """Return a matrix of the labels that have an ancestor which is on."""
        columns = np.zeros_like(matrix.T, order="C")
        for child, parent in reversed(self._edges_upward):
            columns[child] |= columns[parent] | matrix[:, parent]
        return columns.T

    @cached_property
    def _edges_upward(self) -> list[tuple[int, int]]:
        return [
            (self.index[name], self.index[parent])
            for name in reversed(self.labels)
            for parent in self.parents[name]
        ]


def known_in(gold: LabelMatrix) -> LabelMatrix:
    """Return where the gold labels were judged, which is where they are not masked."""
    return ~np.ma.getmaskarray(gold)


def only_where(is_known: LabelMatrix, gold: LabelMatrix) -> LabelMatrix:
    """Mask a plain matrix where it is not known."""
    if is_known.all():
        return gold
    return np.ma.MaskedArray(gold & is_known, ~is_known, fill_value=False)


def where_known(gold: LabelMatrix, values: Array) -> tuple[LabelMatrix, Array]:
    """Return both as plain arrays that are 0 where gold is unknown, so nothing counts there."""
    if not isinstance(gold, np.ma.MaskedArray):
        return gold, values
    return gold.filled(False), values * known_in(gold)


def _parents_first(parents: Mapping[str, set[str]]) -> list[str]:
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise UserError(f"The taxonomy has a cycle: {cycle}. Remove one of its links.") from None


@cache
def semeval(with_image_techniques: bool = False) -> Taxonomy:
    """Return the taxonomy of SemEval-2024 Task 4, which has 20 techniques under 8 categories.

    Args:
        with_image_techniques: Whether to add the two techniques of images, which the organisers'
            scorer also knows.

    Returns:
        The `Taxonomy` of 28 labels, or of 30 with those two.

    Examples:
        >>> import persuasion
        >>> taxonomy = persuasion.semeval()
        >>> len(taxonomy.labels), len(taxonomy.leaves)
        (28, 20)
        >>> sorted(taxonomy.closure(["Smears"]))
        ['Ad Hominem', 'Ethos', 'Smears']
    """
    children = yaml.safe_load((RESOURCES / "semeval.yaml").read_text(encoding="utf-8"))
    if with_image_techniques:
        for parent, names in IMAGE_TECHNIQUES.items():
            children[parent] += names
    return Taxonomy(children)
