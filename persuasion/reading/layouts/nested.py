"""This module unpacks records within records: an object in a cell, or a list of examples."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from persuasion.base.errors import first_few
from persuasion.reading.columns import TOKEN_COLUMNS, Record, as_list
from persuasion.reading.data_file import Row
from persuasion.reading.layouts.record_stream import RecordStream, root_of, structured
from persuasion.reading.names import fold, listed, usual_keys

SENTENCE = re.compile(r"\S \S|[\u0e00-\u0eff]{12}|[\u3040-\u9fff]{5}")  # and no single token
LARGEST_SHARED = 1000  # characters


def read(table: RecordStream) -> RecordStream:
    """Give a row for each item of the list in which the texts lie, if they lie in one."""
    table = _with_objects(table)
    usual_texts = iter(usual_keys(table.sample[0], "text"))
    steps = (table.layout.text_column or next(usual_texts, "")).split(".")
    for depth in range(1, len(steps)):
        path, cells = steps[:depth], [_value_at(record, steps[:depth]) for record in table.sample]
        is_picked = steps[depth].isdecimal() or fold(path[-1]) in TOKEN_COLUMNS
        if not is_picked and any(isinstance(cell, list) for cell in cells):
            table = _row_for_each_item(table, path, [])
    if beside := _parallel_columns(table, ".".join(steps)):
        table = _row_for_each_item(table, steps, beside)
    return table


def _with_objects(table: RecordStream) -> RecordStream:
    """Parse the cells that a dotted name leads into."""
    options, first_record = vars(table.layout), table.sample[0]
    choices = (options[key] or "" for key in options if key.endswith(("column", "columns")))
    names = (name for choice in choices for name in listed(choice) if name not in first_record)
    roots = {fold(root_of(name)) for name in names if "." in name}
    keys = [key for key, cell in first_record.items() if fold(key) in roots and type(cell) is str]
    if not keys:
        return table
    rows = (
        Row(place, record | {key: structured(record.get(key)) or None for key in keys})
        for place, record in table.rows
    )
    return replace(table, rows=rows)


def _parallel_columns(table: RecordStream, text: str) -> list[str]:
    """Return the lists that have an entry for each sentence, where the text is such a list."""
    first_record = table.sample[0]
    if not (text and isinstance(first_record.get(text), list)) or fold(text) in TOKEN_COLUMNS:
        return []
    texts = [cell or [] for cell in table.cells(text)]
    are_sentences = [isinstance(item, str) and SENTENCE.search(item) for item in chain(*texts)]
    if 2 * sum(map(bool, are_sentences)) <= len(are_sentences):
        return []

    def lengths(key: str) -> list[int | None]:
        return [len(cell) if isinstance(cell, list) else None for cell in table.cells(key)]

    return [key for key in first_record if key != text and lengths(key) == list(map(len, texts))]


def _row_for_each_item(table: RecordStream, path: list[str], beside: list[str]) -> RecordStream:
    """Give each item its record's other fields, and its own id or a count within the record's."""
    name, layout = ".".join(path), table.layout
    outer_id = next(iter(usual_keys(table.sample[0], "id")), None)
    objects = [_fields(item) for record in table.sample for item in _items(record, path)]
    inner_id = next(iter(usual_keys(objects[0], "id")), "") if objects else ""
    inner_ids = {str(fields.get(inner_id)) for fields in objects} - {"None"}
    if inner_id and len(inner_ids) == len(objects):
        layout, outer_id = replace(layout, id_column=layout.id_column or f"{name}.{inner_id}"), None

    bulky = [] if table.naming else _bulky_fields(table, [path[0], *beside])

    def rows() -> Iterator[Row]:
        for place, record in table.rows:
            record = {key: cell for key, cell in record.items() if key not in bulky}
            items = _items(record, path)
            if any(len(_items(record, [key])) != len(items) for key in beside):
                raise table.source.error(f"{name!r} and {beside[0]!r} differ in length.", place)
            for index, item in enumerate(items):
                cells = _replaced(record, path, item) | {key: record[key][index] for key in beside}
                if outer_id and not layout.id_column:
                    cells[outer_id] = f"{record.get(outer_id)}-{index + 1}"
                yield Row(f"{place}, item {index + 1}", cells)

    return table.as_format(f"an example for each of {name!r}", rows=rows(), layout=layout)


def _bulky_fields(table: RecordStream, needed: list[str]) -> list[str]:
    """Return a record's fields that are too large to be copied into the row of each item."""
    options = vars(table.layout)
    named = {fold(root_of(options[key])) for key in options if key.endswith("column")}
    bulky = [
        key
        for key in table.columns
        if key not in needed and fold(key) not in named
        if any(len(str(cell)) > LARGEST_SHARED for cell in table.cells(key))
    ]
    if bulky:
        table.source.note(f"not copying {first_few(bulky)} into each row, as that is large.")
    return bulky


def _value_at(value: Any, path: list[str]) -> Any:
    for step in path:
        value = _fields(value).get(step)
    return value


def _items(record: Record, path: list[str]) -> list[Any]:
    return as_list(_value_at(record, path))


def _fields(value: Any) -> Record:
    return value if isinstance(value, dict) else {}


def _replaced(record: Record, path: list[str], item: Any) -> Record:
    step, *later_steps = path
    return record | {step: _replaced(record[step], later_steps, item) if later_steps else item}
