"""Predictions with one column for each label, as a shared task's sample submission has them."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from persuasion.base.console import log
from persuasion.base.errors import UserError, did_you_mean, some
from persuasion.base.escaping import from_csv_text
from persuasion.config.settings import FileLayout
from persuasion.data.examples import Example
from persuasion.data.record_writers import Verbatim
from persuasion.data.taxonomy import Taxonomy
from persuasion.inference.labelling import Labelled
from persuasion.reading.data_file import open_source
from persuasion.reading.names import USUAL, fold
from persuasion.reading.parsers.delimited import Delimited, rows_of


@dataclass
class Submission:
    header: list[str]
    labels: dict[str, str]  # by their columns
    id: str | None
    text: str | None = None
    delimiter: str = ","
    ids: list[str] | None = None  # the sample's, as it writes them
    fixed: bool = False  # whether a sample gave the columns

    @classmethod
    def of(cls, taxonomy: Taxonomy, with_ancestors: bool) -> "Submission":
        labels = taxonomy.labels if with_ancestors else taxonomy.leaves
        name = "example id" if "id" in labels else "id"
        return cls([name, *labels], {label: label for label in labels}, name)

    @classmethod
    def of_sample(cls, path: Path, taxonomy: Taxonomy) -> "Submission":
        with open_source(path, None) as source:
            if source.binary_format:
                raise source.error("a sample submission must be CSV or TSV. Save it as one.")
            delimiter = Delimited(source, FileLayout(header=True)).delimiter
            grid = [row.cells for row in rows_of(source, True, delimiter=delimiter)]
        known = {fold(label): label for label in taxonomy.labels}
        header, *rows = _without_margins(grid, known) or [[]]
        labels = {name: known[fold(name)] for name in header if fold(name) in known}
        others = [name for name in header if name not in labels]
        text = next((name for name in others if fold(name) in USUAL["text"]), None)
        name = next((one for one in others if fold(one) in USUAL["id"]), None)
        if name is None and header and header[0] in others and header[0] != text:
            name = header[0]
        if unknown := [one for one in others if one not in (name, text)]:
            hint = did_you_mean(unknown[0], taxonomy.labels)
            raise source.error(
                f"the model has no label {some(unknown)}.{hint} Keep only the ids, the texts "
                "and labels. For all labels in one column, leave the sample out."
            )
        if not labels or len(set(header)) < len(header):
            raise source.error("its header must name each label's column, and each only once.")
        if lacking := [leaf for leaf in taxonomy.leaves if leaf not in labels.values()]:
            source.note(f"it has no column for {some(lacking)}, which so is not written.")
        at = None if name is None else header.index(name)
        ids = None if at is None else ["".join(row[at : at + 1]) for row in rows]
        return cls(list(map(Verbatim, header)), labels, name, text, delimiter, ids, fixed=True)

    def records(
        self, labelled: Iterable[Labelled], probabilities: bool, with_texts: bool
    ) -> Iterator[dict[str, Any]]:
        written = {_as_read(one): Verbatim(one) for one in self.ids or ()}
        for example, found in labelled:
            cells: dict[str | None, Any] = {self.id: written.get(example.id, example.id)}
            cells[self.text] = example.text if with_texts else ""
            for column, label in self.labels.items():
                score = round(found.probabilities[label], 6)
                cells[column] = score if probabilities else int(label in found.labels)
            remarks = {} if self.fixed else found.omissions
            more = {f"({key})" if key in cells else key: one for key, one in remarks.items()}
            yield {column: cells[column] for column in self.header} | more

    def in_order(self, examples: Iterator[Example], sample: Path) -> Iterator[Example]:
        """That of the sample's ids. A sample with far fewer rows may only show the layout."""
        if not self.ids:
            return examples
        found, ids = list(examples), list(map(_as_read, self.ids))
        by_id = {one.id: one for one in found}
        if len(by_id) == len(found) and by_id.keys() == set(ids):
            return map(by_id.__getitem__, ids)
        if 2 * len(self.ids) > len(by_id):
            lacking = [one for one in ids if one not in by_id]
            more = list(by_id.keys() - set(ids))
            fault = f"has further ids {some(sorted(more))}" if more else "repeats ids"
            fault = f"lacks its ids {some(lacking)}" if lacking else fault
            raise UserError(f"{sample}: the input {fault}. Check --id-column, and both files.")
        log.warning(
            "%s has %d rows for %d texts, so the rows keep the input's order.",
            *(sample, len(self.ids), len(found)),
        )
        return iter(found)


def _as_read(cell: str) -> str:
    return from_csv_text(cell).strip()


def _without_margins(grid: list[list[str]], labels: Container[str]) -> list[list[str]]:
    """Without what a spreadsheet adds: a title, blank rows, and blank columns at the right."""
    rows = [row for row in grid if any(map(str.strip, row))]
    headers = (at for at, row in enumerate(rows) if any(fold(cell) in labels for cell in row))
    rows = rows[next(headers, 0) :]
    filled = (at + 1 for row in rows for at, cell in enumerate(row) if cell.strip())
    width = max(filled, default=0)
    return [row[:width] for row in rows]
