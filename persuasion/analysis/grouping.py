"""The groups that `--by` asks for: by a column's values, a date's periods, or several."""

import re
from array import array
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from persuasion.analysis.dates import UNITS, DateColumn
from persuasion.base.errors import did_you_mean, some
from persuasion.data.record_writers import as_json, as_text
from persuasion.reading.data_file import BadCell
from persuasion.reading.names import fold
from persuasion.reading.rows import Cells

EMPTY = "(empty)"
MOST_GROUPS = 5000
INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u2060\ufeff]")
Codes = NDArray[np.int64]


@dataclass(frozen=True)
class Grouping:
    """Each text is in one group. A group has a value for each of the columns."""

    columns: tuple[str, ...]
    groups: list[tuple[str, ...]]  # in order
    codes: Codes  # each text's
    unit: str | None = None  # if it is by the periods of one date

    @property
    def name(self) -> str:
        return " and ".join(self.columns)

    @classmethod
    def crossed(cls, parts: Sequence["Grouping"]) -> "Grouping":
        if len(parts) == 1:
            return parts[0]
        kinds, codes = np.unique([one.codes for one in parts], axis=1, return_inverse=True)
        groups = [
            sum((one.groups[at] for one, at in zip(parts, kind, strict=True)), ())
            for kind in kinds.T
        ]
        return cls(sum((one.columns for one in parts), ()), groups, codes.ravel())


class Column:
    """Collects one column's values while its file is read. `wish` is NAME, or NAME:UNIT."""

    def __init__(self, wish: str, most: int = MOST_GROUPS) -> None:
        name, _, unit = wish.rpartition(":")
        self.wish, self.most = wish, most
        self.dates = DateColumn(name, unit) if unit in UNITS and name else None
        self.name = name if self.dates else wish
        self.is_there = False
        self.values: dict[Hashable, int] = {}
        self._codes = array("H")

    def add(self, cells: Cells) -> None:
        cell = self._cell(cells)
        if self.dates:
            value: Hashable = self.dates(cell)
        elif isinstance(cell, list | dict):
            value = as_json(cell)
        else:
            value = (
                " ".join(as_text(cell).split()) if cell is not None and cell == cell else ""
            ) or EMPTY
        if (code := self.values.setdefault(value, len(self.values))) >= self.most:
            period = "" if self.dates else f" For dates, write {self.name}:month."
            raise BadCell(
                f"{self.wish!r} makes over {self.most:,} groups. Choose coarser ones.{period}"
            )
        self._codes.append(code)

    def check(self, columns: Iterable[str]) -> None:
        if not self.is_there:
            hint = did_you_mean(self.name, known := list(columns))
            units = f" A date's unit is one of {', '.join(UNITS)}." if ":" in self.name else ""
            there = f"Its other columns are {some(known, 20)}." if known else "It has only texts."
            raise BadCell(f"it has no column {self.name!r} to group by.{hint}{units} {there}")

    def grouping(self, order: str | None) -> Grouping:
        periods: Any = self.dates.periods(order) if self.dates else None
        if periods is None:
            names = _one_spelling(list(map(str, self.values)), np.bincount(self._codes))
        else:
            names = [periods[value] for value in self.values]
        ordered = sorted(set(names), key=_natural)
        place = {name: at for at, name in enumerate(ordered)}
        codes = np.array([place[name] for name in names])[np.array(self._codes)]
        unit = self.dates.unit if self.dates else None
        return Grouping((self.name,), [(name,) for name in ordered], codes, unit)

    def _cell(self, cells: Cells) -> Any:
        """A dotted name leads into an object."""
        if self.name not in cells and not self.is_there:
            alike = (key for key in cells if fold(key.removeprefix("data.")) == fold(self.name))
            self.name = next(alike, self.name)
        found: Any = cells
        for step in [self.name] if self.name in cells else self.name.split("."):
            if not (isinstance(found, dict) and step in found):
                return None
            found = found[step]
        self.is_there = True
        return found


def _one_spelling(values: Sequence[str], counts: Codes) -> list[str]:
    """Values that differ only in case or in their Unicode form take the commonest spelling."""
    tidy = [
        normalize("NFC", INVISIBLE.sub("", value).replace("’", "'")) or EMPTY for value in values
    ]
    usual = {tidy[at].casefold(): tidy[at] for at in np.argsort(counts, kind="stable")}
    return [usual[value.casefold()] for value in tidy]


def _natural(name: str) -> tuple[bool, bool, int, str, str]:
    """Numbers by their size, and what has no value last."""
    is_number = name.isdecimal() and len(name) < 100
    return name.startswith("("), not is_number, int(name) if is_number else 0, name.casefold(), name
