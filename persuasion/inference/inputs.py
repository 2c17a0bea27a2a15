"""This module turns whatever `predict` is given into examples."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, cast

import numpy as np

from persuasion.base.errors import UserError, first_few
from persuasion.data.examples import Example, numbered
from persuasion.data.styles import with_real_breaks, writes_breaks
from persuasion.reading.names import USUAL, fold

SAMPLE = 1024  # rows, by which a file's way of writing line breaks is told


def as_examples(texts: Any) -> tuple[list[Example], bool]:
    """Return the examples, and whether a single one was given and not a collection.

    A table or a record gives its text column.
    """
    if hasattr(texts, "column_names"):  # of Hugging Face, or of Arrow
        texts = texts[_text_column(texts.column_names)]
        texts = _filled(texts.to_pylist() if hasattr(texts, "to_pylist") else texts)
    elif getattr(texts, "shape", ())[1:] == (1,):  # a table of one column, whatever its name
        texts = texts.iloc[:, 0] if hasattr(texts, "iloc") else np.asarray(texts)[:, 0]
    if hasattr(texts, "keys") and not _is_a_column(texts):
        texts = _text_in(texts)
        # A column is a mapping where `to_dict()` made it.
        texts = _filled(list(texts.values()) if isinstance(texts, Mapping) else texts)
    if hasattr(texts, "fillna"):  # an empty cell
        texts = texts.astype(object).fillna("")
    if isinstance(texts, str | bytes | Example) or not isinstance(texts, Iterable):
        return numbered([cast(str, texts)]), True  # which refuses what is no text
    return numbered(_text_in(row) if isinstance(row, Mapping) else row for row in texts), False


def index_of(table: Any) -> Any:
    """Return the index of a DataFrame or a Series, and None for anything else."""
    return table.index if hasattr(table, "iloc") else None


def with_meant_texts(examples: Iterator[Example]) -> Iterator[tuple[Example, str]]:
    """Yield each example with its text, in which written-out line breaks are made real.

    That is done only if the file's first rows show that it writes them out.
    """
    sample = list(islice(examples, SAMPLE))
    has_written_breaks = writes_breaks([example.text for example in sample])
    for example in chain(sample, examples):
        text = example.text
        yield example, with_real_breaks(text) if has_written_breaks and text else text


def _filled(column: Any) -> Any:
    """Replace None, which in a table is an empty cell, by the empty text."""
    return ["" if cell is None else cell for cell in column] if is_a_list(column) else column


def is_a_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim == 1)


def _is_a_column(value: Any) -> bool:
    """Return whether the value is a table's column. A Series may also be one of its rows."""
    names = (fold(name) for name in getattr(value, "index", ()) if isinstance(name, str))
    return getattr(value, "ndim", 2) == 1 and set(USUAL["text"]).isdisjoint(names)


def _text_in(table: Any) -> Any:
    return table[_text_column(list(table.keys()))]


def _text_column(columns: list[Any]) -> Any:
    for usual_name in USUAL["text"]:
        if len(matches := [name for name in columns if fold(str(name)) == usual_name]) == 1:
            return matches[0]
    raise UserError(
        f"None of the columns {first_few(columns)} has a usual name for texts, such as 'text'. "
        "Give the texts themselves, as in predict(table[NAME])."
    )
