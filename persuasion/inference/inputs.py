"""From whatever `predict` is given to examples."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from persuasion.data.examples import Example, numbered
from persuasion.data.reading.names import USUAL, fold
from persuasion.data.styles import with_real_breaks, writes_breaks
from persuasion.errors import UserError, some

SAMPLE = 1024  # rows, by which a file's way of writing line breaks is told


def as_examples(given: Any) -> tuple[list[Example], bool]:
    """And whether it is a single one. A table or a record gives its text column."""
    if hasattr(given, "keys") and getattr(given, "ndim", 2) == 2:  # a Series has keys too
        given = _text_in(given)
    if isinstance(given, str | Example) or not isinstance(given, Iterable):
        return numbered([given]), True
    return numbered(_text_in(one) if isinstance(one, Mapping) else one for one in given), False


def with_meant_texts(examples: Iterator[Example]) -> Iterator[tuple[Example, str]]:
    """Each of a file's examples, and its text with real line breaks if the file writes them out."""
    first = list(islice(examples, SAMPLE))
    written = writes_breaks([one.text for one in first])
    for one in chain(first, examples):
        yield one, with_real_breaks(one.text) if written else one.text


def _text_in(table: Any) -> Any:
    columns = list(table.keys())
    for usual in USUAL["text"]:
        if len(found := [name for name in columns if fold(str(name)) == usual]) == 1:
            return table[found[0]]
    raise UserError(
        f"None of the columns {some(columns)} has a usual name for texts, such as 'text'. Give "
        "the texts themselves, as in predict(table[NAME])."
    )
