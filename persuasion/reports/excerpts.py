"""This module cuts the part of a main table that goes into a paper, and onto the terminal."""

import re
from dataclasses import replace

from persuasion.base.console import one_line, plain_table
from persuasion.base.errors import UserError
from persuasion.reports.against import NAME
from persuasion.reports.corpus_tables import TABLE_NAMES
from persuasion.reports.document import BOOKKEEPING, Document, Table

ROWS_PRINTED = 20


def choose(table: Table, rows: str | None, top: int | None, columns: str | None) -> None:
    """Set a table's excerpt from the options `--rows`, `--top` and `--columns`.

    `rows` is written as 1,4-6. The best `top` come in their order on validation.
    """
    if not (rows or top or columns):
        return
    row_numbers = _parse_rows(table, rows) if rows else list(range(len(table.rows)))
    if top and not table.ranking:
        raise UserError(
            f"--top: the rows of {table.name} differ in their validation examples. Use --rows."
        )
    if top:
        row_numbers = [row for row in table.ranking or () if row in row_numbers][:top]
    default_columns = [n for n, name in enumerate(table.header) if name not in BOOKKEEPING]
    # A table leaves these out where they would be empty.
    names = [
        name
        for name in (columns or "").split(",")
        if name in table.header or name not in ("", "sd", "runs", "model")
    ]
    with_spare = zip(table.rows, *table.spare.values(), strict=True)
    full_rows = [[*row, *spare] for row, *spare in with_spare]
    full = replace(table, header=[*table.header, *table.spare], rows=full_rows)
    column_numbers = [_find_column(full, name) for name in names] or default_columns
    full = _with_system_as_model(full, column_numbers)
    table.excerpt = full.cut(row_numbers, _telling_columns(full, row_numbers, column_numbers))


def _with_system_as_model(table: Table, columns: list[int]) -> Table:
    """Put a baseline's system under the models, unless the systems have their own column."""
    if not {"system", "model"} <= set(table.header):
        return table
    system, model = map(table.header.index, ("system", "model"))
    for row in table.rows if system not in columns else ():
        row[model] = row[model] or row[system]
    return table


def _telling_columns(table: Table, rows: list[int], columns: list[int]) -> list[int]:
    """Return the columns with any settings added that it takes to tell the rows apart."""
    settings = [column for column, name in enumerate(table.header) if name in table.settings]
    present = [column for column in columns if column in settings]

    def kinds(subset: list[int]) -> int:
        return len({tuple(table.rows[row][column] for column in subset) for row in rows})

    added: list[int] = []
    while kinds(present + added) < kinds(settings):
        added.append(max(settings, key=lambda column: kinds([*present, *added, column])))
    place = columns.index(present[-1]) + 1 if present else 0
    return [*columns[:place], *sorted(added), *columns[place:]]


def for_the_terminal(document: Document) -> list[str]:
    """Return a report's most telling tables, what a reader must know of them, and its warnings."""
    differences = [table for table in document.tables if table.name == NAME]
    effects = [table for table in document.tables if table.name.startswith("effects")]
    tables = [
        *document.main_tables,
        *(table for table in differences if len(table.rows) <= ROWS_PRINTED),
        *(table for table in document.tables if table.name in TABLE_NAMES),
    ]
    explained = [*document.main_tables, *differences, *effects]
    remarks = dict.fromkeys(line for table in explained for line in (*table.legend, *table.advice))
    return [*map(_printed, tables), *(one_line(line, 400) for line in remarks), *document.warnings]


def _printed(table: Table) -> str:
    """Return a table for the terminal: its excerpt, or its best rows if it is long."""
    excerpt, remark = table.excerpt or table, ""
    if not table.excerpt and len(table.rows) > ROWS_PRINTED and table.ranking:
        excerpt = table.cut(table.ranking[:ROWS_PRINTED], range(len(table.header)))
        remark = f", the best {len(excerpt.rows)} of {len(table.rows)} on validation"
    rows = [[one_line(cell, 40, end=True) for cell in row] for row in excerpt.rows]
    return f"{one_line(table.title, 200)}{remark}:\n{plain_table(excerpt.header, rows)}\n"


def _parse_rows(table: Table, spec: str) -> list[int]:
    rows: list[int] = []
    for part in spec.split(","):
        ends = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        start, end = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
        if not 1 <= start <= end <= len(table.rows):
            raise UserError(
                f"--rows {part}: {table.name} has the rows 1 to {len(table.rows)}. Write as 1,4-6."
            )
        rows += range(start - 1, end)
    return list(dict.fromkeys(rows))


def _find_column(table: Table, title: str) -> int:
    def folded(name: str) -> str:
        return re.sub(r"[\s_()-]|95%", "", name.lower())

    names = list(map(folded, table.header))
    if folded(title) not in names:
        raise UserError(f"--columns: {table.name} has no {title!r}, but {', '.join(table.header)}.")
    return names.index(folded(title))
