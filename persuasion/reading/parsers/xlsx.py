"""This module reads an Excel workbook, with each cell as the text that its author sees."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from persuasion.config.file_layout import FileLayout
from persuasion.reading.data_file import (
    CHUNK,
    XLSX_BYTES,
    XLSX_ROW_BYTES,
    XLSX_ROW_TAGS,
    XLSX_UNPACKED_BYTES,
    DataFile,
    ErrorCell,
    Row,
    TypedCell,
)
from persuasion.reading.names import OUR_SHEET
from persuasion.reading.parsers import grids

MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
COLUMN, ATTRIBUTE = re.compile(rb"[<:]col ([^>]*)"), re.compile(rb'(\w+)="([^"]*)"')
NEW_ROW = re.compile(rb"[<:](?:row|si)[ >]")
NEVER_READ = re.compile(r"xl/(calcChain|pivotCache|media|drawings|charts|external|comments|embed)")
DAMAGE = (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError, zlib.error)


def read_xlsx(source: DataFile, layout: FileLayout) -> Iterator[Row]:
    with _opened(source) as (values, formulas):
        name = _sheet(source, values, layout)
        source.formats.append(f"xlsx, sheet {name!r}")
        put_aside: dict[object, dict[int, TypedCell]] = {}  # by place and column

        def as_texts(row: Row) -> Row:
            """Put aside what is no text, since the header is looked for among texts."""
            for column, cell in enumerate(row.cells):
                if isinstance(cell, TypedCell if source.keeps_types else ErrorCell):
                    put_aside.setdefault(row.place, {})[column] = cell
                text = str(cell)
                row.cells[column] = source.evened(row.place, text) if "\r\n" in text else text
            return row

        rows = map(as_texts, _unmerged(_rows(values[name], formulas[name]), values[name]))
        for place, record in grids.records(source, rows, layout, ragged=True):
            cells, keys = put_aside.pop(place, {}), list(record)
            yield Row(place, record | {keys[column]: cell for column, cell in cells.items()})


def first_rows(source: DataFile) -> dict[str, list[Row]]:
    """Return the first rows of each sheet that has any."""
    with _opened(source) as (book, _):
        return {sheet.title: rows for sheet in book.worksheets if (rows := _top(sheet))}


def first_column(source: DataFile, sheet: str) -> set[str]:
    """Return the texts in a sheet's first column."""
    with _opened(source) as (book, _):
        if sheet not in book:
            raise source.error(
                f"its sheet {sheet!r}, which lists the labels, is gone. Give a taxonomy."
            )
        return {str(row.cells[0]) for row in _rows(book[sheet], book[sheet]) if row.cells}


def hidden_cells(source: DataFile, sheet: str) -> set[str]:
    """Return the first cells of its hidden columns, among which are their names."""
    with _opened(source) as (book, _), book[sheet]._get_source() as stream:
        formats = (dict(ATTRIBUTE.findall(tag)) for tag in COLUMN.findall(stream.read(CHUNK)))
        hidden = [
            (int(attributes[b"min"]) - 1, int(attributes[b"max"]))
            for attributes in formats
            if attributes.get(b"hidden") in (b"1", b"true")
        ]
        return {
            cell for ends in hidden for row in _top(book[sheet]) for cell in row.cells[slice(*ends)]
        }


@contextmanager
def _opened(source: DataFile) -> Iterator[tuple[Any, Any]]:
    """Open the workbook twice: with its values, and with its formulas."""
    try:
        with source.path.open("rb") as for_values, source.path.open("rb") as for_formulas:
            _check_size(source, zipfile.ZipFile(for_values))
            with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
                values = openpyxl.load_workbook(
                    for_values, read_only=True, data_only=True, keep_links=False
                )
                formulas = openpyxl.load_workbook(for_formulas, read_only=True, keep_links=False)
            yield values, formulas
    except DAMAGE as error:
        raise source.error(
            "this workbook or archive is damaged. Save it again, as .xlsx or as CSV."
        ) from error


def _check_size(source: DataFile, archive: zipfile.ZipFile) -> None:
    """Refuse what is too large. openpyxl holds one row or string, or any other part, at a time."""
    most_bytes = min(source.most_unpacked(XLSX_BYTES), XLSX_UNPACKED_BYTES)
    if sum(part.file_size for part in archive.filelist) > most_bytes:
        raise source.error(f"it unpacks to over {most_bytes:,} bytes. Save it as CSV.")
    for part in archive.filelist:
        if part.file_size > XLSX_ROW_TAGS and not NEVER_READ.match(part.filename):
            size = tags = 0
            with archive.open(part) as stream:
                while chunk := stream.read(CHUNK):
                    goes_on = not NEW_ROW.search(chunk)
                    size, tags = (size + CHUNK) * goes_on, (tags + chunk.count(b"<")) * goes_on
                    if size > XLSX_ROW_BYTES or tags > XLSX_ROW_TAGS:
                        raise source.error(
                            f"a row, a cell or the formatting in {part.filename} is far larger "
                            "than Excel writes it. Save it as CSV."
                        )


def _sheet(source: DataFile, book: Any, layout: FileLayout) -> str:
    names = [sheet.title for sheet in book.worksheets]
    if layout.sheet is not None:
        if layout.sheet not in names:
            raise source.error(
                f"no sheet is called {layout.sheet!r}. Set `sheet` to one of {names}."
            )
        return layout.sheet
    if OUR_SHEET in names:
        return OUR_SHEET
    tops = {name: _top(book[name]) for name in names}
    filled = [name for name in names if tops[name]] or names[:1]
    headed = [name for name in filled if grids.find_header(tops[name], layout) is not None]
    if len(candidates := headed or filled) > 1:
        raise source.error(f"the sheets {candidates} all hold data. Set `sheet` to one.")
    if len(filled) > 1:
        source.note(f"reading only the sheet {candidates[0]!r}.")
    return candidates[0]


def _top(sheet: Any) -> list[Row]:
    """Return the first rows with content, as texts. A day is shown without its midnight."""
    rows = (
        Row(place, [str(cell).removesuffix(" 00:00:00") for cell in cells])
        for place, cells in _rows(sheet, sheet)
    )
    return list(islice(filter(grids.is_filled, rows), grids.ROWS_SEARCHED))


def _rows(values: Any, formulas: Any) -> Iterator[Row]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs state a size that leaves rows out
    for number, both_rows in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        yield Row(f"row {number}", list(map(_content, *both_rows)))


def _unmerged(rows: Iterator[Row], sheet: Any) -> Iterator[Row]:
    """Repeat a cell that is merged over several rows in each of them."""
    below: dict[int, list[tuple[int, int]]] = {}  # by a range's first row: its column and last row
    with sheet._get_source() as stream:  # in its quick mode, openpyxl does not tell
        while chunk := stream.read(CHUNK):
            while chunk.rfind(b"<") > chunk.rfind(b">") and (extension := stream.read(100)):
                chunk += extension
            for merged in MERGED.findall(chunk):
                column, first_row, _, last_row = range_boundaries(merged.decode())
                below.setdefault(first_row, []).append((column - 1, last_row))
    carried: dict[int, tuple[object, int]] = {}
    for number, row in enumerate(rows, 1):
        for column, (value, last_row) in carried.items():
            if number <= last_row and any(str(cell).strip() for cell in row.cells):
                row.cells.extend([""] * (column + 1 - len(row.cells)))
                row.cells[column] = value
        for column, last_row in below.get(number, ()):
            carried[column] = (row.cells[column] if column < len(row.cells) else "", last_row)
        yield row


def _content(cell: Any, formula_cell: Any) -> str | TypedCell:
    value = cell.value
    if cell.data_type == "e":
        return ErrorCell(str(value), str(value))
    if value is None:
        # A formula that gave "" is stored as a string cell; one never computed, as a number.
        is_uncomputed = formula_cell.data_type == "f" and cell.data_type == "n"
        return ErrorCell(str(formula_cell.value), str(formula_cell.value)) if is_uncomputed else ""
    if isinstance(value, str):
        return str(unescape(value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    width = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0
    if type(value) is int and len(str(value)) < width:
        return str(value).zfill(width)
    return TypedCell(str(value), value)
