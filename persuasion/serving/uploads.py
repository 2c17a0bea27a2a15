"""A file that was sent to be labelled: its examples, and the table that goes back."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from persuasion.base.errors import UserError, some
from persuasion.base.files import private_folder
from persuasion.config.settings import FileLayout
from persuasion.data.examples import Example
from persuasion.data.record_writers import as_json, write_records
from persuasion.inference.labelling import Labelled
from persuasion.reading.data_file import is_image
from persuasion.reading.documents import DOCUMENT
from persuasion.reading.rows import Rows, beside
from persuasion.serving.schema import Upload

NAME_IT = "Name the column with the texts (`text_column`)."
MOST_COLUMNS = 200


class UploadedFile(NamedTuple):
    examples: list[Example]
    other_cells: list[dict[str, Any]]  # of each example's row
    notes: list[str]
    is_a_document: bool


@contextmanager
def saved(content: bytes, name: str) -> Iterator[Path]:
    """Of the name only the ending is used, to tell the format."""
    ending = re.search(r"(\.[A-Za-z]{1,8})?(\.gz)?\Z", name)
    with private_folder() as folder:
        (path := Path(folder, f"upload{ending[0] if ending else ''}")).write_bytes(content)
        yield path


def layout_of(query: Upload) -> FileLayout:
    return FileLayout(**query.model_dump(exclude={"name", "any_language", "threshold"}))


def read(content: bytes, query: Upload, most: int) -> UploadedFile:
    with saved(content, name := query.name) as path:
        if is_image(path):
            raise UserError(f"{name} is an image. Send it to /predict, in `images`.")
        reading = Rows(path, layout_of(query))
        reading.quiet = True  # its notes quote the file
        try:
            rows = list(islice(reading, most + 1))
        except UserError as error:
            message = str(error).replace(str(path), name)
            raise UserError(re.sub(r"Set `text_column`.*", NAME_IT, message)) from None
    if not rows:
        raise UserError(f"{name} has no texts.")
    if reading.of_documents:
        rows = [
            (replace(one, id=one.id.replace(path.name, name)), cells | {DOCUMENT: name})
            for one, cells in rows
        ]
    columns, notes = list({key: None for _, cells in rows for key in cells}), reading.source.notes
    if more := columns[MOST_COLUMNS:]:
        notes.append(f"leaving out the columns {some(more)}.")
    others = [{key: cells.get(key) for key in columns[:MOST_COLUMNS]} for _, cells in rows]
    return UploadedFile([one for one, _ in rows], others, notes, reading.of_documents)


def as_csv(labelled: Sequence[Labelled], other_cells: Sequence[dict[str, Any]]) -> bytes:
    with private_folder() as folder:
        rows = map(_row, labelled, other_cells)
        write_records(rows, path := Path(folder, "labelled.csv"), "csv")
        return path.read_bytes()


def _row(labelled: Labelled, other_cells: dict[str, Any]) -> dict[str, Any]:
    example, found = labelled
    highest = max(map(found.probabilities.__getitem__, found.most_specific), default=0.0)
    row = {
        "id": example.id,
        "text": example.text,
        "most_specific": found.most_specific,
        "highest_score": round(highest, 4),
        "read_in_windows": found.found_in is not None,
    }
    cells = {
        key: as_json(one) if isinstance(one, dict) else one for key, one in other_cells.items()
    }
    return row | beside(cells, [*row, "skipped"]) | found.omissions
