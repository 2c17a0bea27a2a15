"""This module reads the labels in a cell: a string, a list, a vector, spans or an object."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from persuasion.base.errors import first_few
from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Labels
from persuasion.reading.data_file import BadCell
from persuasion.reading.labels.marks import Mark, WithSpans, marked_by, spans_of
from persuasion.reading.labels.naming import Naming
from persuasion.reading.labels.numbers import amount, numbers_in
from persuasion.reading.labels.splitting import Splitter
from persuasion.reading.names import fold

Votes = dict[str, float]  # for each label, how often it is named, or the number beside it

ONLY_NAMES = frozenset([str])
QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
PRINTED_LIST = re.compile(r"(?:array\()?[\[({](.*?)[\])}](?:,\s*dtype=[^)]*)?\)?", re.DOTALL)
BETWEEN_ITEMS = re.compile(r"(?:[\s,()]|np\.str_)*")
NAME_KEYS = (
    *("label", "labels", "technique", "tag", "class", "category", "type"),
    *("entity group", "entity", "name"),
)
SCORE_KEYS = ("score", "probability", "confidence", "votes", "count")
OFFSET_KEY = re.compile(r"(.* )?(start|begin|end|offsets?|span)( ?(offset|char|idx|index|pos))?")


class CellReader:
    """A cell reader gives the votes in one cell, whatever its form."""

    def __init__(self, naming: Naming, layout: FileLayout) -> None:
        self.naming, self.split = naming, Splitter(naming, layout)
        self.counts_votes = layout.label_threshold is not None
        self.vectors = False  # whether a list has one number for each of the `label_names`
        self.has_met_repeats = False
        self.column = layout.label_column  # for messages
        self.of_text = lru_cache(maxsize=65536)(self._text)
        self._of_names = lru_cache(maxsize=65536)(self._items)

    def __call__(self, cell: Any) -> Votes:
        """Return the cell's votes, which may be shared and must not be changed."""
        if isinstance(cell, str):
            return self.of_text(cell)
        if type(cell) is list and ONLY_NAMES.issuperset(map(type, cell)):
            return self._of_names(tuple(cell))
        if cell is None or cell != cell:  # NaN
            return {}
        if isinstance(cell, dict):
            return self._object(cell)
        return self._items(list(cell) if isinstance(cell, list | tuple | set) else [cell])

    def weighed(self, name: str, cell: Any) -> Votes:
        """Return the votes for a label that has a flag or a number beside it."""
        number = amount(cell)
        if number == 0:
            return {}
        if number is None or number < 0:
            raise BadCell(
                f"{str(cell)[:40]!r} under {name!r} is neither 0 nor 1. Use one of those."
            )
        if number != 1 and not self.counts_votes:
            raise BadCell(
                f"{str(cell)[:40]!r} under {name!r} is neither 0 nor 1. For votes or fractions, "
                "set `label_threshold` to the least that gives a label; or set `label_column`."
            )
        return dict.fromkeys(self.naming(name), number)

    def needs_splitting(self, cell: str) -> bool:
        """Return whether the cell is no list, so that separators must part its labels."""
        return not self.vectors and not PRINTED_LIST.fullmatch(cell)

    def _text(self, cell: str) -> Votes:
        cell = cell.strip()
        if self.vectors:
            if (numbers := numbers_in(cell)) is None:
                raise BadCell(f"{cell[:60]!r} is no list of numbers, as the first rows have.")
            return self._items(numbers)
        if fold(cell) in self.naming.known or not PRINTED_LIST.fullmatch(cell):
            return self._items(self.split(cell))
        value = unprinted(cell)
        return self._items(self.split(value)) if isinstance(value, str) else self(value)

    def _items(self, items: Sequence[Any]) -> Votes:
        if self.vectors and items:
            return self._vector(items)
        spans, name_votes = [], []
        for item in items:
            if isinstance(item, dict):
                spans.append(self._object(item))
            elif isinstance(item, list | tuple):
                spans.append(self._tuple(item))
            else:
                name_votes.append(dict.fromkeys(self.naming(item), 1.0))
        votes = added(name_votes)
        if len(votes) < len(name_votes) and len(set(map(str, items))) < len(items):
            self.has_met_repeats = True
        return united([*spans, votes]) if spans else votes

    def _vector(self, numbers: Sequence[Any]) -> Votes:
        if (names := self.naming.indexed) is None:
            raise BadCell(
                f"the labels are vectors of {len(numbers)} numbers. Set `label_names` to a file "
                "that names each place, one a line."
            )
        if len(numbers) != len(names):
            raise BadCell(f"{len(numbers)} numbers for {len(names)} `label_names`. Give one each.")
        return added(map(self.weighed, names, numbers))

    def _tuple(self, item: Sequence[Any]) -> Votes:
        """Read [start, end, label], [label, start, end] or [label, number]."""
        is_number = [str(part).isdecimal() for part in item]
        if len(item) == 3 and is_number[1] and (is_number[0] or is_number[2]):
            start, end, name = item if is_number[0] else (*item[1:], item[0])
            return marked_by({"start": start, "end": end}, self([name]))
        has_a_name = len(item) == 2 and isinstance(item[0], str) and not is_number[0]
        if has_a_name and numbers_in([item[1]]):
            return self.weighed(*item)
        raise BadCell(f"{str(item)[:60]} is not a label. Give names, or [start, end, label].")

    def _object(self, cell: dict[Any, Any]) -> Votes:
        fields = {fold(str(key)): value for key, value in cell.items()}
        if isinstance(paths := cell.get("taxonomy", cell.get("choices")), list):  # Label Studio's
            steps = (list(map(str, path)) if isinstance(path, list) else [path] for path in paths)
            votes = self._once(map(self.naming.path, steps))
            return marked_by(fields, votes) if "start" in cell else votes
        key = next((key for key in NAME_KEYS if key in fields), None)
        if key and any(map(OFFSET_KEY.fullmatch, fields)):
            is_rejected = cell.get("answer") == "reject"
            return {} if is_rejected else marked_by(fields, self._named(fields[key]))
        if all(amount(value) is not None for value in cell.values()):
            return added(self.weighed(str(name), value) for name, value in cell.items())
        if key and fields.keys() <= {key, "id", *SCORE_KEYS}:
            scores = [fields[name] for name in SCORE_KEYS if name in fields]
            return self.weighed(str(fields[key]), scores[0]) if scores else self._named(fields[key])
        if key in ("label", "labels") and isinstance(fields[key], list):  # a whole record
            return self(fields[key])
        field = next((name for name in cell if fold(str(name)) == key), next(iter(cell)))
        raise BadCell(
            f"the labels are objects with the fields {first_few(list(cell), 12)}. Set "
            f"`label_column` to the one that you mean, as in '{self.column}.{field}'."
        )

    def _named(self, names: Any) -> Votes:
        return self._once(map(self.naming, names if isinstance(names, list) else [names]))

    @staticmethod
    def _once(label_groups: Iterable[Labels]) -> Votes:
        return {label: 1.0 for labels in label_groups for label in labels}


def added(all_votes: Iterable[Votes]) -> Votes:
    """Return the sum of the votes, with all their spans."""
    total: Votes = {}
    marks: list[Mark] = []
    for votes in all_votes:
        marks += spans_of(votes)
        for label, number in votes.items():
            total[label] = total.get(label, 0) + number
    return WithSpans(total, marks) if marks else total


def united(all_votes: Sequence[Votes]) -> Votes:
    """Return the union of the votes, so that a label that is marked twice has one vote."""
    total = {label: number for votes in all_votes for label, number in votes.items()}
    marks = [mark for votes in all_votes for mark in spans_of(votes)]
    return WithSpans(total, marks) if marks else total


def unprinted(cell: str) -> Any:
    """Parse a list or object as JSON, Python or NumPy prints it, or return an unquoted inside."""
    inside = PRINTED_LIST.fullmatch(cell)[1].strip()  # type: ignore[index]
    if re.fullmatch(r"(?:\d+\b|[\s,)]|np\.int\d+\()+", inside):
        return re.findall(r"\b\d+", inside)
    if inside[:1] not in "'\"[({" and not inside.startswith("np.str_"):
        return inside
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            # Item by item: NumPy prints no commas, and Python would join its strings into one.
            if BETWEEN_ITEMS.fullmatch(QUOTED.sub("", inside)):
                return [ast.literal_eval(item) for item in QUOTED.findall(inside)]
            if "..." not in QUOTED.sub("", inside):
                return ast.literal_eval(cell)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise BadCell(f"cannot read the list {cell[:80]!r}. Is it cut short, or a quote missing?")
