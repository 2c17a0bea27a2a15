"""A column of dates as periods. Its order of day and month, and its language, are decided once."""

from collections.abc import Mapping
from datetime import date
from functools import lru_cache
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


class DateConvention(NamedTuple):
    period: str
    order: str | None = None  # under which a cell is in that period; None for any
    languages: Languages | None = None  # the same


Readings = tuple[DateConvention, ...]


class DateColumn:
    def __init__(self, name: str, unit: str) -> None:
        self.name, self.unit = name, unit
        self._samples: dict[Readings, str] = {}
        self._typed_days, self._has_numbers = set[int](), False

    def __call__(self, cell: Any) -> Readings:
        text = without_time("" if cell is None else str(cell))
        if isinstance(cell, date) and cell == cell:
            self._typed_days.add(cell.day)
            found: Readings = (DateConvention(_period(cell, self.unit)),)
        elif text.lower() in ("", "na", "n/a", "nan", "nat", "null", "none", "unknown"):
            found = (DateConvention(NO_DATE),)
        elif found := _readings(text, self.unit):
            self._has_numbers |= bool(THREE_NUMBERS.fullmatch(text))
        else:
            raise BadCell(
                f"{str(cell)[:60]!r} in {self.name!r} is no date with a {self.unit}. Write it as "
                "2024-03-31, or empty the cell."
            )
        self._samples.setdefault(found, text)
        return found

    def periods(self, given: str | None) -> Mapping[Readings, str]:
        """An order or a language may be given. It asks where one is open, and matters."""
        if self._has_numbers and self._typed_days and max(self._typed_days) <= 12:
            raise BadCell(
                f"{self.name!r} has dates and texts, as when a spreadsheet swaps day and month "
                "wherever it can. Import the column again, as text."
            )
        wishes = set((given or "").split(",")) - {""}
        orders, languages = self._orders(wishes & ORDERS.keys()), wishes - ORDERS.keys()
        if strange := languages and languages - set(known_languages()):
            raise BadCell(
                f"--dates {min(strange)} is unknown. Give dmy, mdy, ymd or a language's code."
            )
        languages = languages or self._common_languages()
        found = {}
        for readings, text in self._samples.items():
            own = [one for one in readings if one.order in (None, *orders)]
            own = [one for one in own if languages & (one.languages or languages)] or own
            if len({one.period for one in own}) > 1:
                each = {one.period: _way(one, own, languages) for one in reversed(own)}
                ways = ", or ".join(dict.fromkeys(sorted(each.values())))
                raise BadCell(f"{text!r} in {self.name!r} can be read in several ways. Add {ways}.")
            found[readings] = own[0].period
        return found

    def _orders(self, given: set[str]) -> list[str]:
        """Return those under which every cell is a date."""

        def unfit(order: str) -> str | None:
            cells = self._samples.items()
            lacking = (
                text for own, text in cells if all(r.order not in (None, order) for r in own)
            )
            return next(lacking, None)

        faults = {order: unfit(order) for order in given or ORDERS}
        if not (fitting := [order for order, text in faults.items() if text is None]):
            said = (f"{text!r} cannot have {ORDERS[one]}" for one, text in list(faults.items())[:2])
            raise BadCell(f"in {self.name!r}, {', and '.join(said)}. Write all dates one way.")
        return fitting

    def _common_languages(self) -> set[str]:
        each = (set[str]().union(*(one.languages or () for one in own)) for own in self._samples)
        return set.intersection(*(list(filter(None, each)) or [set()]))


def start_of(period: str) -> date:
    year, _, rest = period.partition("-")
    if rest.startswith("W"):
        return date.fromisocalendar(int(year), int(rest[1:]), 1)
    month, _, day = (str(3 * int(rest[1:]) - 2) if rest.startswith("Q") else rest).partition("-")
    return date(int(year), int(month or 1), int(day or 1))


def _way(reading: DateConvention, rivals: list[DateConvention], languages: set[str]) -> str:
    if reading.languages and len({one.languages for one in rivals}) > 1:
        language = min(
            reading.languages & languages or reading.languages, key=known_languages().index
        )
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
