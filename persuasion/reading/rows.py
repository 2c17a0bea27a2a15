"""A file to be labelled, row by row: each text with the cells that stand beside it."""

from collections.abc import Collection, Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

from persuasion.config.settings import FileLayout
from persuasion.data.examples import Example, well_formed
from persuasion.data.record_writers import ColumnTypes
from persuasion.reading import Reading
from persuasion.reading.data_file import Typed

Cells = dict[str, Any]


class Rows(Reading):
    """Labels are not read, so no row is joined to another. An empty one keeps its place."""

    keeps_cells = keeps_places = True

    def __init__(self, path: Path | str, layout: FileLayout | None = None) -> None:
        super().__init__(path, layout=layout, skip_labels=True)
        self.types = ColumnTypes()  # known from the first row on

    def __iter__(self) -> Iterator[tuple[Example, Cells]]:
        for number, example in enumerate(self.stream()):
            if not number:
                self._find_types()
            own = self._own_columns
            cells = {key: plain(one) for key, one in self.record.items() if key not in own}
            if self._of_a_workbook:  # its empty cell is no text
                cells |= {key: None for key, one in cells.items() if one == ""}
                cells |= {
                    key: cells[key].date() for key in self._days if is_midnight(cells.get(key))
                }
            yield example, cells

    @property
    def has_ids(self) -> bool:
        return bool(self.reader and self.reader.columns.id)

    @property
    def _own_columns(self) -> Collection[str]:
        assert self.reader
        if self.source.of_images:
            return self.record
        columns = self.reader.by_keys.get(tuple(self.record), self.reader.columns)
        return {*columns.names, *self.table.consumed}

    def _find_types(self) -> None:
        if "Parquet" in self.source.formats:
            from persuasion.reading.parsers.parquet import column_types

            self.types.given = column_types(self.source)
        self._of_a_workbook = any(one.startswith("xlsx") for one in self.source.formats)
        sample = self.table.sample if self._of_a_workbook else []
        filled = [(key, plain(one)) for row in sample for key, one in row.items() if one]
        self._days = {key for key, _ in filled} - {
            key for key, one in filled if not is_midnight(one)
        }
        self.types.from_text = any(one[:3] in ("CSV", "TSV") for one in self.source.formats)


def plain(cell: Any) -> Any:
    """With the type that it has in its file."""
    if isinstance(cell, str):
        return cell.value if isinstance(cell, Typed) else well_formed(str(cell))
    if isinstance(cell, dict):
        return {key: plain(one) for key, one in cell.items()}
    return list(map(plain, cell)) if isinstance(cell, list) else cell


def is_midnight(cell: Any) -> bool:
    """Excel keeps a day as its first moment."""
    return isinstance(cell, datetime) and cell.time() == time()


def beside(cells: Cells, taken: Collection[str]) -> Cells:
    """A column whose name is taken, in any case, gets " (yours)" after it."""
    found: Cells = {}
    for name, cell in cells.items():
        while name in found or name.lower().partition(": ")[0] in taken:
            name = f"{name.replace(': ', ' ')} (yours)"
        found[well_formed(name)] = cell
    return found
