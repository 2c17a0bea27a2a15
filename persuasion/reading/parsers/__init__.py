"""These modules turn a file of any format into records: dicts of cells, each with its place."""

import re
from collections.abc import Iterator
from itertools import islice

from persuasion.config.file_layout import FileLayout
from persuasion.reading.data_file import DataFile, Row
from persuasion.reading.documents import passages
from persuasion.reading.parsers import conll, text_lines
from persuasion.reading.parsers.delimited import Delimited
from persuasion.reading.structures import unread_structure

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
JSON_START = re.compile(r'(\[\s*)?\{\s*["}]|\[\s*\]\s*$|\[\s*(\[\s*)?"(?!.*\][,;\t][^\[\n])')
X_ARCHIVE = "window.YTD."  # its JSON is wrapped in a line of JavaScript


def read_records(source: DataFile, layout: FileLayout, lines_will_do: bool) -> Iterator[Row]:
    """Recognise the file's format, and return its records.

    With `lines_will_do`, a file that is not plainly something else has one text a line.
    """
    # The libraries are imported late, since `evaluate` and `preview` must start at once.
    if source.binary_format == "parquet":
        from persuasion.reading.parsers.parquet import read_parquet

        return read_parquet(source)
    if source.binary_format == "xlsx":
        from persuasion.reading.parsers.xlsx import read_xlsx

        return read_xlsx(source, layout)
    if layout.read_as == "json" or (layout.read_as is None and looks_like_json(source)):
        from persuasion.reading.parsers.exports import read_export
        from persuasion.reading.parsers.json_records import read_json

        return (lines_will_do and read_export(source, layout)) or read_json(source, layout)
    if layout.read_as == "lines":
        return text_lines.read_lines(source)
    if layout.read_as == "whole":
        return text_lines.read_whole(source)
    if layout.read_as == "fasttext":
        return text_lines.read_fasttext(source, as_told=True)
    if layout.read_as == "conll" or (layout.read_as is None and conll.looks_like_conll(source)):
        return conll.read_conll(source, layout)

    table = Delimited(source, layout)
    if layout.read_as == "table" or table.is_asked_for or table.is_plain_to_see:
        return table.records()
    if text_lines.looks_like_fasttext(source):
        return text_lines.read_fasttext(source)
    start = list(islice(source.lines(), 1000))
    if structure := unread_structure(start):
        raise source.error(
            f"this {structure}. To label each line as it is, set `read_as` to lines."
        )
    if not lines_will_do or source.suffix in (".csv", ".tsv"):
        return table.records()
    if table.has_even_columns:
        raise source.error(
            f"this looks like a table, beginning {table.first_row}. Set `text_column` to a name, "
            "or a position from 0. For one text a line, set `read_as` to lines."
        )
    if passages.are_wrapped(start[:200], least=5) and "\n" in start[:200]:
        raise source.error(
            "its lines stop in mid-sentence, as in a document. To read it by paragraphs, set "
            "`read_as` to document. For one text a line, set `read_as` to lines."
        )
    if table.sample:
        source.note("each line is one text.")
    return text_lines.read_lines(source)


def looks_like_json(source: DataFile) -> bool:
    with source.open() as stream:
        start = stream.read(4096).lstrip()
    is_named_json = source.suffix in JSON_SUFFIXES and start.startswith(tuple('[{/`"'))
    return is_named_json or bool(JSON_START.match(start)) or start.startswith(X_ARCHIVE)
