"""This module writes records as Parquet or Excel, in which a column has a type."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from persuasion.base.errors import UserError
from persuasion.base.files import atomic_through_link, private_folder
from persuasion.data.examples import in_chunks
from persuasion.data.record_writers import ColumnTypes, as_json, as_text, flat_cells

Records = Iterable[dict[str, Any]]
ROWS_AT_ONCE = 4096
ALWAYS_TEXT = ("id", "text")
# Only what a number gives back as it was written, so not 007, 1.50 or a tweet's id.
WHOLE_NUMBER, NUMBER = r"^(0|-?[1-9]\d{0,14})?$", r"^(-?(0|[1-9]\d{0,8})(\.(0|\d{0,16}[1-9]))?)?$"
TYPES_OF_TEXT = {"^$": pa.null(), WHOLE_NUMBER: pa.int64(), NUMBER: pa.float64()}
EXCEL_ROWS, EXCEL_CHARACTERS, EXCEL_DIGITS = 1_048_576, 32_767, 15
EXCEL_FIRST_MONTH = (1900, 3)  # that it counts right
NOT_IN_XML = re.compile(r"[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write_table(records: Records, path: Path, form: str, types: ColumnTypes) -> None:
    """Write the records to a file that appears only when it is whole."""
    flat = records if form == "parquet" else (dict(flat_cells(record)) for record in records)
    with _typed(flat, types) as (schema, batches), atomic_through_link(path) as scratch:
        if form == "parquet":
            with pq.ParquetWriter(scratch, schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
        else:
            with without_leftovers():
                _workbook(schema.names, batches, path).save(scratch)


@contextmanager
def without_leftovers() -> Iterator[None]:
    """Send openpyxl's temporary files to a private folder, as a kill would leave them behind."""
    with private_folder() as folder:
        previous, tempfile.tempdir = tempfile.tempdir, str(folder)
        try:
            yield
        finally:
            tempfile.tempdir = previous


def excel_cell(sheet: Any, value: Any, path: Path) -> Any:
    """Return a cell that keeps the value. What Excel would change becomes a text.

    A text stays a text, even if it begins with `=`.
    """
    from openpyxl.cell import Cell

    if isinstance(value, float) and not math.isfinite(value):
        return None
    is_exact = not isinstance(value, int) or abs(value) < 10**EXCEL_DIGITS
    if isinstance(value, Decimal):
        is_exact = len(value.normalize().as_tuple().digits) <= EXCEL_DIGITS
    is_exact &= not isinstance(value, date) or (value.year, value.month) >= EXCEL_FIRST_MONTH
    fits = isinstance(value, int | float | Decimal | date | time | timedelta | None)
    if fits and is_exact and not getattr(value, "tzinfo", None):
        return value
    text = NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", _as_string(value))
    if len(text.encode("utf-16-le", "surrogatepass")) > 2 * EXCEL_CHARACTERS:
        raise UserError(
            f"{path}: a cell that begins {text[:40]!r} has over {EXCEL_CHARACTERS:,} characters, "
            "which Excel would cut. Write a .csv file."
        )
    cell = Cell(sheet, 1, 1, text)
    cell.data_type = "s"
    return cell


def _workbook(header: list[str], batches: Iterable[pa.RecordBatch], path: Path) -> Any:
    import openpyxl

    sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet("predictions")
    sheet.freeze_panes = "A2"
    sheet.append([excel_cell(sheet, name, path) for name in header])
    try:
        for number, row in enumerate((row for part in batches for row in part.to_pylist()), 2):
            if number > EXCEL_ROWS:
                raise UserError(f"{path}: Excel holds {EXCEL_ROWS:,} rows. Write a .parquet file.")
            sheet.append([excel_cell(sheet, value, path) for value in row.values()])
    except UserError:
        sheet.close()
        raise
    return book


@contextmanager
def _typed(records: Records, types: ColumnTypes) -> Iterator[tuple[pa.Schema, Iterator[Any]]]:
    """Give the schema of all the records, and their batches in it.

    A later record may bring a further column or another type, so the rows wait on disk.
    """
    kinds: dict[str, pa.DataType] = {}
    with tempfile.TemporaryFile() as spool:
        sizes: list[int] = []
        for chunk in in_chunks(records, ROWS_AT_ONCE):
            columns = {}
            for name in dict.fromkeys(name for record in chunk for name in record):
                cells = [record.get(name) for record in chunk]
                column = columns[name] = _array(cells, types.given.get(name))
                may_be_numbers = types.from_text and name not in ALWAYS_TEXT
                kind = _of_text(column) if may_be_numbers else column.type
                kinds[name] = _common(kinds.get(name, pa.null()), kind)
            batch, packed = pa.record_batch(columns), pa.BufferOutputStream()
            with pa.ipc.new_file(packed, batch.schema) as file:
                file.write(batch)
            sizes.append(spool.write(packed.getvalue()))
        schema = pa.schema(kinds)
        spool.seek(0)
        batches = (pa.ipc.open_file(spool.read(size)).get_batch(0) for size in sizes)
        yield schema, (_conformed(batch, schema) for batch in batches)


def _array(cells: Sequence[Any], declared: pa.DataType | None) -> pa.Array:
    for kind in (declared, None) if declared else (None,):
        with suppress(pa.ArrowException, OverflowError):
            if "struct<>" not in str((array := pa.array(cells, kind)).type):  # Parquet has none
                return array
    return _as_strings(cells)


def _of_text(column: pa.Array) -> pa.DataType:
    if column.type == pa.string():
        for pattern, kind in TYPES_OF_TEXT.items():
            if pc.all(pc.match_substring_regex(column, pattern)).as_py():
                return kind
    return column.type


def _common(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    try:
        schemas = [pa.schema({"": first}), pa.schema({"": second})]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def _conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    def conformed(name: str, kind: pa.DataType) -> pa.Array:
        if name not in batch.schema.names or kind == pa.null():
            return pa.nulls(len(batch), kind)
        if (column := batch[name]).type == kind:
            return column
        if kind == pa.string():
            return _as_strings(column.to_pylist())
        if column.type == pa.string():
            column = pc.if_else(pc.equal(column, ""), None, column)
        if pa.types.is_nested(kind):
            return pa.array(column.to_pylist(), kind)
        return column.cast(kind, safe=False)

    return pa.record_batch(list(map(conformed, schema.names, schema.types)), schema=schema)


def _as_strings(cells: Iterable[Any]) -> pa.Array:
    return pa.array([cell if cell is None else _as_string(cell) for cell in cells], pa.string())


def _as_string(value: Any) -> str:
    return as_json(value) if isinstance(value, list | tuple | dict) else as_text(value)
