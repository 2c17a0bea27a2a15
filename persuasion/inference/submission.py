"""This module lays predictions out with a column for each label, as shared tasks want them."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from persuasion.base.console import log
from persuasion.base.errors import UserError, did_you_mean, first_few
from persuasion.base.escaping import from_csv_text
from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Example
from persuasion.data.record_writers import csv_cell
from persuasion.data.taxonomy import Taxonomy
from persuasion.inference.labelling import Labelled
from persuasion.reading.data_file import open_data_file
from persuasion.reading.names import USUAL, fold
from persuasion.reading.parsers.delimited import Delimited, rows_of


@dataclass
class Submission:
    """A submission knows the columns of a table of predictions, and the order of its rows."""

    header: list[str]
    labels: dict[str, str]  # by their columns
    id: str | None
    text: str | None = None
    delimiter: str = ","
    ids: list[str] | None = None  # the sample's, as it writes them
    is_from_sample: bool = False

    @classmethod
    def of(cls, taxonomy: Taxonomy, with_ancestors: bool) -> "Submission":
        """Return the layout without a sample: an id, and then a column for each label."""
        labels = taxonomy.labels if with_ancestors else taxonomy.leaves
        id_column = "example id" if "id" in labels else "id"
        return cls([id_column, *labels], {label: label for label in labels}, id_column)

    @classmethod
    def of_sample(cls, path: Path, taxonomy: Taxonomy) -> "Submission":
        """Return the layout of a shared task's sample submission."""
        with open_data_file(path, None) as source:
            if source.binary_format:
                raise source.error("a sample submission must be CSV or TSV. Save it as one.")
            delimiter = Delimited(source, FileLayout(header=True)).delimiter
            grid = [row.cells for row in rows_of(source, True, delimiter=delimiter)]
        by_folded = {fold(label): label for label in taxonomy.labels}
        header, *rows = _without_margins(grid, by_folded) or [[]]
        labels = {name: by_folded[fold(name)] for name in header if fold(name) in by_folded}
        other_columns = [name for name in header if name not in labels]
        text = next((name for name in other_columns if fold(name) in USUAL["text"]), None)
        id_column = next((column for column in other_columns if fold(column) in USUAL["id"]), None)
        if id_column is None and header and header[0] in other_columns and header[0] != text:
            id_column = header[0]
        if unknown := [column for column in other_columns if column not in (id_column, text)]:
            hint = did_you_mean(unknown[0], taxonomy.labels)
            raise source.error(
                f"the model has no label {first_few(unknown)}.{hint} Keep only the ids, the texts "
                "and labels. For all labels in one column, leave the sample out."
            )
        if not labels or len(set(header)) < len(header):
            raise source.error("its header must name each label's column, and each only once.")
        if lacking := [leaf for leaf in taxonomy.leaves if leaf not in labels.values()]:
            source.note(f"it has no column for {first_few(lacking)}, which so is not written.")
        position = None if id_column is None else header.index(id_column)
        ids = None if position is None else ["".join(row[position : position + 1]) for row in rows]
        return cls(header, labels, id_column, text, delimiter, ids, is_from_sample=True)

    def records(
        self, labelled: Iterable[Labelled], probabilities: bool, with_texts: bool
    ) -> Iterator[dict[str, Any]]:
        """Yield the rows as `write_plain_csv` takes them.

        A sample's header and ids stay as its scorer wrote them. Any other text is escaped, so that
        no spreadsheet runs it as a formula.
        """
        sample_ids = {_as_read(cell): cell for cell in self.ids or ()}
        for example, prediction in labelled:
            cells: dict[str | None, Any] = {
                self.id: sample_ids.get(example.id, csv_cell(example.id)),
                self.text: csv_cell(example.text) if with_texts else "",
            }
            for column, label in self.labels.items():
                score = round(prediction.probabilities[label], 6)
                cells[column] = score if probabilities else int(label in prediction.labels)
            if self.is_from_sample:
                yield {column: cells[column] for column in self.header}
                continue
            row = {csv_cell(column): cells[column] for column in self.header}
            for key, remark in prediction.omissions.items():
                row[f"({key})" if key in cells else key] = csv_cell(remark)
            yield row

    def in_order(self, examples: Iterator[Example], sample: Path) -> Iterator[Example]:
        """Return the examples in the order of the sample's ids.

        A sample with far fewer rows may only show the layout, and then the order stays.
        """
        if not self.ids:
            return examples
        inputs, ids = list(examples), list(map(_as_read, self.ids))
        by_id = {example.id: example for example in inputs}
        if len(by_id) == len(inputs) and by_id.keys() == set(ids):
            return map(by_id.__getitem__, ids)
        if 2 * len(self.ids) > len(by_id):
            lacking = [name for name in ids if name not in by_id]
            further = list(by_id.keys() - set(ids))
            fault = f"has further ids {first_few(sorted(further))}" if further else "repeats ids"
            fault = f"lacks its ids {first_few(lacking)}" if lacking else fault
            raise UserError(f"{sample}: the input {fault}. Check --id-column, and both files.")
        log.warning(
            "%s has %d rows for %d texts, so the rows keep the input's order.",
            *(sample, len(self.ids), len(inputs)),
        )
        return iter(inputs)


def _as_read(cell: str) -> str:
    return from_csv_text(cell).strip()


def _without_margins(grid: list[list[str]], labels: Container[str]) -> list[list[str]]:
    """Drop what a spreadsheet adds: a title, blank rows, and blank columns at the right."""
    rows = [row for row in grid if any(map(str.strip, row))]
    headers = (
        number for number, row in enumerate(rows) if any(fold(cell) in labels for cell in row)
    )
    rows = rows[next(headers, 0) :]
    filled = (column + 1 for row in rows for column, cell in enumerate(row) if cell.strip())
    width = max(filled, default=0)
    return [row[:width] for row in rows]
