"""From whatever `predict` is given to examples."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, cast

import numpy as np

from persuasion.base.errors import UserError, some
from persuasion.data.examples import Example, numbered
from persuasion.data.styles import with_real_breaks, writes_breaks
from persuasion.reading.names import USUAL, fold

SAMPLE = 1024  # rows, by which a file's way of writing line breaks is told


def as_examples(given: Any) -> tuple[list[Example], bool]:
    """And whether it is a single one. A table or a record gives its text column."""
    if hasattr(given, "column_names"):  # of Hugging Face, or of Arrow
        given = given[_text_column(given.column_names)]
        given = _filled(given.to_pylist() if hasattr(given, "to_pylist") else given)
    elif getattr(given, "shape", ())[1:] == (1,):  # a table of one column, whatever its name
        given = given.iloc[:, 0] if hasattr(given, "iloc") else np.asarray(given)[:, 0]
    if hasattr(given, "keys") and not _is_a_column(given):
        given = _text_in(given)
        # A column is a mapping where `to_dict()` made it.
        given = _filled(list(given.values()) if isinstance(given, Mapping) else given)
    if hasattr(given, "fillna"):  # an empty cell
        given = given.astype(object).fillna("")
    if isinstance(given, str | bytes | Example) or not isinstance(given, Iterable):
        return numbered([cast(str, given)]), True  # which refuses what is no text
    return numbered(_text_in(one) if isinstance(one, Mapping) else one for one in given), False


def index_of(given: Any) -> Any:
    """That of a DataFrame or a Series."""
    return given.index if hasattr(given, "iloc") else None


def with_meant_texts(examples: Iterator[Example]) -> Iterator[tuple[Example, str]]:
    """Each of a file's examples, and its text with real line breaks if the file writes them out."""
    first = list(islice(examples, SAMPLE))
    written = writes_breaks([one.text for one in first])
    for one in chain(first, examples):
        yield one, with_real_breaks(one.text) if written and one.text else one.text


def _filled(column: Any) -> Any:
    """In a table, None is an empty cell."""
    return ["" if one is None else one for one in column] if is_a_list(column) else column


def is_a_list(given: Any) -> bool:
    return isinstance(given, list) or (isinstance(given, np.ndarray) and given.ndim == 1)


def _is_a_column(given: Any) -> bool:
    """A Series is a table's column, or one of its rows."""
    names = (fold(name) for name in getattr(given, "index", ()) if isinstance(name, str))
    return getattr(given, "ndim", 2) == 1 and set(USUAL["text"]).isdisjoint(names)


def _text_in(table: Any) -> Any:
    return table[_text_column(list(table.keys()))]


def _text_column(columns: list[Any]) -> Any:
    for usual in USUAL["text"]:
        if len(found := [name for name in columns if fold(str(name)) == usual]) == 1:
            return found[0]
    raise UserError(
        f"None of the columns {some(columns)} has a usual name for texts, such as 'text'. Give "
        "the texts themselves, as in predict(table[NAME])."
    )
