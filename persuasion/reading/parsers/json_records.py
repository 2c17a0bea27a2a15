"""Records from a JSON list, JSON Lines, or one object in any layout that pandas writes."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from persuasion.config.settings import FileLayout
from persuasion.reading.data_file import DataFile, Row, TypedCell
from persuasion.reading.names import USUAL, fold, header_score, names_role
from persuasion.reading.parsers.json_stream import is_json_list, json_values


def read_json(source: DataFile, layout: FileLayout) -> Iterator[Row]:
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


def _unwrapped(whole: Any, layout: FileLayout) -> list[Any] | None:
    """The records in a file that is one object. None if that object is itself a record."""
    if not isinstance(whole, dict) or not whole:
        return None
    values, data = list(whole.values()), whole.get("data")
    if isinstance(whole.get("columns"), list) and isinstance(data, list):  # pandas' "split"
        columns = list(map(str, whole["columns"]))
        if all(isinstance(row, list) and len(row) == len(columns) for row in data):
            records = [dict(zip(columns, row, strict=True)) for row in data]
            return _indexed(records, whole.get("index"))
    if isinstance(schema := whole.get("schema"), dict) and isinstance(data, list):  # "table"
        keys = schema.get("primaryKey")
        if isinstance(keys, list) and len(keys) == 1 and all(isinstance(r, dict) for r in data):
            records = _indexed(data, [record.get(str(keys[0])) for record in data])
            for record in records if keys == ["index"] else ():
                record.pop("index", None)
            return records
    if all(isinstance(value, dict) for value in values):
        return _of_objects(whole, layout)
    lists = [value for value in values if isinstance(value, list) and value]
    are_columns = len(lists) == len(values) and len(set(map(len, lists))) == 1
    is_a_sentence = isinstance(tokens := whole.get("tokens"), list) and str in map(type, tokens)
    if are_columns and not is_a_sentence and (len(lists) > 1 or not isinstance(lists[0][0], dict)):
        return [dict(zip(whole, row, strict=True)) for row in zip(*lists, strict=True)]
    lists = [value for value in lists if isinstance(value[0], dict)]
    is_record = names_role(list(whole), layout, "text") or isinstance(data, dict)
    return lists[0] if len(lists) == 1 and not is_record else None


def _of_objects(whole: dict[str, dict[str, Any]], layout: FileLayout) -> list[Any] | None:
    """By column and then by row, or the other way round."""
    outer, inner = list(whole), list(next(iter(whole.values())))
    by_column = header_score(outer, layout) > header_score(inner, layout)
    if by_column or all(key.isdecimal() for key in inner):
        if any(list(column) != inner for column in whole.values()):
            return None
        return _indexed([{key: whole[key][row] for key in outer} for row in inner], inner)
    if "id" not in inner and not all(key.isdecimal() for key in outer):
        return [{"id": key, **record} for key, record in whole.items()]
    return _indexed(list(whole.values()), outer)


def _indexed(records: list[dict[str, Any]], index: Sequence[Any] | None) -> list[dict[str, Any]]:
    """The index gives the ids, unless a column does, or it only counts the rows."""
    ids = list(map(str, index)) if isinstance(index, list) else []
    if not records or len(set(ids)) != len(records) or ids == list(map(str, range(len(ids)))):
        return records
    if any(fold(key) in USUAL["id"] for key in records[0]):
        return records
    return [record | {"id": name} for record, name in zip(records, ids, strict=False)]
