"""A sheet as a workbook. Rows are added to its XML, so that all else stays as it was saved."""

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

from persuasion.base.files import replacing
from persuasion.data.typed_tables import excel_cell, without_leftovers
from persuasion.reading.layouts.ticks import LEGEND
from persuasion.reading.names import OUR_SHEET
from persuasion.reading.rows import Cells

HOW = "Type x under each label that a text has, or under `none`. An empty row is not yet labelled."


def write_new(path: Path, records: Sequence[Cells], choices: Mapping[str, str]) -> None:
    """The labels stand right beside the text, and the other columns after them."""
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
    for pair in [("name", "what it means"), *choices.items(), ("", HOW)]:
        legend.append([excel_cell(legend, text, path) for text in pair])
    legend.column_dimensions["A"].width, legend.column_dimensions["B"].width = 50, 110
    with without_leftovers(), replacing(path) as scratch:
        book.save(scratch)


class Existing:
    """A library that saved it again would drop its formulas' values, checkboxes and drawings."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as stream:
            book = openpyxl.load_workbook(stream, read_only=True)
            page = book[OUR_SHEET] if OUR_SHEET in book else book.worksheets[0]
            page.reset_dimensions()
            self.rows = list(page.iter_rows(values_only=True))
        self.path, self._part, self._epoch = path, page._worksheet_path, book.epoch

    def append(self, rows: Sequence[Sequence[Any]]) -> None:
        """Each new cell looks like the one above it. Unticked boxes do not make a row filled."""
        filled = (any(one not in (None, "", False) for one in row) for row in self.rows)
        last = max(number for number, is_filled in enumerate(filled, 1) if is_filled)
        with zipfile.ZipFile(self.path) as old, replacing(self.path) as scratch:
            page = minidom.parseString(old.read(self._part))
            for stated_size in page.getElementsByTagNameNS("*", "dimension"):
                stated_size.parentNode.removeChild(stated_size)  # type: ignore[union-attr]
            self._fill(page.getElementsByTagNameNS("*", "sheetData")[0], last, rows)
            with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as new:
                for name in old.namelist():
                    new.writestr(
                        name, page.toxml("UTF-8") if name == self._part else old.read(name)
                    )

    def _fill(self, data: Any, last: int, rows: Sequence[Sequence[Any]]) -> None:
        by_number = _children(data, "row")
        above, blank = _children(by_number[last], "c"), openpyxl.Workbook().active
        for number, values in enumerate(rows, last + 1):
            row = by_number.setdefault(number, _element(data, "row", r=str(number)))
            if row.hasAttribute("spans"):
                row.removeAttribute("spans")
            cells = _children(row, "c")
            for column, value in enumerate(values, 1):
                if value is not None or column not in cells:
                    cell = cells[column] = _element(
                        row, "c", r=f"{get_column_letter(column)}{number}"
                    )
                    if column in above and (style := above[column].getAttribute("s")):
                        cell.setAttribute("s", style)
                    model = self.rows[last - 1][column - 1 : column]
                    if isinstance(value, date | time | timedelta) and not (
                        model and isinstance(model[0], date | time | timedelta)
                    ):
                        value = str(value)  # without a date's format, it would show as a number
                    self._write(cell, excel_cell(blank, value, self.path))
            _arrange(row, cells)
        _arrange(data, by_number)

    def _write(self, cell: Any, given: Any) -> None:
        if given is None:
            return
        if isinstance(text := getattr(given, "value", None), str):
            cell.setAttribute("t", "inlineStr")
            holder = cell.appendChild(_element(cell, "is")).appendChild(_element(cell, "t"))
            holder.setAttribute("xml:space", "preserve")
        else:
            cell.setAttribute("t", "b" if isinstance(given, bool) else "n")
            is_a_time = isinstance(given, date | time | timedelta)
            text = str(to_excel(given, self._epoch) if is_a_time else given + 0)
            holder = cell.appendChild(_element(cell, "v"))
        holder.appendChild(cell.ownerDocument.createTextNode(text))


def _element(beside: Any, name: str, **attributes: str) -> Any:
    found = beside.ownerDocument.createElementNS(
        beside.namespaceURI, f"{beside.prefix}:{name}" if beside.prefix else name
    )
    for key, value in attributes.items():
        found.setAttribute(key, value)
    return found


def _children(parent: Any, name: str) -> dict[int, Any]:
    """Return rows or cells by their numbers. One that states none follows the one before it."""
    found, number = {}, 0
    for child in (one for one in parent.childNodes if one.localName == name):
        place = child.getAttribute("r") or str(number + 1)
        letters = place.rstrip("0123456789")
        found[number := column_index_from_string(letters) if letters else int(place)] = child
    return found


def _arrange(parent: Any, children: Mapping[int, Any]) -> None:
    parent.childNodes[:] = [children[number] for number in sorted(children)]
