"""From whatever `predict` is given to examples."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, cast

from persuasion.base.errors import UserError, some
from persuasion.data.examples import Example, numbered
from persuasion.data.styles import with_real_breaks, writes_breaks
from persuasion.reading.names import USUAL, fold

SAMPLE = 1024  # rows, by which a file's way of writing line breaks is told


def as_examples(given: Any) -> tuple[list[Example], bool]:
    """And whether it is a single one. A table or a record gives its text column."""
    if hasattr(given, "keys") and not _is_a_column(given):
        given = _text_in(given)
        given = given.values() if isinstance(given, Mapping) else given  # as `to_dict()` has it
    if hasattr(given, "fillna"):  # an empty cell
        given = given.astype(object).fillna("")
    if isinstance(given, str | bytes | Example) or not isinstance(given, Iterable):
        return numbered([cast(str, given)]), True  # which refuses what is no text
    return numbered(_text_in(one) if isinstance(one, Mapping) else one for one in given), False


def with_meant_texts(examples: Iterator[Example]) -> Iterator[tuple[Example, str]]:
    """Each of a file's examples, and its text with real line breaks if the file writes them out."""
    first = list(islice(examples, SAMPLE))
    written = writes_breaks([one.text for one in first])
    for one in chain(first, examples):
        yield one, with_real_breaks(one.text) if written and one.text else one.text


def _is_a_column(given: Any) -> bool:
    """A Series is a table's column, or one of its rows."""
    names = (fold(name) for name in getattr(given, "index", ()) if isinstance(name, str))
    return getattr(given, "ndim", 2) == 1 and set(USUAL["text"]).isdisjoint(names)


def _text_in(table: Any) -> Any:
    columns = list(table.keys())
    for usual in USUAL["text"]:
        if len(found := [name for name in columns if fold(str(name)) == usual]) == 1:
            return table[found[0]]
    raise UserError(
        f"None of the columns {some(columns)} has a usual name for texts, such as 'text'. Give "
        "the texts themselves, as in predict(table[NAME])."
    )
