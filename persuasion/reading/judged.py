"""This module reads which labels the annotators of a file, or of one row, looked for."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import chain

from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Labels
from persuasion.reading.columns import Record, cell_at, named_column
from persuasion.reading.data_file import BadCell
from persuasion.reading.labels.blanks import is_blank
from persuasion.reading.labels.cells import CellReader
from persuasion.reading.names import fold

USUAL_NAME = "judged"


class JudgedReader:
    """A row's judged labels are its own, or else the file's. None stands for all labels."""

    def __init__(
        self,
        sample: Sequence[Record],
        labels: set[str],
        cells: CellReader,
        layout: FileLayout,
        flags: Sequence[str],
    ) -> None:
        """Find the column in a sample that has the `labels`. Blank `flags` were not judged."""
        self.cells, self.flags, self.of_file = cells, flags, None
        if layout.judged is not None:
            try:
                labels_by_name = (_labels_named(name, cells) for name in layout.judged)
                self.of_file = _sorted(chain(*labels_by_name))
            except BadCell as error:
                raise BadCell(f"`judged`: {error}") from None
        keys = {key: None for record in sample for key in record}
        self.column = named_column(keys, layout.judged_column or USUAL_NAME)
        if layout.judged_column and not self.column:
            raise BadCell(f"there is no column {layout.judged_column!r}. Check `judged_column`.")
        if self.column and not layout.judged_column and not self._lists_labels(sample, labels):
            self.column = None

    def __call__(self, record: Record) -> Labels | None:
        listed_labels = self._listed(record)
        filled_flags = [key for key in self.flags if not is_blank(record.get(key))]
        if len(filled_flags) == len(self.flags):
            return listed_labels
        labels = (label for key in filled_flags for label in self.cells.naming(key))
        return _sorted(label for label in labels if listed_labels is None or label in listed_labels)

    def _listed(self, record: Record) -> Labels | None:
        if not self.column or record.keys().isdisjoint(
            [self.column, self.column.partition(".")[0]]
        ):
            return self.of_file
        cell = cell_at(record, self.column)
        return self.of_file if cell in (None, "") else _sorted(list(self.cells(cell)))

    def _lists_labels(self, sample: Sequence[Record], labels: set[str]) -> bool:
        """Return whether the column names labels. It may as well hold a date, or yes and no."""
        cells = [cell for record in sample if (cell := record.get(str(self.column)))]
        naming = self.cells.naming
        if any(isinstance(cell, list) for cell in cells) or not cells:
            return True
        names = labels if naming.infers else naming.known
        folded_cells = {fold(str(cell)) for cell in cells}
        return any(
            name in cell or SequenceMatcher(None, name, cell).ratio() > 0.8  # or misspelt
            for name in map(fold, names)
            for cell in folded_cells
        )


def _labels_named(names: str, cells: CellReader) -> Iterable[str]:
    """Return the labels in `a,b`, which are two unless that is the name of one."""
    return cells.naming(names) if cells.naming.infers else cells(names)


def _sorted(labels: Iterable[str]) -> Labels:
    return tuple(sorted(set(labels)))
