"""This module turns a name, an index or a path such as `a > b` into a taxonomy's labels."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from persuasion.base.errors import UserError, did_you_mean
from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Labels, well_formed
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading.data_file import TAXONOMY_LABELS, BadCell
from persuasion.reading.names import BETWEEN_LEVELS, NO_LABEL, fold, path_steps
from persuasion.reading.taxonomies import load_label_map, load_label_names

MAY_BE_A_PATH = re.compile("[>›»→/:]")


class Inferred:
    """An inferred taxonomy grows with the labels that are read.

    A label that came as a path is named by all of it, so `a > other` and `b > other` are two.
    """

    def __init__(self) -> None:
        self.spellings: dict[str, str] = {}
        self.parents: dict[str, str] = {}

    def add(self, steps: Sequence[str]) -> str:
        """Add the label with these steps from the top, and return it as it was first spelt."""
        parent = None
        for step in map(well_formed, steps):
            name = step if parent is None else parent + BETWEEN_LEVELS + step
            name = self.spellings.setdefault(fold(name), name)
            if parent is not None:
                self.parents[name] = parent
            parent = name
        return name

    def taxonomy(self, used: Iterable[str], origin: object) -> Taxonomy:
        """Return the taxonomy of the labels that examples have, and of those above them."""
        children: dict[str, list[str]] = {}
        for label in set(used):
            children.setdefault(label, [])
            while (parent := self.parents.get(label)) is not None:
                children.setdefault(parent, []).append(label)
                label = parent
        if not 0 < (size := len(children)) <= TAXONOMY_LABELS:
            raise UserError(f"{origin} has {size:,} different labels. Check `label_column`.")
        return Taxonomy(children)


class Naming:
    """A naming gives what a name stands for: usually one label, and none if it is dropped."""

    def __init__(
        self, taxonomy: Taxonomy | Inferred, layout: FileLayout, note: Callable[[str], None]
    ) -> None:
        self.taxonomy, self.path_separator, self.note = taxonomy, layout.path_separator, note
        self.infers = isinstance(taxonomy, Inferred)
        self.indexed = load_label_names(Path(layout.label_names)) if layout.label_names else None
        self.known: dict[str, Labels] = {}
        self._labels = lru_cache(maxsize=65536)(self._labels_of)
        self.indexes_used: set[int] = set()
        self._respelt = 0
        if isinstance(taxonomy, Taxonomy):
            self.known = {fold(label): (label,) for label in taxonomy.labels}
        if layout.label_map:
            self.known |= self._mapped(Path(layout.label_map))
            self._labels.cache_clear()

    def __call__(self, item: Any) -> Labels:
        if isinstance(item, list | dict):
            raise BadCell(f"{str(item)[:60]} is not a label. Give names, or indexes.")
        return self._labels("" if item is None else str(item))

    def knows(self, name: str) -> bool:
        return fold(name) in self.known or bool(self._known_path(name))

    def path(self, steps: Sequence[str]) -> Labels:
        """Return the label at the end of these steps from the top."""
        if len(steps) < 2:
            return self(steps[0]) if steps else ()
        if (path_key := fold(BETWEEN_LEVELS.join(steps))) in self.known:
            return self.known[path_key]
        if isinstance(self.taxonomy, Inferred):
            return (self._inferred(self.taxonomy, steps),)
        if labels := self._walk(self.taxonomy, steps):
            return labels
        raise BadCell(
            f"the taxonomy has no path {BETWEEN_LEVELS.join(steps)[:120]!r}. Add it there, or "
            "rename it by a `label_map`."
        )

    def _labels_of(self, name: str) -> Labels:
        name = name.strip()
        if self.indexed is not None and (index := re.fullmatch(r"(\d{1,9})(\.0+)?", name)):
            if int(index[1]) >= len(self.indexed):
                count = len(self.indexed)
                raise BadCell(
                    f"index {name} is past the {count} label names. If yours count from 1, "
                    "begin `label_names` with a line for 0."
                )
            name = self.indexed[int(index[1])]
            self.indexes_used.add(int(index[1]))
        key = fold(name)
        for spelling in (key, re.sub(r"^(\d+)\.0$", r"\1", key)):
            if spelling in self.known:
                return self.known[spelling]
        # Where labels are inferred, "none" may well be one of them.
        if key in NO_LABEL and not (self.infers and key == "none"):
            if key:
                self.note(f"{name!r} is read as no label. If it is one, list it in a taxonomy.")
            return ()
        steps = path_steps(name, self.path_separator)
        if isinstance(self.taxonomy, Inferred):
            if len(steps) > 1:
                self.note(
                    "labels are read as paths in a tree. If not, set `path_separator` to none."
                )
            return (self._inferred(self.taxonomy, steps),)
        if len(steps) > 1:
            return self.path(steps)
        if labels := self._known_path(name) or self.known.get(fold(steps[0])):
            return labels
        hint = did_you_mean(name[:200], self.taxonomy.labels)
        if name.isdecimal():
            hint = " If it is an index, set `label_names` to the file of names."
        elif sum(fold(piece) in self.known for piece in re.split(r"[^\w-]+", name[:200])) > 1:
            hint = " If it is several, set `label_separator`."
        raise BadCell(
            f"unknown label {name[:80]!r}.{hint} A `label_map` renames or drops labels, "
            "and `taxonomy` sets your own: a file, or infer."
        )

    def _inferred(self, inferred: Inferred, steps: Sequence[str]) -> str:
        label, spelling = inferred.add(steps), BETWEEN_LEVELS.join(steps)
        if label != spelling and self._respelt < 5:
            self._respelt += 1
            self.note(f"{spelling!r} is read as another spelling of {label!r}.")
        return label

    def _known_path(self, name: str) -> Labels:
        """Return the label at a path with any usual separator, if the taxonomy has it."""
        if isinstance(self.taxonomy, Taxonomy):
            usual_separators = [None, "/", "::"] if MAY_BE_A_PATH.search(name) else []
            for separator in [self.path_separator] if self.path_separator else usual_separators:
                steps = path_steps(name, separator)
                if len(steps) > 1 and (labels := self._walk(self.taxonomy, steps)):
                    return labels
        return ()

    def _walk(self, taxonomy: Taxonomy, steps: Sequence[str]) -> Labels:
        def last_step(label: str) -> str:
            return fold(label.rpartition(BETWEEN_LEVELS)[2])

        top, *below = map(fold, steps)
        labels = self.known.get(top, ())
        for step in below if len(labels) == 1 else ():
            parent = labels[-1]
            children = (label for label in taxonomy.children[parent] if last_step(label) == step)
            if (child := next(children, None)) is None:
                return ()
            # Of a label's several parents, the data report must see that the row names one.
            labels = (parent, child) if len(taxonomy.parents[child]) > 1 else (child,)
        return labels

    def _mapped(self, path: Path) -> dict[str, Labels]:
        try:
            return {
                fold(old): tuple(dict.fromkeys(label for name in new for label in self(name)))
                for old, new in load_label_map(path).items()
            }
        except BadCell as error:
            raise UserError(f"{path}: {str(error).partition(' A `label_map`')[0]}") from None
