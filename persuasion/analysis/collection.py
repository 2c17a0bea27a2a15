"""This module reads a user's file once, and keeps its groups in memory and its texts on disk."""

import json
import tempfile
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from persuasion.analysis.dates import NoDate
from persuasion.analysis.grouping import Column, Grouping, NoColumn
from persuasion.analysis.provenance import FileFingerprint
from persuasion.base.console import pluralize, progress
from persuasion.base.errors import UserError, first_few
from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Example
from persuasion.data.images.picture import Picture
from persuasion.data.languages import NO_WORDS
from persuasion.reading.data_file import BadCell
from persuasion.reading.documents import DOCUMENT
from persuasion.reading.documents.facts import DATE
from persuasion.reading.rows import Cells, Rows

FEW_VALUES, MOST_WATCHED = 500, 40  # columns with few values show whether a sample is in proportion
Watcher = Callable[[int, Example, Cells], None]
IN_A_TABLE = "Write it as 2024-03-31, or empty the cell."
OF_DOCUMENTS = (
    "A document takes its date from a name such as 2024-03-31.txt, and any other column from the "
    "table of --facts."
)


@dataclass
class Collection:
    """A collection holds a file's texts and their groups. Rows without a text are left out."""

    name: str
    unit: str  # "text", or for documents "passage"
    size: int
    groupings: list[Grouping]  # as they were asked for
    columns: list[Grouping]  # by each single column that was asked for or has few values
    left_out: dict[str, list[str]] = field(default_factory=dict)  # the rows' ids, by the reason
    spool: IO[str] | None = None
    origin: FileFingerprint = field(default_factory=FileFingerprint)
    column_names: Sequence[str] = ()

    def __iter__(self) -> Iterator[Example]:
        assert self.spool
        self.spool.seek(0)
        for name, text, image in map(json.loads, self.spool):
            yield Example(name, text, image=Picture.at(Path(image)) if image else None)

    @property
    def notes(self) -> list[str]:
        return [
            f"Left out {pluralize(len(ids), 'row')}, {first_few(ids, 3)}: {why}."
            for why, ids in self.left_out.items()
        ]


def has_content(example: Example) -> bool:
    """Return whether a row has a text or a picture, and so belongs to the collection."""
    return bool(example.text.strip() or example.image)


@contextmanager
def read_collection(
    path: Path | str,
    layout: FileLayout,
    by: Sequence[str],
    dates: str | None,
    watchers: Sequence[Watcher] = (),
) -> Iterator[Collection]:
    """Read a file into a collection, whose texts stay readable until the block ends.

    Each of `by` is a column, or several with commas between. Each watcher sees each text.
    """
    rows, size, left_out = Rows(path, layout), 0, dict[str, list[str]]()
    requested: dict[str, Column] = {}
    watched: dict[str, Column] = {}
    column_names: dict[str, None] = {}
    lengths, origin = array("I"), FileFingerprint()
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        with progress("reading", None, "row") as bar:
            for example, cells in rows:
                bar.update()
                if not has_content(example):
                    left_out.setdefault(example.skipped or NO_WORDS, []).append(example.id)
                    continue
                if not size:
                    crossings = [_column_specs(spec, cells) for spec in by]
                    requested = {spec: _column(spec, rows) for spec in chain(*crossings)}
                    other_names = [name for name in cells if name not in requested][:MOST_WATCHED]
                    watched = {name: Column(name, FEW_VALUES) for name in other_names}
                column_names |= dict.fromkeys(cells) if len(column_names) < 1000 else {}
                try:
                    for column in requested.values():
                        column.add(cells)
                except BadCell as error:
                    raise rows.source.error(_with_fix(error, rows), f"id {example.id}") from None
                _add_to_watched(watched, cells)
                lengths.append(len(example.text))
                origin.add(example)
                for watch in watchers:
                    watch(size, example, cells)
                image = example.image and str(example.image.source)
                spool.write(json.dumps([example.id, example.text, image]) + "\n")
                size += 1
        if not size:
            raise UserError(f"{path} has no texts. Give at least one.")
        try:
            for column in requested.values():
                column.check(column_names)
            single = {spec: column.grouping(dates) for spec, column in requested.items()}
        except BadCell as error:
            raise rows.source.error(_with_fix(error, rows)) from None
        groupings = [Grouping.crossed([single[spec] for spec in specs]) for specs in crossings]
        unasked = (column.grouping(None) for column in watched.values() if not column.dates)
        columns = [*single.values(), *unasked, _by_length(lengths)]
        unit = "passage" if rows.of_documents else "text"
        kept = left_out, spool, origin, list(column_names)
        yield Collection(str(rows.source), unit, size, groupings, columns, *kept)


def _column(spec: str, rows: Rows) -> Column:
    """Return the column for a part of `by`. The year of a document is that of its date."""
    column = Column(spec.strip())
    if rows.of_documents and column.dates and column.name == DOCUMENT:
        return Column(f"{DATE}:{column.dates.unit}")
    return column


def _with_fix(error: BadCell, rows: Rows) -> str:
    if rows.of_documents and isinstance(error, NoDate | NoColumn):
        return f"{error} {OF_DOCUMENTS}"
    return f"{error} {IN_A_TABLE}" if isinstance(error, NoDate) else str(error)


def _column_specs(spec: str, cells: Cells) -> list[str]:
    """Split an entry of `by` at its commas, unless they are part of a column's name."""
    return [spec] if spec in cells or spec.rpartition(":")[0] in cells else spec.split(",")


def _by_length(lengths: Sequence[int]) -> Grouping:
    """Group the texts into fifths by length. A labeller may have begun with the short ones."""
    fifths = np.searchsorted(np.quantile(lengths, [0.2, 0.4, 0.6, 0.8]), lengths)
    kinds, codes = np.unique(fifths, return_inverse=True)
    return Grouping(("length in characters",), [(str(fifth),) for fifth in kinds], codes)


def _add_to_watched(columns: dict[str, Column], cells: Cells) -> None:
    """Add a row to each column, and drop those that turn out to have too many values."""
    for name, column in list(columns.items()):
        try:
            column.add(cells)
        except BadCell:
            del columns[name]
