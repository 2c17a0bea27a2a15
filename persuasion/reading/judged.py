"""Which labels the annotators of a file, or of one row, looked for."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from persuasion.config.settings import FileLayout
from persuasion.data.examples import Labels
from persuasion.reading.columns import Record, cell_at, named_column
from persuasion.reading.data_file import BadCell
from persuasion.reading.labels.blanks import is_blank
from persuasion.reading.labels.cells import CellReader
from persuasion.reading.names import fold

USUAL_NAME = "judged"


class JudgedReader:
    """A row that says nothing has the file's, and None stands for all labels."""

    def __init__(
        self,
        sample: Sequence[Record],
        labels: set[str],
        cells: CellReader,
        layout: FileLayout,
        flags: Sequence[str],
    ) -> None:
        """The sample's rows have the `labels`. A blank in one of the `flags` was not judged."""
        self.cells, self.flags, self.of_file = cells, flags, None
        if layout.judged is not None:
            try:
                self.of_file = _sorted(
                    [one for name in layout.judged for one in _named(name, cells)]
                )
            except BadCell as error:
                raise BadCell(f"`judged`: {error}") from None
        keys = {key: None for record in sample for key in record}
        self.column = named_column(keys, layout.judged_column or USUAL_NAME)
        if layout.judged_column and not self.column:
            raise BadCell(f"there is no column {layout.judged_column!r}. Check `judged_column`.")
        if self.column and not layout.judged_column and not self._lists_labels(sample, labels):
            self.column = None

    def __call__(self, record: Record) -> Labels | None:
        listed = self._listed(record)
        filled = [key for key in self.flags if not is_blank(record.get(key))]
        if len(filled) == len(self.flags):
            return listed
        labels = (label for key in filled for label in self.cells.naming(key))
        return _sorted([label for label in labels if listed is None or label in listed])

    def _listed(self, record: Record) -> Labels | None:
        if not self.column or self.column.partition(".")[0] not in record:
            return self.of_file
        cell = cell_at(record, self.column)
        return self.of_file if cell in (None, "") else _sorted(list(self.cells(cell)))

    def _lists_labels(self, sample: Sequence[Record], labels: set[str]) -> bool:
        """A column of that name may as well hold a date, or yes and no."""
        cells = [cell for record in sample if (cell := record.get(str(self.column)))]
        naming = self.cells.naming
        if any(isinstance(cell, list) for cell in cells) or not cells:
            return True
        names = labels if naming.infers else naming.known
        written = {fold(str(cell)) for cell in cells}
        return any(
            name in cell or SequenceMatcher(None, name, cell).ratio() > 0.8  # or misspelt
            for name in map(fold, names)
            for cell in written
        )


def _named(names: str, cells: CellReader) -> Iterable[str]:
    """`a,b` is two labels, unless it is the name of one."""
    return cells.naming(names) if cells.naming.infers else cells(names)


def _sorted(labels: Sequence[str]) -> Labels:
    return tuple(sorted(set(labels)))
