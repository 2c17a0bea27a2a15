"""This module writes the sheet that a labeller fills in. To an existing one it only adds rows."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from persuasion.analysis.forms import Form
from persuasion.analysis.labelled import has_tasks, rows_of
from persuasion.analysis.provenance import Row
from persuasion.base.errors import UserError
from persuasion.base.files import atomic_through_link, write_text
from persuasion.config.file_layout import FileLayout
from persuasion.data.record_writers import as_json, as_text, csv_cell, write_records
from persuasion.reading.data_file import DataFile
from persuasion.reading.judged import USUAL_NAME as JUDGED
from persuasion.reading.layouts.sheet import DRAWN_FROM
from persuasion.reading.layouts.ticks import LABELS, NONE
from persuasion.reading.names import fold
from persuasion.reading.parsers.delimited import Delimited
from persuasion.reading.parsers.grids import ROWS_SEARCHED
from persuasion.reading.rows import Cells

Choices = Mapping[str, str]  # what may be marked, each with its description


def encoding_of(sheet: Path, given: str | None) -> str | None:
    """Return the given encoding if the sheet was saved in one. It may be meant for the texts."""
    is_a_csv = sheet.suffix.lower() == ".csv" and sheet.is_file()
    return given if is_a_csv and not DataFile(sheet).is_utf8 else None


def rows_in(sheet: Path, encoding: str | None) -> list[Row]:
    """Return the rows that a sheet has already, and stop at a file that is no sheet."""
    if _is_empty(sheet):
        return []
    rows = (
        rows_of(sheet, FileLayout(encoding=encoding_of(sheet, encoding))) if sheet.is_file() else []
    )
    columns = set(map(fold, rows[0][1])) if rows else set()
    is_json = sheet.suffix.lower() == ".json"
    if not (has_tasks(sheet) if is_json else columns & {LABELS, NONE, fold(DRAWN_FROM)}):
        raise UserError(f"{sheet} exists, and is no sample to add to. Give -o another name.")
    return rows


def _is_empty(sheet: Path) -> bool:
    return not sheet.exists() or (sheet.is_file() and not sheet.stat().st_size)


def require_known_format(sheet: Path) -> None:
    if sheet.suffix.lower() not in (".csv", ".xlsx", ".json"):
        raise UserError(f"{sheet}: end the name in .csv, .xlsx or, for Label Studio, .json.")


def add_rows(
    sheet: Path, form: Form, rows: Sequence[Row], stamps: Sequence[str], encoding: str | None
) -> list[str]:
    """Add the rows to a sheet, and return notes for the user."""
    kind = sheet.suffix.lower()
    # A workbook says by its columns which labels were looked for.
    judged = {JUDGED: "; ".join(form.labels)} if form.labels and kind != ".xlsx" else {}
    records = [
        record | judged | {DRAWN_FROM: stamp}
        for record, stamp in zip(form.records(rows), stamps, strict=True)
    ]
    writers = {".xlsx": _add_to_workbook, ".json": _add_to_tasks}
    write = writers.get(kind) or partial(_add_to_csv, encoding=encoding)
    return form.notes_on(rows) + write(sheet, records, form.choices)


def _add_to_csv(
    sheet: Path, records: list[Cells], choices: Choices, encoding: str | None
) -> list[str]:
    records = [
        {key: as_json(cell) if isinstance(cell, dict) else cell for key, cell in record.items()}
        for record in records
    ]
    if not (legend := sheet.with_stem(f"{sheet.stem}-labels")).exists():
        meanings = ({"label": label, "what it means": text} for label, text in choices.items())
        write_records(meanings, legend, "csv")
    instructions = (
        f"Fill in `{LABELS}`, with ; between two, and `{NONE}` for a text that has no label. "
        f"{legend} lists the labels."
    )
    if _is_empty(sheet):
        start = dict.fromkeys(["id", "text", LABELS], "")
        write_records((start | record for record in records), sheet, "csv")
        return [instructions]
    table = Delimited(
        source := DataFile(sheet, encoding_of(sheet, encoding), quiet=True), FileLayout()
    )
    header = _columns(sheet, (row.cells for row in table.sample), records[0])
    with source.open(newline="") as stream:
        before = stream.read().removeprefix("\ufeff").rstrip("\r\n")
    with (
        atomic_through_link(sheet) as scratch,
        scratch.open("w", encoding="utf-8-sig", newline="") as stream,
    ):
        stream.write(before + "\r\n")
        cells = ([csv_cell(record.get(name)) for name in header] for record in records)
        rows = ([cell if cell is None else as_text(cell) for cell in row] for row in cells)
        csv.writer(stream, delimiter=table.delimiter).writerows(rows)
    return [instructions]


def _columns(sheet: Path, first_rows: Iterable[Sequence[Any]], record: Cells) -> list[str]:
    """Return the record's key for each of a sheet's columns. A title may stand above them."""
    keys = {fold(key): key for key in record}
    for row in first_rows:
        names = [keys.get(fold(name), name) for name in map(str, row)]
        if {"id", "text"} <= set(names):
            return names
    raise UserError(f"{sheet}: to add rows to it, call two of its columns `id` and `text` again.")


def _add_to_workbook(sheet: Path, records: list[Cells], choices: Choices) -> list[str]:
    from persuasion.analysis import workbooks

    if _is_empty(sheet):
        workbooks.write_new(sheet, records, choices)
    else:
        book = workbooks.ExistingWorkbook(sheet)
        header = _columns(sheet, book.rows[:ROWS_SEARCHED], records[0])
        book.append([list(map(record.get, header)) for record in records])
    return [workbooks.INSTRUCTIONS]


def _add_to_tasks(sheet: Path, records: list[Cells], choices: Choices) -> list[str]:
    before = json.loads(sheet.read_text("utf-8-sig") or "[]") if sheet.exists() else []
    tasks = ",\n".join(map(as_json, [*before, *({"data": record} for record in records)]))
    write_text(sheet.resolve(), f"[\n{tasks}\n]\n")
    if not (interface := sheet.with_suffix(".xml")).exists():
        options = (
            f"    <Choice value={quoteattr(label)} hint={quoteattr(hint)}/>\n"
            for label, hint in choices.items()
        )
        write_text(
            interface,
            '<View>\n  <Text name="text" value="$text"/>\n'
            f'  <Choices name="{LABELS}" toName="text" choice="multiple" required="true">\n'
            f"{''.join(options)}  </Choices>\n</View>\n",
        )
    again = f" Its first {len(before):,} tasks are those that it had." if before else ""
    return [f"Import it into Label Studio, with {interface} as the labelling interface.{again}"]
