"""A set of labels and the directed acyclic graph over them."""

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
    """Built from a map of each parent to its children. A flat label maps to no children.

    `labels` has one fixed order, whatever the order of the map: inner nodes by their longest
    path from the top, then all leaves, and alphabetical within each of those `levels`. The `leaves`
    are the labels without children.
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
        """The map that builds this taxonomy again."""
        return {
            name: list(self.children[name])
            for name in self.labels
            if self.children[name] or not self.parents[name]
        }

    def closure(self, labels: Iterable[str]) -> set[str]:
        """The labels and all their ancestors."""
        return {name for label in labels for name in (label, *self.ancestors[label])}

    def most_specific(self, labels: Sequence[str]) -> list[str]:
        """The labels that no other one among them implies."""
        implied = {name for label in labels for name in self.ancestors[label]}
        return [label for label in labels if label not in implied]

    def drawn(self, choose: Callable[[Sequence[str]], Sequence[str]]) -> list[tuple[str, str]]:
        """Each line of a tree, with its label. `choose` picks and orders the labels of a branch.

        A label with two parents stands under both. Its own children are drawn once.
        """
        expanded: set[str] = set()

        def lines(names: Sequence[str], indent: str | None) -> Iterator[tuple[str, str]]:
            for name in (shown := choose(names)):
                twig, stem = ("└─ ", "   ") if name == shown[-1] else ("├─ ", "│  ")
                yield (name if indent is None else indent + twig + name), name
                if name not in expanded:
                    expanded.add(name)
                    yield from lines(self.children[name], "" if indent is None else indent + stem)

        return list(lines([name for name in self.labels if not self.parents[name]], None))

    def encode(self, label_sets: Sequence[Iterable[str]]) -> LabelMatrix:
        """Label sets as a matrix, closed under ancestors."""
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
        """As `encode`, and masked where a label was not judged. None in `judged` stands for all.

        A label whose children were all judged counts as judged.
        """
        gold = self.encode(label_sets)
        if judged is None:
            return gold
        kinds = {None if one is None else tuple(one) for one in judged}
        rows = {one: self._looked_for(self.labels if one is None else one) for one in kinds}
        looked = np.array([rows[None if one is None else tuple(one)] for one in judged])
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
        found = set(judged)
        for name in reversed(self.labels):
            if self.children[name] and found.issuperset(self.children[name]):
                found.add(name)
        return [name in found for name in self.labels]

    def decode(self, matrix: LabelMatrix) -> list[list[str]]:
        """Each row's labels, in the taxonomy's order."""
        return [[self.labels[column] for column in np.flatnonzero(row)] for row in matrix]

    def close(self, matrix: LabelMatrix) -> LabelMatrix:
        """A copy in which every ancestor of a label that is on is on."""
        columns = np.array(matrix.T, dtype=bool, order="C")
        for child, parent in self._edges_upward:
            columns[parent] |= columns[child]
        return np.ascontiguousarray(columns.T)

    def raised(self, scores: Array) -> Array:
        """A copy in which no label scores below any of its children."""
        found = scores.copy()
        for child, parent in self._edges_upward:
            np.maximum(found[:, parent], found[:, child], out=found[:, parent])
        return found

    def below(self, matrix: LabelMatrix) -> LabelMatrix:
        """The labels that have an ancestor which is on."""
        found = np.zeros_like(matrix.T, order="C")
        for child, parent in reversed(self._edges_upward):
            found[child] |= found[parent] | matrix[:, parent]
        return found.T

    @cached_property
    def _edges_upward(self) -> list[tuple[int, int]]:
        return [
            (self.index[name], self.index[parent])
            for name in reversed(self.labels)
            for parent in self.parents[name]
        ]


def known_in(gold: LabelMatrix) -> LabelMatrix:
    return ~np.ma.getmaskarray(gold)


def only_where(known: LabelMatrix, gold: LabelMatrix) -> LabelMatrix:
    """Mask a plain matrix where it is not known."""
    return gold if known.all() else np.ma.MaskedArray(gold & known, ~known, fill_value=False)


def where_known(gold: LabelMatrix, other: Array) -> tuple[LabelMatrix, Array]:
    """Both as plain arrays that are 0 where gold is unknown, so that nothing counts there."""
    if not isinstance(gold, np.ma.MaskedArray):
        return gold, other
    return gold.filled(False), other * known_in(gold)


def _parents_first(parents: Mapping[str, set[str]]) -> list[str]:
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise UserError(f"The taxonomy has a cycle: {cycle}. Remove one of its links.") from None


@cache
def semeval(with_image_techniques: bool = False) -> Taxonomy:
    """The task's 28 nodes. The organisers' scorer also knows two techniques of images."""
    children = yaml.safe_load((RESOURCES / "semeval.yaml").read_text(encoding="utf-8"))
    if with_image_techniques:
        for parent, names in IMAGE_TECHNIQUES.items():
            children[parent] += names
    return Taxonomy(children)
