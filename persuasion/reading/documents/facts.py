"""This module finds facts about documents: a date in a file's name, and a row in a table."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import PurePosixPath
from typing import Any
from unicodedata import normalize

from persuasion.base.errors import first_few
from persuasion.reading.data_file import DataFile, Row
from persuasion.reading.names import fold

DATE = "date"
TAKEN_NAMES = ("id", "text", "document", "passage", "folder", "page")
YEAR, MONTH, DAY = r"(?:1[6-9]|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
MONTH_NAME = (
    "(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
IN_WORDS = rf"(?:\d\d?[-_ ]{MONTH_NAME}|{MONTH_NAME}(?:[-_ ]\d\d?,?)?)[-_ ]{YEAR}"
IN_NUMBERS = rf"{YEAR}([-_. ]?){MONTH}\1{DAY}|\d\d?([-_.])\d\d?\2{YEAR}|{YEAR}(?:-{MONTH})?"
DATE_IN_A_NAME = re.compile(rf"(?<!\d)(?:{IN_NUMBERS}|(?P<words>{IN_WORDS}))(?!\d)", re.IGNORECASE)

Facts = dict[str, Any]


def dates_in_names(names: Sequence[str]) -> dict[str, Facts]:
    """Return each document's date, if most names have one. Numbered files only seem to."""
    dates = {name: _date_in(PurePosixPath(name).stem) for name in names}
    are_dated = 2 * sum(map(bool, dates.values())) > len(names)
    return {name: {DATE: written} if are_dated else {} for name, written in dates.items()}


def _date_in(stem: str) -> str | None:
    """Return the date with which a name starts, or else its only one."""
    matches = [
        match
        for match in DATE_IN_A_NAME.finditer(stem)
        if len(match[0]) > 4 or int(match[0]) <= date.today().year + 1
    ]
    if len({match[0] for match in matches}) == 1 or (matches and not matches[0].start()):
        return re.sub("[-_ ]", " " if matches[0]["words"] else "-", matches[0][0])
    return None


def from_table(
    table: DataFile, rows: Sequence[Row], names: Sequence[str], note: Callable[[str], None]
) -> dict[str, Facts]:
    """Return each document's row of a table, in which some column has the files' names."""
    called = _by_any_name(names)
    columns = list({column: None for _, cells in rows for column in cells})
    matches = Counter(
        column
        for column in columns
        for _ in {_key(cells.get(column)) for _, cells in rows} & called.keys()
    )
    if not matches:
        raise table.error(
            f"none of its columns has the name of a document, such as {names[0]!r}. Add a column "
            "with the files' names, under a header."
        )
    name_column = matches.most_common(1)[0][0]
    if _key(name_column) in called:
        raise table.error("its first row is a document's. Add a row that names the columns.")
    by_document = _matched(table, rows, name_column, called)
    if lacking := [name for name in names if name not in by_document]:
        note(f"{table} has no row for {first_few(lacking)}.")
    titles = {column: _title(column) for column in columns if column != name_column}
    return {
        name: {title: by_document.get(name, {}).get(column) for column, title in titles.items()}
        for name in names
    }


def overlaid(*layers: Facts) -> Facts:
    """Join facts. A later one takes an earlier one's place, unless it is empty."""
    facts: Facts = {}
    for layer in layers:
        for key, value in layer.items():
            if key not in facts or value not in (None, ""):
                facts[key] = value
    return facts


def _by_any_name(names: Sequence[str]) -> dict[str, list[str]]:
    """Index the documents by their paths and their names, each with and without its ending."""
    called = defaultdict(list)
    for name, path in zip(names, map(PurePosixPath, names), strict=True):
        for key in set(map(_key, (path.with_suffix(""), path.name, path.stem))):
            called[key].append(name)
    return dict(called) | {_key(name): [name] for name in names}


def _key(cell: Any) -> str:
    text = str(getattr(cell, "value", cell)).removesuffix(
        " 00:00:00"
    )  # Excel makes a day of a name
    return normalize("NFC", text).strip().replace("\\", "/").removeprefix("./").casefold()


def _matched(
    table: DataFile, rows: Sequence[Row], column: str, called: dict[str, list[str]]
) -> dict[str, Facts]:
    by_document: dict[str, Facts] = {}
    for place, cells in rows:
        name, *others = called.get(_key(cells.get(column)), [None])
        if others:
            raise table.error(
                f"{cells[column]!r} may be {first_few([name, *others])}. Write it in full.", place
            )
        if name and by_document.setdefault(name, cells) != cells:
            raise table.error(f"{name} has a row already. Keep one of them.", place)
    return by_document


def _title(column: str) -> str:
    if fold(column) in TAKEN_NAMES:
        return f"{column} (yours)"
    return fold(column) if fold(column) in (DATE, "title", "speaker") else column
