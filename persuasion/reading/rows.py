"""This module reads a file to be labelled: each text with the cells that stand beside it."""

from collections.abc import Collection, Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Example, well_formed
from persuasion.data.record_writers import ColumnTypes
from persuasion.reading.data_file import TypedCell
from persuasion.reading.file_reader import Reading

Cells = dict[str, Any]


class Rows(Reading):
    """Rows are read without their labels, so that none is joined to another or left out."""

    keeps_cells = True

    def __init__(
        self, path: Path | str, layout: FileLayout | None = None, **options: bool | None
    ) -> None:
        """Take the keywords of `Reading` as `options`. By default, empty rows keep their places."""
        keywords: Any = {"keeps_places": True} | options
        super().__init__(path, layout=layout, skip_labels=True, **keywords)
        self.types = ColumnTypes()  # known from the first row on

    def __iter__(self) -> Iterator[tuple[Example, Cells]]:
        for number, example in enumerate(self.stream()):
            if not number:
                self._find_types()
            used = self._used_columns()
            cells = {key: cell_value(cell) for key, cell in self.record.items() if key not in used}
            if self._is_workbook:  # its empty cell is no text
                cells |= {key: None for key, cell in cells.items() if cell == ""}
                days = [key for key in self._day_columns if is_midnight(cells.get(key))]
                cells |= {key: cells[key].date() for key in days}
            yield example, cells

    @property
    def has_ids(self) -> bool:
        return bool(self.reader and self.reader.columns.id)

    def _used_columns(self) -> Collection[str]:
        assert self.reader
        if self.source.of_images:
            return self.record
        columns = self.reader.by_keys.get(tuple(self.record), self.reader.columns)
        return {*columns.names, *self.table.consumed}

    def _find_types(self) -> None:
        if "Parquet" in self.source.formats:
            from persuasion.reading.parsers.parquet import column_types

            self.types.given = column_types(self.source)
        self._is_workbook = any(name.startswith("xlsx") for name in self.source.formats)
        sample = self.table.sample if self._is_workbook else []
        filled = [(key, cell_value(cell)) for row in sample for key, cell in row.items() if cell]
        other_columns = {key for key, value in filled if not is_midnight(value)}
        self._day_columns = {key for key, _ in filled} - other_columns
        self.types.from_text = any(name[:3] in ("CSV", "TSV") for name in self.source.formats)


def cell_value(cell: Any) -> Any:
    """Return the cell's value, with the type that it has in its file."""
    if isinstance(cell, str):
        return well_formed(cell)
    if isinstance(cell, TypedCell):
        return cell.value
    if isinstance(cell, dict):
        return {well_formed(key): cell_value(value) for key, value in cell.items()}
    return list(map(cell_value, cell)) if isinstance(cell, list) else cell


def is_midnight(cell: Any) -> bool:
    """Return whether the cell is a day's first moment, which is how Excel keeps a day."""
    return isinstance(cell, datetime) and cell.time() == time()


def with_free_names(cells: Cells, taken_names: Collection[str]) -> Cells:
    """Return the cells, with " (yours)" after each name that is taken in any letter case."""
    renamed: Cells = {}
    for name, cell in cells.items():
        while name in renamed or name.lower().partition(": ")[0] in taken_names:
            name = f"{name.replace(': ', ' ')} (yours)"
        renamed[well_formed(name)] = cell
    return renamed
