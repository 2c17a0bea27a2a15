"""Writing records one at a time, as a JSON list, JSON Lines or CSV."""

import csv
import json
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from persuasion.base.errors import UserError
from persuasion.base.files import atomic
from persuasion.base.markup import csv_text
from persuasion.data.examples import Span

FORMATS = ("json", "jsonl", "csv")


class Verbatim(str):
    """A cell that a scorer must get back exactly as it gave it."""


def format_of(path: Path | None, chosen: str | None) -> str:
    found = chosen or (path.suffix.lower().removeprefix(".") if path else "jsonl")
    if found not in FORMATS:
        raise UserError(f"{path}: end the name in .json, .jsonl or .csv, or give --format.")
    return found


def write_records(records: Iterable[dict[str, Any]], path: Path | None, form: str) -> None:
    """To standard output, or to a file that appears only when it is whole."""
    write: Any = {"json": _json, "jsonl": _json_lines, "csv": _csv}[form]
    # Excel needs the byte-order mark to see that a CSV is UTF-8.
    with _opened(path, "utf-8-sig" if form == "csv" else "utf-8") as stream:
        write(records, stream)


def write_plain_csv(records: Iterable[dict[str, Any]], path: Path | None, delimiter: str) -> None:
    """For a scorer, which would take a byte-order mark for part of a column's name."""
    with _opened(path, "utf-8") as stream:
        _csv(records, stream, delimiter=delimiter, lineterminator="\n")


def span_submission(name: str, spans: Iterable[Span], text: str | None = None) -> dict[str, Any]:
    """A record as subtask 2 of SemEval-2021 Task 6 takes it."""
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
    with atomic(path) as scratch, scratch.open("w", encoding=encoding, newline="") as stream:
        yield stream


def _json(records: Iterable[dict[str, Any]], stream: TextIO) -> None:
    stream.write("[")
    for number, record in enumerate(records):
        # ASCII, since the organisers' scorer opens files in the machine's own encoding.
        stream.write(f"{',' if number else ''}\n{json.dumps(record)}")
    stream.write("\n]\n")


def _json_lines(records: Iterable[dict[str, Any]], stream: TextIO) -> None:
    for record in records:
        stream.write(json.dumps(record, ensure_ascii=False) + "\n")


def _csv(records: Iterable[dict[str, Any]], stream: TextIO, **dialect: Any) -> None:
    """A later record may bring a further column, so the rows wait on disk for their header."""
    header: dict[str, str] = {}
    with tempfile.TemporaryFile("w+", encoding="utf-8") as rows:
        for record in records:
            cells = dict(_cells(record))
            header |= {key: _cell(key) for key in cells if key not in header}
            print(json.dumps([_cell(cells.get(key)) for key in header], default=str), file=rows)
        rows.seek(0)
        writer = csv.writer(stream, **dialect)
        writer.writerows([header.values()] if header else ())
        writer.writerows(row + [None] * (len(header) - len(row)) for row in map(json.loads, rows))


def _cells(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from ((f"{key}: {name}", inner) for name, inner in value.items())
        else:
            yield key, value


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return value if isinstance(value, Verbatim) else csv_text(value)
    # A JSON list, since labels may hold any separator.
    return json.dumps(value, ensure_ascii=False) if isinstance(value, Sequence) else value
