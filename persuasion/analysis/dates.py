"""This module groups a column of dates into periods, deciding its order and language once."""

from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from persuasion.analysis.written_dates import (
    ORDERS,
    THREE_NUMBERS,
    Languages,
    known_languages,
    meanings,
    without_time,
)
from persuasion.reading.data_file import BadCell

UNITS = ("year", "quarter", "month", "week", "day")
NO_DATE = "(no date)"


class NoDate(BadCell):
    """A cell is no date, or lacks the part that is asked for. The fix depends on the file."""


class DateConvention(NamedTuple):
    """A date convention is a way of reading a cell, with the period that it then lies in."""

    period: str
    order: str | None = None  # under which a cell is in that period; None for any
    languages: Languages | None = None  # the same


Readings = tuple[DateConvention, ...]


class DateColumn:
    """A date column collects all readings of its cells, and then picks those that fit them all."""

    def __init__(self, name: str, unit: str) -> None:
        self.name, self.unit = name, unit
        self._samples: dict[Readings, str] = {}
        self._typed_days, self._has_numbers = set[int](), False

    def __call__(self, cell: Any) -> Readings:
        """Return the periods in which a cell may lie, and remember it for `periods`."""
        text = without_time("" if cell is None else str(cell))
        if isinstance(cell, date) and cell == cell:
            self._typed_days.add(cell.day)
            readings: Readings = (DateConvention(_period(cell, self.unit)),)
        elif text.lower() in ("", "na", "n/a", "nan", "nat", "null", "none", "unknown"):
            readings = (DateConvention(NO_DATE),)
        elif readings := _readings(text, self.unit):
            self._has_numbers |= bool(THREE_NUMBERS.fullmatch(text))
        else:
            raise NoDate(f"{str(cell)[:60]!r} in {self.name!r} is no date with a {self.unit}.")
        self._samples.setdefault(readings, text)
        return readings

    def periods(self, hint: str | None) -> Mapping[Readings, str]:
        """Return the period of each set of readings, or ask where that is open and matters.

        `hint` is what `--dates` gives: an order, a language, or both.
        """
        if self._has_numbers and self._typed_days and max(self._typed_days) <= 12:
            raise BadCell(
                f"{self.name!r} has dates and texts, as when a spreadsheet swaps day and month "
                "wherever it can. Import the column again, as text."
            )
        hints = set((hint or "").split(",")) - {""}
        orders, languages = self._orders(hints & ORDERS.keys()), hints - ORDERS.keys()
        if unknown := languages and languages - set(known_languages()):
            raise BadCell(
                f"--dates {min(unknown)} is unknown. Give dmy, mdy, ymd or a language's code."
            )
        languages = languages or self._common_languages()
        periods = {}
        for readings, text in self._samples.items():
            fitting = [reading for reading in readings if reading.order in (None, *orders)]
            in_language = [way for way in fitting if languages & (way.languages or languages)]
            fitting = in_language or fitting
            if len({reading.period for reading in fitting}) > 1:
                options = {
                    way.period: _option_for(way, fitting, languages) for way in fitting[::-1]
                }
                ways = ", or ".join(sorted(set(options.values())))
                raise BadCell(f"{text!r} in {self.name!r} can be read in several ways. Add {ways}.")
            periods[readings] = fitting[0].period
        return periods

    def _orders(self, hinted: set[str]) -> list[str]:
        """Return the orders of day, month and year under which every cell is a date."""
        orders, misfits = list(hinted or ORDERS), dict[str, str]()
        for order, (readings, text) in product(orders, self._samples.items()):
            if all(reading.order not in (None, order) for reading in readings):
                misfits.setdefault(order, text)
        if len(misfits) == len(orders):
            faults = (f"{misfits[order]!r} cannot have {ORDERS[order]}" for order in orders[:2])
            raise BadCell(f"in {self.name!r}, {', and '.join(faults)}. Write all dates one way.")
        return [order for order in orders if order not in misfits]

    def _common_languages(self) -> set[str]:
        by_cell = (
            set[str]().union(*(way.languages or () for way in cell)) for cell in self._samples
        )
        return set.intersection(*(list(filter(None, by_cell)) or [set()]))


def start_of(period: str) -> date:
    """Return the first day of a period such as 2024, 2024-Q1, 2024-03 or 2024-W10."""
    year, _, part = period.partition("-")
    if part.startswith("W"):
        return date.fromisocalendar(int(year), int(part[1:]), 1)
    month, _, day = (str(3 * int(part[1:]) - 2) if part.startswith("Q") else part).partition("-")
    return date(int(year), int(month or 1), int(day or 1))


def _option_for(reading: DateConvention, rivals: list[DateConvention], languages: set[str]) -> str:
    if reading.languages and len({rival.languages for rival in rivals}) > 1:
        candidates = reading.languages & languages or reading.languages
        language = min(candidates, key=known_languages().index)
        return f"--dates {language} for {reading.period}"
    return f"--dates {reading.order} for {ORDERS[str(reading.order)]}"


@lru_cache(maxsize=16384)
def _readings(text: str, unit: str) -> Readings:
    return tuple(DateConvention(_period(day, unit), *when) for day, *when in meanings(text, unit))  # type: ignore[arg-type]


def _period(day: date, unit: str) -> str:
    if unit == "week":
        return "{:04}-W{:02}".format(*day.isocalendar())
    if unit == "quarter":
        return f"{day.year:04}-Q{(day.month + 2) // 3}"
    return day.isoformat()[: {"year": 4, "month": 7, "day": 10}[unit]]
