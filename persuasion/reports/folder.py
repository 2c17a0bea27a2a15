"""A report's folder: it holds one whole report, and whatever the user has put there."""

import re
import tempfile
from pathlib import Path

from persuasion.errors import UserError
from persuasion.files import read_versioned, sha256_of, write_json
from persuasion.outputs import would_be_lost
from persuasion.reports.document import Document
from persuasion.reports.writing import write_all

INDEX, INDEX_FORMAT = ".files.json", 1
# 0.1.0 wrote no index, so its files are known by their names.
EARLY_FILE = re.compile(
    r"report\.(md|tex|html)|(results|splits|scores|effects|spans|groups|labels|calibration"
    r"|reliability|hyperparameters|missing|history|importance|table)[\w-]*"
    r"\.(csv|tex|png|pdf)"
)


def write_report(document: Document, folder: Path, overwrite: bool, has_runs: bool) -> None:
    """Nothing is touched unless all can be written. The last report's other files go."""
    ours, had_runs = _written_before(folder)
    if had_runs and not (has_runs or overwrite):
        raise UserError(f"No run is finished, so the report in {folder} stays as it is.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
        write_all(document, Path(scratch))
        new = {path.name: sha256_of(path) for path in sorted(Path(scratch).iterdir())}
        for path in (folder / name for name in new.keys() - ours.keys()):
            if path.exists() and not overwrite and sha256_of(path) != new[path.name]:
                raise would_be_lost(path, "report")
        for name in new:
            Path(scratch, name).replace(folder / name)
    for name in ours.keys() - new.keys():
        (folder / name).unlink(missing_ok=True)
    write_json(folder / INDEX, {"format": INDEX_FORMAT, "files": new, "has_runs": has_runs})


def _written_before(folder: Path) -> tuple[dict[str, str], bool]:
    """The files that are still as we wrote them, and whether that report had any run."""
    present = {path.name: path for path in folder.glob("[!.]*") if path.is_file()}
    if (folder / INDEX).exists():
        index = read_versioned(folder / INDEX, INDEX_FORMAT)
        listed = ((name, one) for name, one in index["files"].items() if name in present)
        return {name: one for name, one in listed if sha256_of(present[name]) == one}, index[
            "has_runs"
        ]
    if "report.md" not in present or not present["report.md"].read_bytes().startswith(
        b"# Report: "
    ):
        return {}, False
    # A table came as CSV and LaTeX and a figure as PNG and PDF, which a user's copy does not.
    stems = [Path(name).stem for name in present]
    early = (
        name for name in present if EARLY_FILE.fullmatch(name) and stems.count(Path(name).stem) > 1
    )
    return dict.fromkeys(early, ""), True
