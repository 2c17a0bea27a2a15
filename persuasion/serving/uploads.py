"""An uploaded file is read into examples, and goes back as a table with their labels."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from persuasion.base.errors import UserError, first_few
from persuasion.base.files import private_folder
from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Example
from persuasion.data.record_writers import as_json, write_records
from persuasion.inference.labelling import Labelled
from persuasion.reading.data_file import is_image
from persuasion.reading.documents import DOCUMENT
from persuasion.reading.rows import Rows, with_free_names
from persuasion.serving.schema import Upload

NAME_IT = "Name the column with the texts (`text_column`)."
MOST_COLUMNS = 200


class UploadedFile(NamedTuple):
    """An uploaded file has examples, the other cells of their rows, and the reader's notes."""

    examples: list[Example]
    other_cells: list[dict[str, Any]]  # of each example's row
    notes: list[str]
    is_a_document: bool


@contextmanager
def temporary_copy(content: bytes, name: str) -> Iterator[Path]:
    """Yield a temporary file with the content. Only the name's ending is kept, for the format."""
    ending = re.search(r"(\.[A-Za-z]{1,8})?(\.gz|\.zst)?\Z", name)
    with private_folder() as folder:
        (path := Path(folder, f"upload{ending[0] if ending else ''}")).write_bytes(content)
        yield path


def layout_of(query: Upload) -> FileLayout:
    return FileLayout(
        **query.model_dump(exclude={"name", "any_language", "threshold", "spans", "reply"})
    )


def read_upload(content: bytes, query: Upload, max_rows: int) -> UploadedFile:
    """Read an upload, up to one row beyond `max_rows` so that the caller sees it is too long."""
    with temporary_copy(content, name := query.name) as path:
        if is_image(path):
            raise UserError(f"{name} is an image. Send it to /predict, in `images`.")
        reading = Rows(path, layout_of(query), quiet=True)  # its notes quote the file
        try:
            rows = list(islice(reading, max_rows + 1))
        except UserError as error:
            message = str(error).replace(str(path), name)
            raise UserError(re.sub(r"Set `text_column`.*", NAME_IT, message)) from None
    if not rows:
        raise UserError(f"{name} has no texts.")
    if reading.of_documents:
        rows = [
            (replace(example, id=example.id.replace(path.name, name)), cells | {DOCUMENT: name})
            for example, cells in rows
        ]
    columns, notes = list({key: None for _, cells in rows for key in cells}), reading.source.notes
    if extra_columns := columns[MOST_COLUMNS:]:
        notes.append(f"leaving out the columns {first_few(extra_columns)}.")
    other_cells = [{key: cells.get(key) for key in columns[:MOST_COLUMNS]} for _, cells in rows]
    return UploadedFile([example for example, _ in rows], other_cells, notes, reading.of_documents)


def as_csv(labelled: Sequence[Labelled], other_cells: Sequence[dict[str, Any]]) -> bytes:
    with private_folder() as folder:
        rows = map(_row, labelled, other_cells)
        write_records(rows, path := Path(folder, "labelled.csv"), "csv")
        return path.read_bytes()


def _row(labelled: Labelled, other_cells: dict[str, Any]) -> dict[str, Any]:
    example, prediction = labelled
    highest = max(map(prediction.probabilities.__getitem__, prediction.most_specific), default=0.0)
    row = {
        "id": example.id,
        "text": example.text,
        "most_specific": prediction.most_specific,
        "highest_score": round(highest, 4),
        "read_in_windows": prediction.found_in is not None,
    }
    remarks: dict[str, Any] = {}
    if prediction.bare_categories:
        remarks["bare_categories"] = prediction.bare_categories
    if prediction.spans is not None:
        remarks["evidence"] = " | ".join(
            f"{span.label}: {example.text[span.start : span.end]}" for span in prediction.spans
        )
    cells = {
        key: as_json(cell) if isinstance(cell, dict) else cell for key, cell in other_cells.items()
    }
    taken_names = [*row, "bare_categories", "evidence", "skipped"]
    return row | with_free_names(cells, taken_names) | remarks | prediction.omissions
