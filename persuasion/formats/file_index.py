"""This module tells which files in the folder of a report, a model or an export are ours."""

import glob
import re
from pathlib import Path
from typing import Any

from persuasion.base.files import read_versioned, sha256_of, write_json
from persuasion.base.outputs import FILE_INDEX, FILE_INDEX_FORMAT
from persuasion.formats.adapted import ADAPTED, CROSS_FITTED, ORIGINAL
from persuasion.formats.saved_model import DESCRIPTION, MODEL_FORMAT, SHARED, SKETCH, WEIGHTS

BESIDE_WEIGHTS = (DESCRIPTION, "README.md", SKETCH, CROSS_FITTED)
# Before there was an index, our files are known by their names.
EARLY_REPORT_FILE = re.compile(
    r"report\.(md|tex|html)|(results|splits|scores|effects|spans|groups|labels|calibration"
    r"|reliability|hyperparameters|missing|history|importance|table)[\w-]*"
    r"\.(csv|tex|png|pdf)"
)
EARLY_ONNX_FILE = re.compile(
    r"README\.md|frozen/[\w-]+\.onnx(\.data)?|(members/\d+/)*"
    r"(persuasion\.json|tokenizer\.json|model\.onnx(\.data)?|cross-fitted\.safetensors)"
)


def write_index(folder: Path, hashes: dict[str, str], **facts: Any) -> None:
    write_json(folder / FILE_INDEX, {"format": FILE_INDEX_FORMAT, "files": hashes, **facts})


def report_files(folder: Path) -> tuple[set[str], bool]:
    """Return the earlier report's files, and whether it had any run."""
    if (folder / FILE_INDEX).exists():
        return _unchanged(folder), read_versioned(folder / FILE_INDEX, FILE_INDEX_FORMAT).get(
            "has_runs", False
        )
    present = {path.name: path for path in folder.glob("[!.]*") if path.is_file()}
    if not ("report.md" in present and present["report.md"].read_bytes().startswith(b"# Report: ")):
        return set(), False
    # A table came as CSV and LaTeX and a figure as PNG and PDF, which a user's copy does not.
    stems = [Path(name).stem for name in present]
    ours_by_name = filter(EARLY_REPORT_FILE.fullmatch, present)
    return {name for name in ours_by_name if stems.count(Path(name).stem) > 1}, True


def export_files(folder: Path) -> set[str]:
    """Return the earlier export's files, by their paths in the folder."""
    if (folder / FILE_INDEX).exists():
        return _unchanged(folder)
    names = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    is_onnx = "persuasion.json" in names and names & {"model.onnx", "members/1/model.onnx"}
    return set(filter(EARLY_ONNX_FILE.fullmatch, names)) if is_onnx else set()


def model_files(folder: Path) -> set[str]:
    """Return the files of a saved model or an ONNX export, by their paths in its folder."""
    if not (folder / DESCRIPTION).is_file():
        return set()
    description = read_versioned(folder / DESCRIPTION, MODEL_FORMAT)
    patterns = [*BESIDE_WEIGHTS, "model.onnx", "model.onnx.data", "tokenizer.json"]
    patterns += [f"{SHARED}/*.safetensors", f"{SHARED}/*.onnx*", f"{WEIGHTS}/**/README.md"]
    listed = description.get("files")
    patterns += (
        [f"{WEIGHTS}/{name}" for name in map(glob.escape, listed)]
        if listed
        else [f"{WEIGHTS}/**/*"]
    )
    paths = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    inner = list(folder.glob("members/[0-9]*"))
    inner += [folder / ORIGINAL] if description.get(ADAPTED, {}).get("trained") else []
    nested = (inner_folder / name for inner_folder in inner for name in model_files(inner_folder))
    return {path.relative_to(folder).as_posix() for path in (*paths, *nested)}


def _unchanged(folder: Path) -> set[str]:
    listed = read_versioned(folder / FILE_INDEX, FILE_INDEX_FORMAT)["files"]
    present = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    files = (name for name in listed if name in present and present[name].is_file())
    return {name for name in files if sha256_of(present[name]) == listed[name]}
