"""This module writes records one at a time, as a JSON list, JSON Lines or CSV."""

import base64
import csv
import json
import math
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, time
from pathlib import Path
from typing import Any, TextIO

from persuasion.base.errors import UserError
from persuasion.base.escaping import csv_text
from persuasion.base.files import atomic_through_link
from persuasion.data.examples import Span

FORMATS = ("json", "jsonl", "csv")
TYPED_FORMATS = ("parquet", "xlsx")


@dataclass
class ColumnTypes:
    """These are the types that the records' source file gives to its columns."""

    given: dict[str, Any] = field(default_factory=dict)  # Arrow's
    from_text: bool = False  # it has no types, so a column that holds only numbers becomes those


def format_of(path: Path | None, requested: str | None, formats: Sequence[str] = FORMATS) -> str:
    """Return the requested format, or else the one that the file's name ends in."""
    form = requested or (path.suffix.lower().removeprefix(".") if path else "jsonl")
    if form not in formats:
        *others, last = (f".{name}" for name in formats)
        raise UserError(f"{path}: end the name in {', '.join(others)} or {last}, or give --format.")
    if form in TYPED_FORMATS and not path:
        raise UserError(f"The format {form} needs a file. Add -o OUT.{form}.")
    return form


def write_records(records: Iterable[dict[str, Any]], path: Path | None, form: str) -> None:
    """Write to standard output, or to a file that appears only when it is whole."""
    write: Any = {"json": _json, "jsonl": _json_lines, "csv": _csv}[form]
    # Excel needs the byte-order mark to see that a CSV is UTF-8.
    with _opened(path, "utf-8-sig" if form == "csv" else "utf-8") as stream:
        write(records, stream)


def write_plain_csv(records: Iterable[dict[str, Any]], path: Path | None, delimiter: str) -> None:
    """Write a CSV for a scorer, with every name and cell exactly as it is in the records.

    So the caller puts users' text through `csv_cell`. There is no byte-order mark, which a scorer
    would take for part of a column's name.
    """
    with _opened(path, "utf-8") as stream:
        _csv(records, stream, verbatim=True, delimiter=delimiter, lineterminator="\n")


def span_submission(name: str, spans: Iterable[Span], text: str | None = None) -> dict[str, Any]:
    """Return a text's spans as a record that subtask 2 of SemEval-2021 Task 6 takes."""
    labels = [
        {"start": start, "end": end, "technique": label}
        | ({} if text is None else {"text_fragment": text[start:end]})
        for start, end, label, _ in spans
    ]
    return {"id": name, "labels": labels}


@contextmanager
def _opened(path: Path | None, encoding: str) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
        return
    with (
        atomic_through_link(path) as scratch,
        scratch.open("w", encoding=encoding, newline="") as stream,
    ):
        yield stream


def _json(records: Iterable[dict[str, Any]], stream: TextIO) -> None:
    stream.write("[")
    for number, record in enumerate(records):
        # ASCII, since the organisers' scorer opens files in the machine's own encoding.
        stream.write(f"{',' if number else ''}\n{as_json(record, ascii_only=True)}")
    stream.write("\n]\n")


def _json_lines(records: Iterable[dict[str, Any]], stream: TextIO) -> None:
    for record in records:
        stream.write(as_json(record) + "\n")


def _csv(
    records: Iterable[dict[str, Any]], stream: TextIO, verbatim: bool = False, **dialect: Any
) -> None:
    as_cell = (lambda value: value) if verbatim else csv_cell
    header: dict[str, str] = {}
    # A later record may bring a further column, so the rows wait on disk for their header.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as rows:
        for record in records:
            cells = dict(flat_cells(record))
            header |= {key: as_cell(key) for key in cells if key not in header}
            print(as_json([as_cell(cells.get(key)) for key in header], True), file=rows)
        rows.seek(0)
        writer = csv.writer(stream, **dialect)
        writer.writerows([header.values()] if header else ())
        writer.writerows(row + [None] * (len(header) - len(row)) for row in map(json.loads, rows))


def flat_cells(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield a record's cells, with a column for each key of a nested dict."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from ((f"{key}: {name}", inner) for name, inner in value.items())
        else:
            yield key, value


def csv_cell(value: Any) -> Any:
    """Return a value as a CSV holds it, with a text escaped so that it is no formula."""
    if isinstance(value, str):
        return csv_text(value)
    # A JSON list, since labels may hold any separator.
    return as_json(value) if isinstance(value, list | tuple | dict) else value


def as_json(value: Any, ascii_only: bool = False) -> str:
    """Return valid JSON for any value. NaN and infinity become null."""
    try:
        return json.dumps(value, ensure_ascii=ascii_only, default=as_text, allow_nan=False)
    except ValueError:
        return json.dumps(_finite(value), ensure_ascii=ascii_only, default=as_text)


def as_text(value: Any) -> str:
    """Return a text for a value that JSON has no type for."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
