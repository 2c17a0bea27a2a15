"""Records within records: an object in a table's cell, and a list that holds the examples."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from persuasion.reading.columns import TOKEN_COLUMNS, Record
from persuasion.reading.data_file import Row
from persuasion.reading.layouts.record_stream import RecordStream, root_of, structured
from persuasion.reading.names import USUAL, fold, listed

SENTENCE = re.compile(r"\S \S|[\u0e00-\u0eff]{12}|[\u3040-\u9fff]{5}")  # and no single token


def read(table: RecordStream) -> RecordStream:
    table = _with_objects(table)
    usual = (key for key in table.sample[0] if fold(key) in USUAL["text"])
    steps = (table.layout.text_column or next(usual, "")).split(".")
    for depth in range(1, len(steps)):
        path, cells = steps[:depth], [_at(record, steps[:depth]) for record in table.sample]
        is_picked = steps[depth].isdecimal() or fold(path[-1]) in TOKEN_COLUMNS
        if not is_picked and any(isinstance(cell, list) for cell in cells):
            table = _one_for_each(table, path, [])
    if beside := _parallel_columns(table, ".".join(steps)):
        table = _one_for_each(table, steps, beside)
    return table


def _with_objects(table: RecordStream) -> RecordStream:
    """Cells that a dotted name leads into."""
    chosen = (one for key, one in vars(table.layout).items() if key.endswith(("column", "columns")))
    names = (name for one in chosen if one for name in listed(one) if name not in table.sample[0])
    roots = {fold(root_of(name)) for name in names if "." in name}
    if not (
        keys := [
            k for k, one in table.sample[0].items() if fold(k) in roots and isinstance(one, str)
        ]
    ):
        return table
    rows = (
        Row(place, record | {key: structured(record.get(key)) or None for key in keys})
        for place, record in table.rows
    )
    return replace(table, rows=rows)


def _parallel_columns(table: RecordStream, text: str) -> list[str]:
    """Where the text is a list of sentences, the lists that have an entry for each of them."""
    first = table.sample[0]
    if not (text and isinstance(first.get(text), list)) or fold(text) in TOKEN_COLUMNS:
        return []
    texts = [record.get(text) or [] for record in table.sample]
    items = [item for own in texts for item in own]
    if 2 * sum(isinstance(item, str) and bool(SENTENCE.search(item)) for item in items) <= len(
        items
    ):
        return []
    return [
        key
        for key in first
        if key != text
        and all(
            isinstance(one.get(key), list) and len(one[key]) == len(own)
            for one, own in zip(table.sample, texts, strict=True)
        )
    ]


def _one_for_each(table: RecordStream, path: list[str], beside: list[str]) -> RecordStream:
    """An item keeps the other fields of its record. Its id is its own, or counts within that's."""
    name, layout = ".".join(path), table.layout
    outer = next((key for key in table.sample[0] if fold(key) in USUAL["id"]), None)
    items = [item for record in table.sample for item in _items(record, path)]
    inner = (
        next((key for key in _fields(items[0]) if fold(key) in USUAL["id"]), "") if items else ""
    )
    if inner and len({str(_fields(item).get(inner)) for item in items} - {"None"}) == len(items):
        layout, outer = replace(layout, id_column=layout.id_column or f"{name}.{inner}"), None

    def rows() -> Iterator[Row]:
        for place, record in table.rows:
            items = _items(record, path)
            if any(len(_items(record, [key])) != len(items) for key in beside):
                raise table.source.error(f"{name!r} and {beside[0]!r} differ in length.", place)
            for at, item in enumerate(items):
                own = _replaced(record, path, item) | {key: record[key][at] for key in beside}
                if outer and not layout.id_column:
                    own[outer] = f"{record.get(outer)}-{at + 1}"
                yield Row(f"{place}, item {at + 1}", own)

    return table.as_format(f"an example for each of {name!r}", rows=rows(), layout=layout)


def _at(value: Any, path: list[str]) -> Any:
    for step in path:
        value = _fields(value).get(step)
    return value


def _items(record: Record, path: list[str]) -> list[Any]:
    found = _at(record, path)
    return found if isinstance(found, list) else [] if found is None else [found]


def _fields(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def _replaced(record: Record, path: list[str], item: Any) -> Record:
    step, *rest = path
    return record | {step: _replaced(record[step], rest, item) if rest else item}
