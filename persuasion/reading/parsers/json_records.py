"""This module reads records from a JSON list, JSON Lines, or any object that pandas writes."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from persuasion.config.file_layout import FileLayout
from persuasion.reading.data_file import DataFile, Row, TypedCell
from persuasion.reading.names import header_score, names_role, usual_keys
from persuasion.reading.parsers.json_stream import is_json_list, json_values


def read_json(source: DataFile, layout: FileLayout) -> Iterator[Row]:
    if source.first_bytes().startswith(b"window.YTD."):
        raise source.error("of an archive from X, only tweets.js and note-tweet.js are read.")
    in_list = is_json_list(source)
    head = list(islice(tail := json_values(source), 2))
    source.formats.append("JSON Lines" if len(head) > 1 and not in_list else "JSON")
    records = _unwrapped(head[0][1], layout) if len(head) == 1 and not in_list else None
    values = chain(head, tail) if records is None else ((0, record) for record in records)

    for number, (line, value) in enumerate(values, 1):
        place = f"record {number} (line {line})" if line else f"record {number}"
        if isinstance(value, dict):
            yield Row(place, value)
        elif isinstance(value, str | TypedCell):
            yield Row(place, {"text": value})
        elif isinstance(value, list):
            yield Row(place, {str(position): cell for position, cell in enumerate(value)})
        else:
            raise source.error('expected an object, such as {"id": …, "text": …}.', place)


def _unwrapped(document: Any, layout: FileLayout) -> list[Any] | None:
    """Return the records in a file that is one object, or None if that is itself a record."""
    if not isinstance(document, dict) or not document:
        return None
    values, data = list(document.values()), document.get("data")
    if isinstance(document.get("columns"), list) and isinstance(data, list):  # pandas' "split"
        columns = list(map(str, document["columns"]))
        if all(isinstance(row, list) and len(row) == len(columns) for row in data):
            records = [dict(zip(columns, row, strict=True)) for row in data]
            return _indexed(records, document.get("index"))
    if isinstance(schema := document.get("schema"), dict) and isinstance(data, list):  # "table"
        keys = schema.get("primaryKey")
        if isinstance(keys, list) and len(keys) == 1 and all(isinstance(r, dict) for r in data):
            records = _indexed(data, [record.get(str(keys[0])) for record in data])
            for record in records if keys == ["index"] else ():
                record.pop("index", None)
            return records
    if all(isinstance(value, dict) for value in values):
        return _of_objects(document, layout)
    lists = [value for value in values if isinstance(value, list) and value]
    are_columns = len(lists) == len(values) and len(set(map(len, lists))) == 1
    is_a_sentence = isinstance(tokens := document.get("tokens"), list) and str in map(type, tokens)
    if are_columns and not is_a_sentence and (len(lists) > 1 or not isinstance(lists[0][0], dict)):
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    lists = [value for value in lists if isinstance(value[0], dict)]
    is_record = names_role(list(document), layout, "text") or isinstance(data, dict)
    return lists[0] if len(lists) == 1 and not is_record else None


def _of_objects(document: dict[str, dict[str, Any]], layout: FileLayout) -> list[Any] | None:
    """Return the records of an object that goes by column and then by row, or the other way."""
    outer, inner = list(document), list(next(iter(document.values())))
    by_column = header_score(outer, layout) > header_score(inner, layout)
    if by_column or all(key.isdecimal() for key in inner):
        if any(list(column) != inner for column in document.values()):
            return None
        return _indexed([{key: document[key][row] for key in outer} for row in inner], inner)
    if "id" not in inner and not all(key.isdecimal() for key in outer):
        return [{"id": key, **record} for key, record in document.items()]
    return _indexed(list(document.values()), outer)


def _indexed(records: list[dict[str, Any]], index: Sequence[Any] | None) -> list[dict[str, Any]]:
    """Add the index as the ids, unless a column has them, or it only counts the rows."""
    ids = list(map(str, index)) if isinstance(index, list) else []
    if not records or len(set(ids)) != len(records) or ids == list(map(str, range(len(ids)))):
        return records
    if usual_keys(records[0], "id"):
        return records
    return [record | {"id": name} for record, name in zip(records, ids, strict=False)]
