"""This module writes a sheet as an Excel workbook, and adds rows to one that was filled in."""

import zipfile
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any
from xml.dom import minidom

import openpyxl
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Font
from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.utils.datetime import to_excel

from persuasion.base.files import atomic_through_link
from persuasion.data.typed_tables import excel_cell, without_leftovers
from persuasion.reading.layouts.ticks import LEGEND
from persuasion.reading.names import OUR_SHEET
from persuasion.reading.rows import Cells

INSTRUCTIONS = (
    "Type x under each label that a text has, or under `none`. An empty row is not yet labelled."
)
TIME_TYPES = (date, time, timedelta)


def write_new(path: Path, records: Sequence[Cells], choices: Mapping[str, str]) -> None:
    """Write a new workbook, with the labels right beside the text and other columns after."""
    page, columns = (book := openpyxl.Workbook()).active, list(records[0])
    header = [*columns[:2], *choices, *columns[2:]]
    page.title, page.freeze_panes = OUR_SHEET, "C2"
    page.append([excel_cell(page, name, path) for name in header])
    page.row_dimensions[1].height = 150
    for cell in page[1]:
        is_a_label = 2 < cell.column <= 2 + len(choices)
        cell.font = Font(bold=True)
        cell.alignment = Alignment(textRotation=90 * is_a_label, wrap_text=True)
        width = 80 if cell.column == 2 else 5.5 if is_a_label else 14
        page.column_dimensions[cell.column_letter].width = width
        if is_a_label and (description := choices.get(cell.value)):
            cell.comment = Comment(description, "persuasion", 120, 320)
    for row, record in enumerate(records, 2):
        page.append([excel_cell(page, record.get(name), path) for name in header])
        for column, name in enumerate(header, 1):
            across = "center" if name in choices else None
            page.cell(row, column).alignment = Alignment(across, "top", wrap_text=name == "text")
    legend = book.create_sheet(LEGEND)
    for pair in [("name", "what it means"), *choices.items(), ("", INSTRUCTIONS)]:
        legend.append([excel_cell(legend, text, path) for text in pair])
    legend.column_dimensions["A"].width, legend.column_dimensions["B"].width = 50, 110
    with without_leftovers(), atomic_through_link(path) as scratch:
        book.save(scratch)


class ExistingWorkbook:
    """An existing workbook gets new rows in its XML, so that all else stays as it was saved.

    A library that saved it again would drop its formulas' values, checkboxes and drawings.
    """

    def __init__(self, path: Path) -> None:
        with path.open("rb") as stream:
            book = openpyxl.load_workbook(stream, read_only=True)
            page = book[OUR_SHEET] if OUR_SHEET in book else book.worksheets[0]
            page.reset_dimensions()
            self.rows = list(page.iter_rows(values_only=True))
        self.path, self._part, self._epoch = path, page._worksheet_path, book.epoch

    def append(self, rows: Sequence[Sequence[Any]]) -> None:
        """Add rows below the last filled one, each cell formatted like the one above it.

        Unticked boxes do not make a row filled.
        """
        filled = (any(cell not in (None, "", False) for cell in row) for row in self.rows)
        last_filled = max(number for number, is_filled in enumerate(filled, 1) if is_filled)
        with zipfile.ZipFile(self.path) as old, atomic_through_link(self.path) as scratch:
            page = minidom.parseString(old.read(self._part))
            for stated_size in page.getElementsByTagNameNS("*", "dimension"):
                stated_size.parentNode.removeChild(stated_size)  # type: ignore[union-attr]
            self._fill(page.getElementsByTagNameNS("*", "sheetData")[0], last_filled, rows)
            content = page.toxml("UTF-8")
            with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as new:
                for name in old.namelist():
                    new.writestr(name, content if name == self._part else old.read(name))

    def _fill(self, data: Any, last_filled: int, rows: Sequence[Sequence[Any]]) -> None:
        by_number = _children(data, "row")
        above, blank = _children(by_number[last_filled], "c"), openpyxl.Workbook().active
        values_above = enumerate(self.rows[last_filled - 1], 1)
        time_columns = {column for column, value in values_above if isinstance(value, TIME_TYPES)}
        for number, values in enumerate(rows, last_filled + 1):
            row = by_number.setdefault(number, _element(data, "row", r=str(number)))
            if row.hasAttribute("spans"):
                row.removeAttribute("spans")
            cells = _children(row, "c")
            for column, value in enumerate(values, 1):
                if value is not None or column not in cells:
                    place = f"{get_column_letter(column)}{number}"
                    cell = cells[column] = _element(row, "c", r=place)
                    if column in above and (style := above[column].getAttribute("s")):
                        cell.setAttribute("s", style)
                    if isinstance(value, TIME_TYPES) and column not in time_columns:
                        value = str(value)  # without a date's format, it would show as a number
                    self._write(cell, excel_cell(blank, value, self.path))
            _arrange(row, cells)
        _arrange(data, by_number)

    def _write(self, cell: Any, value: Any) -> None:
        if value is None:
            return
        if isinstance(text := getattr(value, "value", None), str):
            cell.setAttribute("t", "inlineStr")
            holder = cell.appendChild(_element(cell, "is")).appendChild(_element(cell, "t"))
            holder.setAttribute("xml:space", "preserve")
        else:
            cell.setAttribute("t", "b" if isinstance(value, bool) else "n")
            text = str(to_excel(value, self._epoch) if isinstance(value, TIME_TYPES) else value + 0)
            holder = cell.appendChild(_element(cell, "v"))
        holder.appendChild(cell.ownerDocument.createTextNode(text))


def _element(beside: Any, name: str, **attributes: str) -> Any:
    qualified = f"{beside.prefix}:{name}" if beside.prefix else name
    element = beside.ownerDocument.createElementNS(beside.namespaceURI, qualified)
    for key, value in attributes.items():
        element.setAttribute(key, value)
    return element


def _children(parent: Any, name: str) -> dict[int, Any]:
    """Return rows or cells by their numbers. One that states none follows the one before it."""
    children, number = {}, 0
    for child in (node for node in parent.childNodes if node.localName == name):
        place = child.getAttribute("r") or str(number + 1)
        letters = place.rstrip("0123456789")
        children[number := column_index_from_string(letters) if letters else int(place)] = child
    return children


def _arrange(parent: Any, children: Mapping[int, Any]) -> None:
    parent.childNodes[:] = [children[number] for number in sorted(children)]
