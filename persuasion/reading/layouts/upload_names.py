"""How labelling tools name the pictures that were uploaded to them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from persuasion.reading.data_file import IMAGE_SUFFIX, Row
from persuasion.reading.layouts.record_stream import RecordStream

ADDRESS = re.compile(r"(\w+://[^/\s]*|/data(?=/upload/|/local-files/))(?:/local-files/\?d=)?(\S*)")


def is_picture(cell: Any) -> bool:
    if not isinstance(cell, str) or "\n" in cell:
        return False
    return bool(IMAGE_SUFFIX.fullmatch("." + _path(cell).rpartition(".")[2]))


def as_pictures(table: RecordStream, column: str) -> RecordStream:
    """The tool's own addresses lead nowhere here, so only the path in them counts."""

    def rows() -> Iterator[Row]:
        for place, record in table.rows:
            cell = record.get(column)
            yield Row(place, record | {column: _path(cell)} if isinstance(cell, str) else record)

    return replace(table, rows=rows(), layout=replace(table.layout, image_column=column))


def _path(cell: str) -> str:
    found = ADDRESS.fullmatch(cell)
    return unquote(found[2].partition("?")[0]).lstrip("/") if found else cell
