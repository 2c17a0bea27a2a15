"""Which files in a report's folder are ours."""

import re
from pathlib import Path

from persuasion.base.files import read_versioned, sha256_of, write_json

INDEX, INDEX_FORMAT = ".files.json", 1
# 0.1.0 wrote no index, so its files are known by their names.
EARLY_FILE = re.compile(
    r"report\.(md|tex|html)|(results|splits|scores|effects|spans|groups|labels|calibration"
    r"|reliability|hyperparameters|missing|history|importance|table)[\w-]*"
    r"\.(csv|tex|png|pdf)"
)


def write_index(folder: Path, hashes: dict[str, str], has_runs: bool) -> None:
    write_json(folder / INDEX, {"format": INDEX_FORMAT, "files": hashes, "has_runs": has_runs})


def read_index(folder: Path) -> tuple[dict[str, str], bool]:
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
