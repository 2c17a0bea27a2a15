"""A report as plain blocks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

NUMBER = re.compile(r"([-+]?[\d.]+(e[-+]?\d+)?( to [-+]?[\d.]+)?|-|missing)?")
BEST = "the best on validation"
NOT_COMPARABLE = "Not comparable with the paper"
BOOKKEEPING = ("#", "run", "remark")  # columns that a paper has no use for


@dataclass
class Table:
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

    @cached_property
    def numeric(self) -> list[bool]:
        columns = zip(self.header, *self.rows, strict=True)
        return [name != "run" and all(map(NUMBER.fullmatch, cells)) for name, *cells in columns]

    @property
    def for_a_paper(self) -> "Table":
        columns = [n for n, name in enumerate(self.header) if name not in BOOKKEEPING]
        return self.excerpt or self.cut(range(len(self.rows)), columns)

    def cut(self, rows: Sequence[int], columns: Sequence[int]) -> "Table":
        return replace(
            self,
            header=[self.header[column] for column in columns],
            rows=[[self.rows[row][column] for column in columns] for row in rows],
            best=rows.index(self.best) if self.best in rows else None,
        )


@dataclass
class Figure:
    name: str  # of its files
    title: str
    images: dict[str, bytes] = field(default_factory=lambda: {"png": b"", "pdf": b""})


@dataclass
class Command:
    title: str
    line: str  # to be copied into a shell


@dataclass
class Panels:
    """Small figures, side by side where there is room."""

    title: str
    figures: list[Figure]
    notes: list[str] = field(default_factory=list)


@dataclass
class Prose:
    title: str
    paragraphs: list[str]


class Quote(NamedTuple):
    about: str
    pieces: list[tuple[str, bool]]  # its text, and whether each piece is marked


@dataclass
class Quotes:
    title: str
    quotes: dict[str, list[Quote]]  # under their headings
    notes: list[str] = field(default_factory=list)


Block = Table | Figure | Command | Panels | Prose | Quotes


@dataclass
class Document:
    title: str
    warnings: list[str]  # shown at the top, in every format
    blocks: list[Block]

    @property
    def tables(self) -> list[Table]:
        return [block for block in self.blocks if isinstance(block, Table)]

    @property
    def figures(self) -> list[Figure]:
        each = (one.figures if isinstance(one, Panels) else [one] for one in self.blocks)
        return [one for own in each for one in own if isinstance(one, Figure)]

    @property
    def main_tables(self) -> list[Table]:
        return [table for table in self.tables if table.ranking is not None]

    @property
    def gaps(self) -> list[str]:
        return [line for table in self.tables for line in table.gaps]
