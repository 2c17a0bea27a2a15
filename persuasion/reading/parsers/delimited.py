"""This module reads CSV, TSV and their kin."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from persuasion.base.errors import UserError
from persuasion.base.escaping import from_csv_text
from persuasion.config.file_layout import FileLayout
from persuasion.reading.data_file import TEXT_CHARACTERS, DataFile, Row
from persuasion.reading.names import chosen_columns, header_score, spelt_out
from persuasion.reading.parsers import grids

DELIMITERS = {"\t": "TSV", ",": "CSV", ";": "CSV with ;", "|": "CSV with |"}
ALL_QUOTED = r'("[^"]*"[,;\t])*"[^"]*"\s*'
BARE_NA = re.compile(r"(?<![^,;\t])NA(?=[,;\t\r\n]|$)")


class Delimited:
    """A text file is cut at its most plausible delimiter, though it may be no table at all."""

    def __init__(self, source: DataFile, layout: FileLayout) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), TEXT_CHARACTERS + 1))
        self.source, self.layout = source, layout
        samples = {sign: _sample(source, sign) for sign in _candidates(source, layout)}
        self.delimiter = max(samples, key=lambda sign: _plausibility(samples[sign], layout))
        self.sample = samples[self.delimiter]
        self.header = grids.find_header(self.sample, layout)

    @property
    def is_asked_for(self) -> bool:
        """A table is asked for if the user's options imply one."""
        layout = self.layout
        return bool(layout.header or layout.delimiter or any(chosen_columns(layout).values()))

    @property
    def is_plain_to_see(self) -> bool:
        """A table is plain to see by its header, though a sentence may hold commas and "text"."""
        if self.header is None:
            return False
        names, *rows = (row.cells for row in self.sample[self.header :])
        is_regular = all(len(row) == len(names) for row in rows) and not grids.is_prose(names)
        names_several = header_score(names, self.layout) > 1
        if self.header:
            return names_several and is_regular and bool(rows)
        return is_regular or (names_several and not any(map(_is_phrase, names)))

    @property
    def has_even_columns(self) -> bool:
        """The rows are even, as in a table with no header or with unusual names."""
        tabs = {
            line.strip().count("\t") for line in islice(self.source.lines(), 50) if line.strip()
        }
        if len(self.sample) > 1 and len(tabs) == 1 and tabs != {0}:
            return True
        widths = {len(row.cells) for row in self.sample}
        if len(self.sample) < 3 or len(widths) > 1 or widths == {1}:
            return False
        return not any(grids.is_prose(row.cells) for row in self.sample[:3])

    @property
    def first_row(self) -> str:
        return grids.shown_row(self.sample)

    def records(self) -> Iterator[Row]:
        source, delimiter = self.source, self.delimiter
        dialect: dict[str, Any] = {"delimiter": delimiter, "strict": True}
        if self.header is not None and (later := self.sample[self.header].cells[1:]):
            dialect["skipinitialspace"] = all(cell.startswith(" ") for cell in later)
        if delimiter == "\t" and _quotes_are_text(source):
            dialect["quoting"] = csv.QUOTE_NONE
        if all(len(row.cells) == 1 for row in self.sample):
            source.formats.append("one column")
            if self.header == 0 and source.suffix not in (".csv", ".tsv"):
                source.note("line 1 is the header. If it is a text, set `read_as` to lines.")
        else:
            source.formats.append(DELIMITERS.get(delimiter, f"CSV with {delimiter!r}"))
        quotes_texts = bool(re.fullmatch(ALL_QUOTED, next(source.lines(), "")))
        rows = rows_of(source, bare_na_is_empty=quotes_texts, **dialect)
        return grids.records(source, rows, self.layout, ragged=False)


def rows_of(
    source: DataFile, verbatim: bool = False, bare_na_is_empty: bool = False, **dialect: Any
) -> Iterator[Row]:
    """Yield the rows as lists. Unless `verbatim`, the apostrophe before a formula is removed."""
    lines = source.lines(newline="")
    lines = _without_bare_na(lines) if bare_na_is_empty else lines
    first_line = next(lines, "")
    skipped = 1 if _excel_hint(first_line) else 0
    reader = csv.reader(lines if skipped else chain([first_line], lines), **dialect)
    line = skipped + 1
    try:
        for cells in reader:
            if not verbatim and "\0'" in "\0" + "\0".join(cells):  # a cell begins with '
                cells = [from_csv_text(cell) if cell[:1] == "'" else cell for cell in cells]
            place, end = f"line {line}", skipped + reader.line_num
            if end > line:
                cells = [source.evened(place, cell) for cell in cells]
            yield Row(place, cells)
            line = end + 1
    except csv.Error as error:
        problem = 'a quote is not closed, or text follows it. Inside quotes, write " as "".'
        if "field limit" in str(error):
            size = f"{TEXT_CHARACTERS:,} characters"
            problem = f"a cell of over {size}. Shorten it, or close its quote."
        raise source.error(problem, f"line {line}") from None


def _without_bare_na(lines: Iterator[str]) -> Iterator[str]:
    """Empty the cells that hold R's missing value. R would have quoted the text NA."""
    opened = 0  # 1 if the line begins within quotes
    for line in lines:
        pieces = line.split('"')
        if "NA" in line:
            pieces[opened::2] = [BARE_NA.sub("", piece) for piece in pieces[opened::2]]
        opened = (opened + len(pieces) - 1) % 2
        yield '"'.join(pieces)


def _is_phrase(cell: str) -> bool:
    return cell.startswith(" ") and " " in cell.strip()


def _candidates(source: DataFile, layout: FileLayout) -> str:
    if layout.delimiter is None:
        return _excel_hint(next(source.lines(), "")) or "".join(DELIMITERS)
    if len(delimiter := spelt_out(layout.delimiter)) != 1 or delimiter in '"\r\n':
        raise source.error(f"the delimiter {delimiter!r} must be one character, or `tab`.")
    return delimiter


def _excel_hint(line: str) -> str | None:
    match = re.fullmatch(r'"?sep=([^"\n])"?\s*', line, re.IGNORECASE)
    return match[1] if match else None


def _sample(source: DataFile, delimiter: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(UserError):  # the real reading will report it
        filled = filter(grids.is_filled, rows_of(source, delimiter=delimiter))
        rows.extend(islice(filled, grids.ROWS_SEARCHED))
    return rows


def _plausibility(rows: list[Row], layout: FileLayout) -> tuple[int, float, bool]:
    """Rank by the columns named, then by even rows. One column is read as Excel writes it."""
    header = grids.find_header(rows, layout)
    widths = [len(row.cells) for row in rows[header or 0 :]]
    even_share = widths.count(widths[0]) / len(widths) if widths else 0
    named_columns = 0 if header is None else header_score(rows[header].cells, layout)
    has_several = bool(widths) and widths[0] > 1
    return named_columns, even_share if has_several or named_columns else 0, has_several


def _quotes_are_text(source: DataFile) -> bool:
    """Return whether a TSV has no quoting: its lines are even, and quotes would join them."""
    tabs, quoted = [], False
    for line in source.lines():
        if not line.isspace():
            tabs.append(line.count("\t"))
            quoted = quoted or line[0] == '"' or '\t"' in line
    if not quoted or len(set(tabs)) != 1 or tabs[0] == 0:
        return False
    try:
        rows = rows_of(source, delimiter="\t", strict=True)
        widths = [len(row.cells) - 1 for row in rows if grids.is_filled(row)]
    except UserError:
        return True
    return widths != tabs
