"""A report's folder: it holds one whole report, and whatever the user has put there."""

import tempfile
from pathlib import Path

from persuasion.base.errors import UserError
from persuasion.base.files import sha256_of
from persuasion.base.outputs import would_be_lost
from persuasion.formats.report_index import read_index, write_index
from persuasion.reports.document import Document
from persuasion.reports.writing import write_all


def write_report(
    document: Document,
    folder: Path,
    overwrite: bool,
    has_runs: bool = True,
    command: str = "report",
) -> None:
    """Nothing is touched unless all can be written. The last report's other files go."""
    if folder.is_file():
        raise UserError(f"{folder} is a file, and a report is a folder. Give -o another name.")
    ours, had_runs = read_index(folder)
    if had_runs and not (has_runs or overwrite):
        raise UserError(f"No run is finished, so the report in {folder} stays as it is.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
        write_all(document, Path(scratch))
        new = {path.name: sha256_of(path) for path in sorted(Path(scratch).iterdir())}
        for path in (folder / name for name in new.keys() - ours.keys()):
            if path.exists() and not overwrite and sha256_of(path) != new[path.name]:
                raise would_be_lost(path, command)
        for name in new:
            Path(scratch, name).replace(folder / name)
    for name in ours.keys() - new.keys():
        (folder / name).unlink(missing_ok=True)
    write_index(folder, new, has_runs)
