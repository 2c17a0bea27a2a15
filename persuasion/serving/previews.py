"""A preview has a file's first rows, and the reader's questions as choices for a page to offer."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from persuasion.base.console import one_line
from persuasion.base.errors import UserError
from persuasion.config.file_layout import FileLayout
from persuasion.data.record_writers import as_text
from persuasion.reading import documents
from persuasion.reading.columns import with_nested
from persuasion.reading.data_file import DataFile, Row, is_image, open_data_file
from persuasion.reading.names import NO_IDS
from persuasion.reading.parsers import grids, looks_like_json, read_records
from persuasion.reading.parsers.delimited import Delimited
from persuasion.reading.parsers.xlsx import first_rows
from persuasion.reading.rows import Rows, cell_value, is_midnight
from persuasion.serving.schema import Preview, Upload
from persuasion.serving.uploads import layout_of, temporary_copy

ROWS, COLUMNS, CHARACTERS = 4, 200, 80
READ_AS = ["lines", "document", "table"]
ADVICE = re.compile(r"\s[^.]*`\w+`.*", re.DOTALL)  # the page has controls in the place of options


def preview(content: bytes, query: Upload) -> Preview:
    layout = layout_of(query)
    settings = {key: value for key, value in vars(layout).items() if key in Upload.model_fields}
    if layout.header is not None:
        settings["header"] = str(layout.header).lower()
    reply = Preview(rows=[], columns=[], chosen=settings, choices={}, problem=None)
    with temporary_copy(content, query.name) as path:
        if is_image(path):
            return reply.model_copy(update={"is_image": True})
        with suppress(UserError), open_data_file(path, layout.encoding, quiet=True) as source:
            if not documents.are_meant(source, layout) and layout.read_as != "lines":
                _add_table(reply, source, layout)
        _add_reading(reply, path, layout)
    if not reply.problem and "header" in reply.choices and not reply.chosen["header"]:
        reply.problem = "Does its first row name the columns? Choose below."
    if reply.problem:
        reply.problem = reply.problem.replace(str(path), query.name)
    for key, offered in {"read_as": READ_AS, "encoding": []}.items():
        if value := getattr(layout, key):
            reply.choices.setdefault(key, offered or [value])
    return reply


def _add_table(reply: Preview, source: DataFile, layout: FileLayout) -> None:
    """Add the table's cells as they stand, whatever the reader makes of them."""
    if source.binary_format == "parquet" or (not source.binary_format and looks_like_json(source)):
        first_records = islice(read_records(source, layout, True), ROWS)
        records = [with_nested(row.cells) for row in first_records]
        reply.columns = list({key: None for record in records for key in record})[:COLUMNS]
        reply.rows = [[_cell_text(record.get(key)) for key in reply.columns] for record in records]
    elif source.binary_format:
        sheets = first_rows(source)
        if len(sheets) > 1:
            reply.choices["sheet"] = list(sheets)
        headed = (name for name in sheets if grids.find_header(sheets[name], layout) is not None)
        sheet = layout.sheet or next(headed, next(iter(sheets), ""))
        _add_grid(reply, sheets.get(sheet, []), layout)
    else:
        _add_grid(reply, Delimited(source, layout).sample, layout)
    if reply.columns:
        reply.choices |= {"text_column": reply.columns, "id_column": [*reply.columns, NO_IDS]}


def _add_grid(reply: Preview, rows: list[Row], layout: FileLayout) -> None:
    if not rows:
        return
    header_row = grids.find_header(rows, layout)
    width = max(len(row.cells) for row in rows)
    if header_row is None:
        rows = rows[grids.count_titles(rows) :] if layout.header is None else rows
    names = (
        map(str, range(width))
        if header_row is None
        else (cell.strip() for cell in rows[header_row].cells)
    )
    reply.columns, reply.choices["header"] = list(names)[:COLUMNS], ["true", "false"]
    reply.chosen["header"] = reply.chosen["header"] or (None if header_row is None else "true")
    body = rows[0 if header_row is None else header_row + 1 :][:ROWS]
    reply.rows = [list(map(_cell_text, row.cells[:COLUMNS])) for row in body]


def _add_reading(reply: Preview, path: Path, layout: FileLayout) -> None:
    """Add what the reader understood of the file, or the question at which it stopped."""
    reading = Rows(path, replace(layout), quiet=True)
    try:
        examples = [example for example, _ in islice(reading, ROWS)]
    except UserError as error:
        reply.problem = str(error)
        keys = set(re.findall(r"`(\w+)`", reply.problem))
        if "read_as" in keys:
            reply.choices["read_as"] = READ_AS
        if "encoding" in keys:
            encodings = re.findall(r"['\"] as ([\w-]+)", reply.problem)
            reply.choices["encoding"] = encodings or ["cp1252"]
        if keys & reply.choices.keys():
            reply.problem = ADVICE.sub(" Choose below.", reply.problem)
        return
    if not {"one text a line", "documents"}.isdisjoint(reading.source.formats):
        reply.columns, reply.rows = ["text"], [[_cell_text(example.text)] for example in examples]
        reply.choices = {} if reading.of_documents else {"read_as": READ_AS}
        reply.chosen["read_as"] = "document" if reading.of_documents else "lines"
    elif reading.reader:
        columns = reading.reader.columns
        reply.chosen |= {"text_column": columns.text, "id_column": columns.id or layout.id_column}
        for sheet in reply.choices.get("sheet", ()):
            if f"xlsx, sheet {sheet!r}" in reading.source.formats:
                reply.chosen["sheet"] = sheet


def _cell_text(cell: object) -> str:
    if is_midnight(value := cell_value(cell)):
        value = value.date()
    return one_line(" ".join(("" if value is None else as_text(value))[:200].split()), CHARACTERS)
