"""This module keeps one whole report in a folder, beside whatever the user has put there."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from persuasion.base.errors import UserError
from persuasion.base.outputs import move_into, overwrite_error, refuse_inputs
from persuasion.formats.file_index import report_files, write_index
from persuasion.reports.document import Document
from persuasion.reports.rendering import write_all


def write_report(
    document: Document,
    folder: Path,
    overwrite: bool,
    has_runs: bool = True,
    command: str = "report",
    inputs: Sequence[Path] = (),
) -> None:
    """Replace the report in a folder. Nothing is touched unless all can be written.

    The last report's other files are removed.
    """
    if folder.is_file():
        raise UserError(f"{folder} is a file, and a report is a folder. Give -o another name.")
    earlier_files, had_runs = report_files(folder)
    if had_runs and not (has_runs or overwrite):
        raise UserError(f"No run is finished, so the report in {folder} stays as it is.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
        write_all(document, Path(scratch))
        for name in {path.name for path in Path(scratch).iterdir()} - earlier_files:
            refuse_inputs(folder / name, *inputs)
        refusal = None if overwrite else partial(overwrite_error, command=command)
        hashes = move_into(folder, Path(scratch), earlier_files, refusal)
        write_index(folder, hashes, has_runs=has_runs)
