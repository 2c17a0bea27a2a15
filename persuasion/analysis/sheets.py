"""The sheet that a labeller fills in. Rows are only ever added to one that exists."""

import csv
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from persuasion.analysis.labelled import holds_tasks, rows_of
from persuasion.base.errors import UserError, some
from persuasion.base.files import atomic, write_text
from persuasion.config.settings import FileLayout
from persuasion.data.examples import Example
from persuasion.data.taxonomy import Taxonomy
from persuasion.data.writing import as_json, as_text, csv_cell, write_records
from persuasion.reading.formats.delimited import Delimited
from persuasion.reading.formats.grids import ROWS_SEARCHED
from persuasion.reading.layouts.sheet import LABELS, LEGEND, NONE, TITLE
from persuasion.reading.names import fold
from persuasion.reading.rows import Cells, beside
from persuasion.reading.source import Source

Row = tuple[Example, Cells]
Choices = Mapping[str, str]  # what may be marked, each with its description
# The columns in which `predict` and the page give a model's guesses
GUESSES = (
    LABELS,
    "probabilities",
    "spans",
    "evidence",
    "found_in",
    "most_specific",
    "highest_score",
)
HOW = "Type x under each label that a text has, or under `none`. An empty row is not yet labelled."


def rows_in(sheet: Path) -> list[Row]:
    """Those of a sheet that exists. Any other file is not ours to add to."""
    if not sheet.exists() or (sheet.is_file() and not sheet.stat().st_size):
        return []
    rows = rows_of(sheet, FileLayout()) if sheet.is_file() else []
    columns = set(map(fold, rows[0][1])) if rows else set()
    if not (holds_tasks(sheet) if sheet.suffix.lower() == ".json" else columns & {LABELS, NONE}):
        raise UserError(f"{sheet} exists, and is no sample to add to. Give -o another name.")
    return rows


def writer_for(
    sheet: Path, taxonomy: Taxonomy, descriptions: Mapping[str, str]
) -> Callable[[Sequence[Row]], list[str]]:
    """The function adds rows to it, and gives notes for the user."""
    writers = {".csv": _csv, ".xlsx": _workbook, ".json": _tasks}
    if not (write := writers.get(sheet.suffix.lower())):
        raise UserError(f"{sheet}: end the name in .csv, .xlsx or, for Label Studio, .json.")
    choices = {leaf: descriptions.get(leaf, "") for leaf in taxonomy.leaves}
    if NONE not in map(fold, choices):
        choices = {NONE: "The text has none of the labels."} | choices
    taken = {"id", "text", NONE, *map(str.lower, taxonomy.labels)}

    def add(rows: Sequence[Row]) -> list[str]:
        names = dict.fromkeys(name for _, cells in rows for name in cells)
        hidden = [name for name in names if name.lower().partition(": ")[0] in GUESSES]
        records = [
            {"id": one.id, "text": one.text}
            | ({"picture": one.image.name} if one.image else {})
            | beside({name: cells.get(name) for name in names if name not in hidden}, taken)
            for one, cells in rows
        ]
        notes = (
            [f"Left out the columns {some(hidden)}, which could bias a labeller."] if hidden else []
        )
        return notes + write(sheet, records, choices)

    return add


def _csv(sheet: Path, records: list[Cells], choices: Choices) -> list[str]:
    how = [f"Fill in `{LABELS}`, with ; between two, and `{NONE}` for a text that has no label."]
    records = [
        {key: as_json(v) if isinstance(v, dict) else v for key, v in one.items()} for one in records
    ]
    if not (sheet.exists() and sheet.stat().st_size):
        write_records(
            ({**dict(list(one.items())[:2]), LABELS: "", **one} for one in records), sheet, "csv"
        )
        return how
    table = Delimited(source := Source(sheet, quiet=True), FileLayout())
    header = _columns(sheet, (row.cells for row in table.sample), records[0])
    with source.open(newline="") as stream:
        before = stream.read().removeprefix("\ufeff").rstrip("\r\n")
    with atomic(sheet) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as stream:
        stream.write(before + "\r\n")
        cells = ([csv_cell(one.get(name)) for name in header] for one in records)
        rows = ([cell if cell is None else as_text(cell) for cell in row] for row in cells)
        csv.writer(stream, delimiter=table.delimiter).writerows(rows)
    return how


def _columns(sheet: Path, first_rows: Iterable[Sequence[Any]], record: Cells) -> list[str]:
    """The record's key for each of a sheet's columns. A title may stand above their names."""
    keys = {fold(key): key for key in record}
    for row in first_rows:
        names = [keys.get(fold(name), name) for name in map(str, row)]
        if {"id", "text"} <= set(names):
            return names
    raise UserError(f"{sheet}: to add rows to it, call two of its columns `id` and `text` again.")


def _workbook(sheet: Path, records: list[Cells], choices: Choices) -> list[str]:
    import openpyxl
    from openpyxl.styles import Alignment

    from persuasion.data.tables import excel_cell

    is_new = not (sheet.exists() and sheet.stat().st_size)
    book = (
        _new_workbook(sheet, list(records[0]), choices) if is_new else openpyxl.load_workbook(sheet)
    )
    page = book[TITLE] if TITLE in book else book.worksheets[0]
    header = _columns(
        sheet,
        page.iter_rows(max_row=min(page.max_row, ROWS_SEARCHED), values_only=True),
        records[0],
    )
    last = max(cell.row for row in page.iter_rows() for cell in row if cell.value is not None)
    for row, record in enumerate(records, last + 1):
        for column, name in enumerate(header, 1):
            given = excel_cell(page, record.get(name), sheet)
            cell = page.cell(row, column, getattr(given, "value", given))
            cell.data_type = getattr(given, "data_type", cell.data_type)
            across = "center" if name in choices else None
            cell.alignment = Alignment(across, "top", wrap_text=name == "text")
    with atomic(sheet) as scratch:
        book.save(scratch)
    return [HOW]


def _new_workbook(path: Path, columns: list[str], choices: Choices) -> Any:
    """The labels stand right beside the text, and the other columns after them."""
    import openpyxl
    from openpyxl.comments import Comment
    from openpyxl.styles import Alignment, Font

    from persuasion.data.tables import excel_cell

    page = (book := openpyxl.Workbook()).active
    page.title, page.freeze_panes = TITLE, "C2"
    page.append([excel_cell(page, name, path) for name in (*columns[:2], *choices, *columns[2:])])
    page.row_dimensions[1].height = 150
    for cell in page[1]:
        is_a_label = 2 < cell.column <= 2 + len(choices)
        cell.font = Font(bold=True)
        cell.alignment = Alignment(textRotation=90 * is_a_label, wrap_text=True)
        width = 80 if cell.column == 2 else 5.5 if is_a_label else 14
        page.column_dimensions[cell.column_letter].width = width
        if is_a_label and (description := choices.get(cell.value)):
            cell.comment = Comment(description, "persuasion", 120, 320)
    legend = book.create_sheet(LEGEND)
    for row in [("name", "what it means"), *choices.items(), ("", HOW)]:
        legend.append([excel_cell(legend, text, path) for text in row])
    legend.column_dimensions["A"].width, legend.column_dimensions["B"].width = 50, 110
    return book


def _tasks(sheet: Path, records: list[Cells], choices: Choices) -> list[str]:
    before = json.loads(sheet.read_text("utf-8-sig") or "[]") if sheet.exists() else []
    tasks = ",\n".join(map(as_json, [*before, *({"data": one} for one in records)]))
    write_text(sheet, f"[\n{tasks}\n]\n")
    if not (interface := sheet.with_suffix(".xml")).exists():
        options = (
            f"    <Choice value={quoteattr(a)} hint={quoteattr(b)}/>\n" for a, b in choices.items()
        )
        write_text(
            interface,
            '<View>\n  <Text name="text" value="$text"/>\n'
            f'  <Choices name="{LABELS}" toName="text" choice="multiple" required="true">\n'
            f"{''.join(options)}  </Choices>\n</View>\n",
        )
    again = f" Its first {len(before):,} tasks are those that it had." if before else ""
    return [f"Import it into Label Studio, with {interface} as the labelling interface.{again}"]
