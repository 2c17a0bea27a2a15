"""A file's first rows, and each question of the reader as a choice that a page can offer."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from persuasion.base.console import one_line
from persuasion.base.errors import UserError
from persuasion.config.settings import FileLayout
from persuasion.data.record_writers import as_text
from persuasion.reading import documents
from persuasion.reading.columns import with_nested
from persuasion.reading.data_file import DataFile, Row, is_image, open_source
from persuasion.reading.parsers import grids, looks_like_json, read_records
from persuasion.reading.parsers.delimited import Delimited
from persuasion.reading.parsers.xlsx import first_rows
from persuasion.reading.rows import Rows, is_midnight, plain
from persuasion.serving.schema import Preview, Upload
from persuasion.serving.uploads import layout_of, saved

ROWS, COLUMNS, CHARACTERS = 4, 200, 80
ADVICE = re.compile(r"\s[^.]*`\w+`.*", re.DOTALL)  # the page has controls in the place of options


def preview(content: bytes, query: Upload) -> Preview:
    layout = layout_of(query)
    chosen = {
        key: None if one is None else str(one).lower() if key == "header" else one
        for key, one in vars(layout).items()
        if key in Upload.model_fields
    }
    found = Preview(rows=[], columns=[], chosen=chosen, choices={}, problem=None)
    with saved(content, query.name) as path:
        if is_image(path):
            return found.model_copy(update={"is_image": True})
        with suppress(UserError), open_source(path, layout.encoding, quiet=True) as source:
            if not documents.are_meant(source, layout) and layout.read_as != "lines":
                _add_table(found, source, layout)
        _add_reading(found, path, layout)
    if found.problem:
        found.problem = found.problem.replace(str(path), query.name)
    for key, offered in {"read_as": ["lines", "document", "table"], "encoding": []}.items():
        if own := getattr(layout, key):
            found.choices.setdefault(key, offered or [own])
    return found


def _add_table(found: Preview, source: DataFile, layout: FileLayout) -> None:
    """Its cells as they stand, whatever the reader makes of them."""
    if source.binary_format == "parquet" or (not source.binary_format and looks_like_json(source)):
        records = [
            with_nested(row.cells) for row in islice(read_records(source, layout, True), ROWS)
        ]
        found.columns = list({key: None for record in records for key in record})[:COLUMNS]
        found.rows = [[_shown(one.get(key)) for key in found.columns] for one in records]
    elif source.binary_format:
        sheets = first_rows(source)
        if len(sheets) > 1:
            found.choices["sheet"] = list(sheets)
        with_a_header = [
            name for name, rows in sheets.items() if grids.find_header(rows, layout) is not None
        ]
        _add_grid(
            found, sheets.get(layout.sheet or next(iter(with_a_header or sheets), ""), []), layout
        )
    else:
        _add_grid(found, Delimited(source, layout).sample, layout)
    found.choices |= dict.fromkeys(
        ("text_column", "id_column") if found.columns else (), found.columns
    )


def _add_grid(found: Preview, rows: list[Row], layout: FileLayout) -> None:
    if not rows:
        return
    at = grids.find_header(rows, layout)
    width = max(len(row.cells) for row in rows)
    names = map(str, range(width)) if at is None else (cell.strip() for cell in rows[at].cells)
    found.columns, found.choices["header"] = list(names)[:COLUMNS], ["true", "false"]
    found.chosen["header"] = found.chosen["header"] or (None if at is None else "true")
    body = rows[0 if at is None else at + 1 :][:ROWS]
    found.rows = [list(map(_shown, row.cells[:COLUMNS])) for row in body]


def _add_reading(found: Preview, path: Path, layout: FileLayout) -> None:
    (reading := Rows(path, replace(layout))).quiet = True
    try:
        first = [example for example, _ in islice(reading, ROWS)]
    except UserError as error:
        found.problem = str(error)
        asked = set(re.findall(r"`(\w+)`", found.problem))
        if "read_as" in asked:
            found.choices["read_as"] = ["lines", "document", "table"]
        if "encoding" in asked:
            found.choices["encoding"] = re.findall(r"['\"] as ([\w-]+)", found.problem) or [
                "cp1252"
            ]
        if asked & found.choices.keys():
            found.problem = ADVICE.sub(" Choose below.", found.problem)
        return
    assert reading.reader or not first
    if not {"one text a line", "documents"}.isdisjoint(reading.source.formats):
        found.columns, found.rows = ["text"], [[_shown(one.text)] for one in first]
        found.choices = {} if reading.of_documents else {"read_as": ["lines", "document", "table"]}
        found.chosen["read_as"] = "document" if reading.of_documents else "lines"
    elif reading.reader:
        columns = reading.reader.columns
        found.chosen |= {"text_column": columns.text, "id_column": columns.id}
        for sheet in (
            one
            for one in found.choices.get("sheet", ())
            if f"xlsx, sheet {one!r}" in reading.source.formats
        ):
            found.chosen["sheet"] = sheet


def _shown(cell: object) -> str:
    if is_midnight(value := plain(cell)):
        value = value.date()
    return one_line(" ".join(("" if value is None else as_text(value))[:200].split()), CHARACTERS)
