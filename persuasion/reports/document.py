"""This module defines the plain blocks of which a report is made, in whatever format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

REFERENCE = "reference"  # the row that the others are compared with
NUMBER = re.compile(rf"([-+<]?[\d.]+(e[-+]?\d+)?( to [-+]?[\d.]+)?[*†]?|-|missing|{REFERENCE})?")
BEST = "the best on validation"
NOT_COMPARABLE = "Not comparable with the paper"
BOOKKEEPING = ("#", "run", "remark")  # columns that a paper has no use for


@dataclass
class Table:
    """A table holds its cells as text, and for its CSV file the unrounded figures."""

    name: str  # of its files
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    records: list[dict[str, Any]] | None = None  # unrounded figures for the CSV, if not `rows`
    gaps: list[str] = field(default_factory=list)  # how many rows are missing, and why
    best: int | None = None  # the row that is best on validation
    scores: Sequence[str] = ()  # the columns in which it is bold
    ranking: list[int] | None = None  # of a main table: its rows, the best first
    spare: dict[str, list[str]] = field(default_factory=dict)  # further columns, to be asked for
    settings: Sequence[str] = ()  # the columns that say what a row is
    best_means: str = BEST  # for the caption
    excerpt: "Table | None" = None  # the rows and columns that the user chose
    legend: Sequence[str] = ()  # what a reader must know, so it is in the caption and is printed
    advice: Sequence[str] = ()  # for the author, so it is printed but not in the caption

    @cached_property
    def numeric(self) -> list[bool]:
        """A column is numeric if all its cells are numbers, and is then aligned to the right."""
        columns = zip(self.header, *self.rows, strict=True)
        return [name != "run" and all(map(NUMBER.fullmatch, cells)) for name, *cells in columns]

    @property
    def for_a_paper(self) -> "Table":
        """A paper gets the user's excerpt, or else the table without its bookkeeping columns."""
        columns = [n for n, name in enumerate(self.header) if name not in BOOKKEEPING]
        return self.excerpt or self.cut(range(len(self.rows)), columns)

    def cut(self, rows: Sequence[int], columns: Sequence[int]) -> "Table":
        """Return a copy with only these rows and columns, in this order."""
        return replace(
            self,
            header=[self.header[column] for column in columns],
            rows=[[self.rows[row][column] for column in columns] for row in rows],
            best=rows.index(self.best) if self.best in rows else None,
        )


def interval_text(low: float | None, high: float | None, sign: str = "") -> str:
    """Write an interval for a table's cell. With a `sign` of "+", each end shows its sign."""
    return "" if low is None else f"{low:{sign}.3f} to {high:{sign}.3f}"


def interval_table(
    name: str, title: str, header: list[str], records: list[dict[str, Any]], sign: str = ""
) -> Table:
    """Tabulate records whose last two values are the ends of a 95% interval."""
    rows = [
        [f"{cell:{sign}.3f}" if isinstance(cell, float) else str(cell) for cell in cells]
        + [interval_text(low, high, sign)]
        for *cells, low, high in map(dict.values, records)
    ]
    return Table(name, title, [*header, "95% interval"], rows, records=records)


@dataclass
class Figure:
    """A figure holds one plot, as the bytes of each format."""

    name: str  # of its files
    title: str
    images: dict[str, bytes] = field(default_factory=lambda: {"png": b"", "pdf": b""})
    legend: list[str] = field(default_factory=list)  # what a reader must know, for the caption


@dataclass
class Command:
    """A command is a line for the reader to run."""

    title: str
    line: str  # to be copied into a shell


@dataclass
class Panels:
    """Panels are small figures, side by side where there is room."""

    title: str
    figures: list[Figure]
    notes: list[str] = field(default_factory=list)


@dataclass
class Prose:
    """Prose is some paragraphs under a title."""

    title: str
    paragraphs: list[str]


class Quote(NamedTuple):
    """A quote is one of the user's texts, with some of its words marked."""

    about: str
    pieces: list[tuple[str, bool]]  # its text, and whether each piece is marked


@dataclass
class Quotes:
    """Quotes are example texts under headings."""

    title: str
    quotes: dict[str, list[Quote]]  # under their headings
    notes: list[str] = field(default_factory=list)


Block = Table | Figure | Command | Panels | Prose | Quotes


@dataclass
class Document:
    """A document is a whole report, before it is rendered."""

    title: str
    warnings: list[str]  # shown at the top, in every format
    blocks: list[Block]
    summary: Sequence[str] = ()  # the findings in a few sentences, which come first

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]

    @property
    def figures(self) -> list[Figure]:
        panels = (block.figures if isinstance(block, Panels) else [block] for block in self.blocks)
        return [block for panel in panels for block in panel if isinstance(block, Figure)]

    @property
    def main_tables(self) -> list[Table]:
        return [table for table in self.tables if table.ranking is not None]

    @property
    def gaps(self) -> list[str]:
        return [line for table in self.tables for line in table.gaps]
