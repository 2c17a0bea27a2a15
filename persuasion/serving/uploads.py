"""A file that was sent to be labelled: its examples, and the table that goes back."""

import json
import re
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from persuasion.base.errors import UserError, some
from persuasion.config.settings import FileLayout
from persuasion.data.examples import Example, well_formed
from persuasion.data.writing import write_records
from persuasion.inference.labelling import Labelled
from persuasion.reading import Reading
from persuasion.reading.source import is_image

NAME_IT = "Name the column with the texts (`text_column`)."
MOST_COLUMNS = 200


class UploadedFile(NamedTuple):
    examples: list[Example]
    other_cells: list[dict[str, Any]]  # of each example's row
    notes: list[str]


def read(content: bytes, name: str, column: str | None, most: int) -> UploadedFile:
    """Of the name only the ending is used, to tell the format."""
    ending = re.search(r"(\.[A-Za-z]{1,8})?(\.gz)?\Z", name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"upload{ending[0] if ending else ''}")
        path.write_bytes(content)
        if is_image(path):
            raise UserError(f"{name} is an image. Send it to /predict, in `images`.")
        reading = Reading(path, layout=FileLayout(text_column=column), skip_labels=True)
        reading.quiet = True  # its notes quote the file
        reading.keeps_places = True
        records = reading.records = []
        try:
            examples = list(islice(reading.stream(), most + 1))
        except UserError as error:
            message = str(error).replace(str(path), name)
            raise UserError(re.sub(r"Set `text_column`.*", NAME_IT, message)) from None
    if not examples:
        raise UserError(f"{name} has no texts.")
    kept, notes = reading.unused[:MOST_COLUMNS], reading.source.notes
    if more := reading.unused[MOST_COLUMNS:]:
        notes.append(f"leaving out the columns {some(more)}.")
    return UploadedFile(examples, [{key: one.get(key) for key in kept} for one in records], notes)


def as_csv(labelled: Sequence[Labelled], other_cells: Sequence[dict[str, Any]]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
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
    for column, cell in other_cells.items():
        name = _plain(column)
        while name in row or name == "skipped":
            name += " (yours)"
        row[name] = _plain(cell)
    return row | found.omissions


def _plain(cell: Any) -> Any:
    if cell is None or isinstance(cell, int | float):
        return cell
    if isinstance(cell, list | dict):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    return well_formed(str(cell))
