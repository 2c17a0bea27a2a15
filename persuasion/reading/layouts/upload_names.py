"""This module knows how labelling tools name the pictures that were uploaded to them."""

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
    """Read the column as pictures. The tool's addresses lead nowhere, so only their paths count."""

    def rows() -> Iterator[Row]:
        for place, record in table.rows:
            cell = record.get(column)
            yield Row(place, record | {column: _path(cell)} if isinstance(cell, str) else record)

    return replace(table, rows=rows(), layout=replace(table.layout, image_column=column))


def _path(cell: str) -> str:
    match = ADDRESS.fullmatch(cell)
    return unquote(match[2].partition("?")[0]).lstrip("/") if match else cell
