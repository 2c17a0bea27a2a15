"""This module makes the groups of `--by`: by a column's values, a date's periods, or several."""

import re
from array import array
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from persuasion.analysis.dates import UNITS, DateColumn
from persuasion.base.errors import did_you_mean, first_few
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
    """A grouping puts each text in one group. A group has a value for each of the columns."""

    columns: tuple[str, ...]
    groups: list[tuple[str, ...]]  # in order
    codes: Codes  # each text's
    units: tuple[str | None, ...] = (None,)  # of each column that is cut into periods

    @property
    def unit(self) -> str | None:
        """The unit is that of the periods, if the grouping is by one date alone."""
        return self.units[0] if len(self.units) == 1 else None

    @property
    def name(self) -> str:
        return " and ".join(self.columns)

    @classmethod
    def crossed(cls, parts: Sequence["Grouping"]) -> "Grouping":
        """Return the grouping with a group for each combination of the parts' that occurs."""
        if len(parts) == 1:
            return parts[0]
        kinds, codes = np.unique([part.codes for part in parts], axis=1, return_inverse=True)
        groups = [
            sum((part.groups[code] for part, code in zip(parts, kind, strict=True)), ())
            for kind in kinds.T
        ]
        columns = sum((part.columns for part in parts), ())
        return cls(columns, groups, codes.ravel(), sum((part.units for part in parts), ()))


class NoColumn(BadCell):
    """The file lacks a column to group by."""


class Column:
    """A column collects its values while the file is read. `spec` is NAME, or NAME:UNIT."""

    def __init__(self, spec: str, max_groups: int = MOST_GROUPS) -> None:
        name, _, unit = spec.rpartition(":")
        self.spec, self.max_groups = spec, max_groups
        self.dates = DateColumn(name, unit) if unit in UNITS and name else None
        self.name = name if self.dates else spec
        self.is_present = False
        self.values: dict[Hashable, int] = {}
        self._codes = array("H")

    def add(self, cells: Cells) -> None:
        cell = self._cell(cells)
        if self.dates:
            value: Hashable = self.dates(cell)
        elif isinstance(cell, list | dict):
            value = as_json(cell)
        elif cell is None or cell != cell:  # NaN
            value = EMPTY
        else:
            value = " ".join(as_text(cell).split()) or EMPTY
        if (code := self.values.setdefault(value, len(self.values))) >= self.max_groups:
            period = "" if self.dates else f" For dates, write {self.name}:month."
            raise BadCell(
                f"{self.spec!r} makes over {self.max_groups:,} groups. Choose coarser ones.{period}"
            )
        self._codes.append(code)

    def check(self, columns: Iterable[str]) -> None:
        """Stop if no row had this column. `columns` are the file's, for the message."""
        if not self.is_present:
            hint = did_you_mean(self.name, names := list(columns))
            units = f" A date's unit is one of {', '.join(UNITS)}." if ":" in self.name else ""
            listing = (
                f"Its other columns are {first_few(names, 20)}." if names else "It has only texts."
            )
            raise NoColumn(f"it has no column {self.name!r} to group by.{hint}{units} {listing}")

    def grouping(self, date_hint: str | None) -> Grouping:
        if self.dates:
            periods: Any = self.dates.periods(date_hint)
            names = [periods[value] for value in self.values]
        else:
            names = _one_spelling(list(map(str, self.values)), np.bincount(self._codes))
        ordered = sorted(set(names), key=_natural_key)
        place = {name: code for code, name in enumerate(ordered)}
        codes = np.array([place[name] for name in names])[np.array(self._codes)]
        unit = self.dates.unit if self.dates else None
        return Grouping((self.name,), [(name,) for name in ordered], codes, (unit,))

    def _cell(self, cells: Cells) -> Any:
        """Return this column's cell of a row. A dotted name leads into an object."""
        if self.name not in cells and not self.is_present:
            alike = (key for key in cells if fold(key.removeprefix("data.")) == fold(self.name))
            self.name = next(alike, self.name)
        cell: Any = cells
        for step in [self.name] if self.name in cells else self.name.split("."):
            if not (isinstance(cell, dict) and step in cell):
                return None
            cell = cell[step]
        self.is_present = True
        return cell


def _one_spelling(values: Sequence[str], counts: Codes) -> list[str]:
    """Give values that differ only in case or Unicode form their commonest spelling."""
    visible = (INVISIBLE.sub("", value).replace("’", "'") for value in values)
    tidy = [normalize("NFC", value) or EMPTY for value in visible]
    commonest = {tidy[code].casefold(): tidy[code] for code in np.argsort(counts, kind="stable")}
    return [commonest[value.casefold()] for value in tidy]


def _natural_key(name: str) -> tuple[bool, bool, int, str, str]:
    """Order numbers by their size, and put the groups without a value last."""
    is_number = name.isdecimal() and len(name) < 100
    return name.startswith("("), not is_number, int(name) if is_number else 0, name.casefold(), name
