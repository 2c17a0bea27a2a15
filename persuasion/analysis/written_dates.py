"""This module finds all the days that a written date may stand for."""

import re
import unicodedata
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

ORDERS = {"dmy": "the day first", "mdy": "the month first", "ymd": "the year first"}
YEAR_FIRST = re.compile(r"(\d{4})(?:[-/.] ?(\d\d?)(?:[-/.] ?(\d\d?)\.?)?)?")
COMPACT = re.compile(r"((?:1[5-9]|20)\d\d)(\d\d)(?:(\d\d)(?:(?:[01]\d|2[0-3])(?:[0-5]\d){0,2})?)?")
THREE_NUMBERS = re.compile(r"(?:[^\W\d]+[.,]? )?(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)\.?")
SHORT_YEAR = re.compile(r"(\d\d)[-/. ]?([^\W\d]{3,})\.?[-/. ]?(\d\d)")
WEEK = re.compile(r"(?P<year>\d{4})[- ]?W(?P<week>\d\d?)(?:-?(?P<day>[1-7]))?", re.IGNORECASE)
QUARTER = re.compile(r"(\d{4})[- /]?Q([1-4])|Q([1-4])[- /]?(\d{4})", re.IGNORECASE)
TIME = re.compile(
    r"(?:(?:(?<=\d)T|,? ?\b(?:at |um |à )?)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
    r"|(?<=\d{8})[T _]\d{4}(?:\d\d(?:[.,]\d+)?)?"
    r"|(?<=\d\d)(?<!:\d\d),? \d\d?[.h]\d\d(?:\.\d\d)?(?![.\d]))(?: ?[ap]\.?m\b\.?)?"
    r"(?: ?(?-i:Z|Uhr|[A-Z]{2,4})\b)?(?: ?[-+]\d\d(?::?\d\d)?\b)?(?: \([^)]*\))?",
    re.IGNORECASE,
)
MONTH_NAME = re.compile(r"[^\W\d_]{3}|[^\0-\u052f]")  # so that W10 and Q1 are none
EXCEL_DAYS, EXCEL_EPOCH = range(20_000, 70_000), date(1899, 12, 30)
FIRST_UNIX_YEAR = 1990  # a smaller number is more likely a date without its dashes
PARTS = ("year", "month", "day")

Languages = frozenset[str]


class Meaning(NamedTuple):
    """A meaning is a day that a text may stand for, with the way of reading that gives it."""

    day: date
    order: str | None = None  # under which it means that; None for any
    languages: Languages | None = None  # the same


def without_time(cell: str) -> str:
    """Return a cell without its time of day and its zone, and with plain spaces."""
    spaced = " ".join(unicodedata.normalize("NFKC", re.sub("[\u200e\u200f]", "", cell)).split())
    return " ".join(TIME.sub(" ", spaced).split()).strip(" ,·-")


def meanings(text: str, unit: str) -> list[Meaning]:
    """Return every day that a text may stand for. It may lack what is finer than the unit."""
    needed = PARTS[: {"year": 1, "quarter": 2, "month": 2}.get(unit, 3)]
    if numbers := THREE_NUMBERS.fullmatch(text):
        left, middle, right = numbers.groups()
        days = [_day(right, middle, left), _day(right, left, middle), _day(left, middle, right)]
        return [Meaning(day, order) for day, order in zip(days, ORDERS, strict=True) if day]
    if short := SHORT_YEAR.fullmatch(text):
        before, month, after = short.groups()
        readings = zip(ORDERS, [(before, after), (before, after), (after, before)], strict=True)
        return [
            meaning._replace(order=order)
            for order, (day, year) in readings
            if (start := _day(year, "1", "1"))
            for meaning in _in_words(f"{day} {month} {start.year}", PARTS)
        ]
    if day := _of_a_period(text, unit) or _in_numbers(text, needed):
        return [Meaning(day)]
    has_a_year = re.search(r"\d{4}|\d\D+\d\d", text)  # else a day would be taken for one
    is_in_words = len(text) <= 60 and has_a_year and MONTH_NAME.search(text)
    return _in_words(text, needed) if is_in_words else []


def _of_a_period(text: str, unit: str) -> date | None:
    """Return a day of a quarter or a week.

    A week lies in the month of its Monday, unless that is in another year.
    """
    if (quarter := QUARTER.fullmatch(text)) and unit in ("year", "quarter"):
        return _day(quarter[1] or quarter[4], str(3 * int(quarter[2] or quarter[3])), "1")
    if not ((week := WEEK.fullmatch(text)) and (week["day"] or unit != "day")):
        return None
    year = int(week["year"])
    try:
        day = date.fromisocalendar(year, int(week["week"]), int(week["day"] or 1))
    except ValueError:
        return None
    return day if week["day"] else max(day, date(year, 1, 1))


def _in_numbers(text: str, needed: tuple[str, ...]) -> date | None:
    text = re.sub(r"^(\d+)\.\d*$", r"\1", text) if not YEAR_FIRST.fullmatch(text) else text
    text = re.sub(r"^(\d\d?)[-/.](\d{4})$", r"\2-\1", re.sub(r"^(\d{4})\.0$", r"\1", text))
    parts = YEAR_FIRST.fullmatch(text) or COMPACT.fullmatch(text)
    if parts and (day := _day(*(part or "1" for part in parts.groups()))):
        return day if all(parts.groups()[: len(needed)]) else None
    if not text.isdecimal():
        return None
    if len(text) in (9, 10, 12, 13):  # Unix time, in seconds or thousandths
        day = datetime.fromtimestamp(int(text[:-3] if len(text) > 10 else text), UTC).date()
        return day if FIRST_UNIX_YEAR <= day.year <= date.today().year + 1 else None
    is_excels = len(text) == 5 and int(text) in EXCEL_DAYS
    return EXCEL_EPOCH + timedelta(int(text)) if is_excels else None


def _in_words(text: str, needed: tuple[str, ...]) -> list[Meaning]:
    """Return the days of a date with a month's name, which may differ by language.

    `listopad` is October in Croatian, and November in Polish and Czech.
    """
    if day := _parse(text, "en", needed):
        return [Meaning(day)]
    alike = _LANGUAGES_ALIKE.setdefault((re.sub(r"\d", "0", text), needed), [])
    if not alike:
        by_day: dict[date | None, set[str]] = {}
        for language in known_languages():
            by_day.setdefault(_parse(text, language, needed), set()).add(language)
        alike += [frozenset(languages) for day, languages in by_day.items() if day]
    days = ((_parse(text, min(languages), needed), languages) for languages in alike)
    return [Meaning(day, None, languages) for day, languages in days if day]


# For a date's words, the languages that read them alike. To ask all takes long.
_LANGUAGES_ALIKE: dict[tuple[str, tuple[str, ...]], list[Languages]] = {}


def known_languages() -> list[str]:
    from dateparser.data import language_order

    return list(language_order)


def _parse(text: str, language: str, needed: tuple[str, ...]) -> date | None:
    moment = _parser(language, needed).get_date_data(text).date_obj
    return moment and moment.date()


@cache
def _parser(language: str, needed: tuple[str, ...]) -> Any:
    from dateparser import DateDataParser

    settings = {"PARSERS": ["absolute-time"], "REQUIRE_PARTS": list(needed)}
    settings |= {"PREFER_DATES_FROM": "past", "PREFER_DAY_OF_MONTH": "first"}  # type: ignore[dict-item]
    return DateDataParser([language], settings=settings)


def _day(year: str, month: str, day: str) -> date | None:
    """Return the date, if there is such a day. A year of two digits is of the last fifty."""
    if len(year) < 2 or len(day) > 2:
        return None
    number, this_year = int(year), date.today().year
    if len(year) == 2 and (number := this_year - (this_year - number) % 100) < this_year - 50:
        return None
    try:
        return date(number, int(month), int(day))
    except ValueError:
        return None
