"""Dates as people write them. The order of day and month is decided once for a column."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from persuasion.reading.source import BadCell

UNITS = ("year", "quarter", "month", "week", "day")
ORDERS = {"dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}
NO_DATE = "(no date)"
YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.] ?(\d\d?)(?:[-/.] ?(\d\d?)\.?)?)?")
THREE_NUMBERS = re.compile(r"(?:[^\W\d]+[.,]? )?(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)\.?")
TIME = re.compile(
    r"(?:(?:(?<=\d)T|,? ?\b(?:at |um |à )?)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
    r"|(?<=\d\d)(?<!:\d\d),? \d\d?[.h]\d\d(?:\.\d\d)?(?![.\d]))(?: ?[ap]\.?m\b\.?)?"
    r"(?: ?(?-i:Z|Uhr|[A-Z]{2,4})\b)?(?: ?[-+]\d\d(?::?\d\d)?\b)?(?: \([^)]*\))?",
    re.IGNORECASE,
)
ROUNDED = re.compile(r"[\d.,]+e[-+]?\d+", re.IGNORECASE)  # as a spreadsheet saves Unix time
EXCEL_DAYS, EXCEL_EPOCH = range(20_000, 70_000), date(1899, 12, 30)


class Readings(NamedTuple):
    """A cell's period under each of the `ORDERS`; None where it is no date under one."""

    dmy: str | None
    mdy: str | None
    ymd: str | None


class DateColumn:
    def __init__(self, name: str, unit: str) -> None:
        self.name, self.unit = name, unit
        self._samples: dict[Readings, str] = {}
        self._typed_days, self._has_numbers = set[int](), False

    def __call__(self, cell: Any) -> Readings:
        if isinstance(cell, date) and cell == cell:
            self._typed_days.add(cell.day)
            return Readings(*[_period(cell, self.unit)] * 3)
        text = " ".join(TIME.sub(" ", "" if cell is None else str(cell)).split()).strip(" ,·-")
        if text.lower() in ("", "na", "n/a", "nan", "nat", "null", "none", "unknown"):
            return Readings(NO_DATE, NO_DATE, NO_DATE)
        self._has_numbers |= bool(THREE_NUMBERS.fullmatch(text))
        if not any(found := _readings(text, self.unit)):
            raise BadCell(
                f"{str(cell)[:60]!r} in {self.name!r} is no date with a {self.unit}. Write it as "
                "2024-03-31, or empty the cell."
            )
        self._samples.setdefault(found, text)
        return found

    def periods(self, order: str | None) -> Mapping[Readings, str]:
        """For the readings of the whole column. It asks where the order is open, and matters."""
        if self._has_numbers and self._typed_days and max(self._typed_days) <= 12:
            raise BadCell(
                f"{self.name!r} has dates and texts, as when a spreadsheet swaps day and month "
                "wherever it can. Import the column again, as text."
            )
        unfit = {
            one: next((text for own, text in self._samples.items() if not getattr(own, one)), None)
            for one in ([order] if order else ORDERS)
        }
        if not (fitting := [one for one, text in unfit.items() if text is None]):
            faults = (
                f"{text!r} cannot have {ORDERS[one]}" for one, text in list(unfit.items())[:2]
            )
            raise BadCell(f"in {self.name!r}, {', and '.join(faults)}. Write all dates one way.")
        for own, text in self._samples.items():
            if len({getattr(own, one) for one in fitting}) > 1:
                ways = ", or ".join(f"--dates {one} for {ORDERS[one]}" for one in fitting)
                raise BadCell(f"{text!r} in {self.name!r} can be read in several ways. Add {ways}.")
        return _ByOrder(fitting[0])


class _ByOrder(dict[Readings, str]):
    def __init__(self, order: str) -> None:
        self.order = order

    def __missing__(self, readings: Readings) -> str:
        return str(getattr(readings, self.order))


def start_of(period: str) -> date:
    year, _, rest = period.partition("-")
    if rest.startswith("W"):
        return date.fromisocalendar(int(year), int(rest[1:]), 1)
    month, _, day = (str(3 * int(rest[1:]) - 2) if rest.startswith("Q") else rest).partition("-")
    return date(int(year), int(month or 1), int(day or 1))


@lru_cache(maxsize=16384)
def _readings(text: str, unit: str) -> Readings:
    if numbers := THREE_NUMBERS.fullmatch(text):
        first, second, third = numbers.groups()
        days = [_day(third, second, first), _day(third, first, second), _day(first, second, third)]
        return Readings(*(_period(one, unit) if one else None for one in days))
    day = _plain_day(text, unit)
    return Readings(*[_period(day, unit) if day else None] * 3)


def _plain_day(text: str, unit: str) -> date | None:
    """Of a date that has only one reading. It may lack what is finer than the unit."""
    needed = ["year", "month", "day"][: {"year": 1, "quarter": 2, "month": 2}.get(unit, 3)]
    text = re.sub(r"^(\d+)\.\d*$", r"\1", text) if not YEAR_FIRST.fullmatch(text) else text
    text = re.sub(r"^(\d\d?)[-/.](\d{4})$", r"\2-\1", re.sub(r"^(\d{4})\.0$", r"\1", text))
    if parts := YEAR_FIRST.fullmatch(text) or re.fullmatch(
        r"(\d{4})(\d\d)(?:(\d\d)(?:\d{6})?)?", text
    ):
        is_enough = all(parts.groups()[: len(needed)])
        return _day(*(one or "1" for one in parts.groups())) if is_enough else None
    if text.isdecimal():
        if len(text) in (9, 10, 12, 13):  # Unix time, in seconds or thousandths
            return datetime.fromtimestamp(int(text[:-3] if len(text) > 10 else text), UTC).date()
        is_excels = len(text) == 5 and int(text) in EXCEL_DAYS
        return EXCEL_EPOCH + timedelta(int(text)) if is_excels else None
    has_a_year = re.search(r"\d{4}|\d\D+\d\d", text)  # else a day would be taken for one
    has_a_word = any(map(str.isalpha, text)) and not ROUNDED.fullmatch(text)
    if len(text) > 60 or not (has_a_year and has_a_word):
        return None
    found = _parser(tuple(needed)).get_date_data(text).date_obj
    return found and found.date()


@lru_cache
def _parser(needed: tuple[str, ...]) -> Any:
    from dateparser import DateDataParser

    settings = {"PARSERS": ["absolute-time"], "REQUIRE_PARTS": list(needed)}
    return DateDataParser(
        try_previous_locales=True, settings=settings | {"PREFER_DATES_FROM": "past"}
    )


def _day(year: str, month: str, day: str) -> date | None:
    """A year of two digits is of the last fifty."""
    if len(year) < 2 or len(day) > 2:
        return None
    number, now = int(year), date.today().year
    if len(year) == 2 and (number := now - (now - number) % 100) < now - 50:
        return None
    try:
        return date(number, int(month), int(day))
    except ValueError:
        return None


def _period(day: date, unit: str) -> str:
    if unit == "week":
        return "{:04}-W{:02}".format(*day.isocalendar())
    if unit == "quarter":
        return f"{day.year:04}-Q{(day.month + 2) // 3}"
    return day.isoformat()[: {"year": 4, "month": 7, "day": 10}[unit]]
