"""This module makes one text of several columns, as of a title and a body."""

from dataclasses import replace

from persuasion.reading.columns import cell_at, named_column
from persuasion.reading.data_file import Row
from persuasion.reading.layouts.record_stream import RecordStream, root_of
from persuasion.reading.names import listed


def read(table: RecordStream) -> RecordStream:
    """Add a column under the name `a,b`, which has a paragraph for each part that is filled."""
    wish, columns = table.layout.text_column, table.columns
    if not wish or len(listed(wish)) < 2 or wish in columns:
        return table
    parts = [part for name in listed(wish) if (part := named_column(columns, name))]
    if len(parts) < len(listed(wish)):
        return table  # the record reader names the columns that there are

    def joined(row: Row) -> Row:
        with table.source.blamed(row.place):
            has = (part for part in parts if {part, root_of(part)} & row.cells.keys())
            cells = [cell_at(row.cells, part) for part in has]
        if any(isinstance(cell, list | dict) for cell in cells):
            raise table.source.error(f"each of {wish!r} must be a text.", row.place)
        texts = (str(cell).strip() for cell in cells if cell is not None and cell == cell)
        return Row(row.place, row.cells | {wish: "\n\n".join(filter(None, texts))})

    return replace(table, rows=map(joined, table.rows), consumed=[*table.consumed, *parts])
