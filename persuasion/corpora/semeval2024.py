"""This module finds the user's copy of SemEval-2024 Task 4, which may not be passed on."""

import fnmatch
import os
from pathlib import Path

from persuasion.base.errors import UserError

# For each split, its file names from the most to the least preferred.
NAMES = {
    "train": ["train.json"],
    "validation": ["validation.json"],
    "dev": ["dev_subtask1_en.json", "dev.json", "dev_unlabeled.json"],
    "test_en": ["test_subtask1_en.json", "test.json", "en_subtask1_test_unlabeled.json"],
    "test_bg": ["test_subtask1_bg.json", "bg_subtask1_test_unlabeled.json"],
    "test_mk": ["test_subtask1_m[dk].json", "m[dk]_subtask1_test_unlabeled.json"],
    "test_ar": ["test_subtask1_ar.json", "ar_subtask1_test_unlabeled.json"],
}


def is_present(folder: Path) -> bool:
    return any(path.name == "train.json" for path in _json_files(folder))


def files(folder: Path, subtask: str = "1") -> dict[str, Path]:
    """Return the files of subtask 1 or 2a by split, as the organisers lay them out or flattened."""
    candidates = _json_files(folder, subtask)
    paths = {}
    for split, names in NAMES.items():
        for name in (pattern.replace("subtask1", f"subtask{subtask}") for pattern in names):
            if matches := [path for path in candidates if fnmatch.fnmatch(path.name, name)]:
                paths[split] = _only(matches)
                break
    if missing := [f"{split}.json" for split in ("train", "validation") if split not in paths]:
        raise UserError(
            f"The SemEval-2024 data is not in {folder} (no {' or '.join(missing)} of subtask "
            f"{subtask}).\n"
            "The organisers give it out after an online agreement, at "
            "https://propaganda.math.unipd.it/semeval2024task4/\n"
            "Unpack their archives in that folder, or set PERSUASION_DATA to the folder above it.\n"
            "Without it, use data=semeval2021 (the same 20 techniques; it downloads itself) "
            "or data=demo."
        )
    return paths


def _json_files(folder: Path, subtask: str = "1") -> list[Path]:
    def is_wanted(path: Path) -> bool:  # the subtasks have the same file names
        inside = path.relative_to(folder)
        if subtask == "1":
            return "subtask2" not in str(inside.parent)
        return f"subtask{subtask}" in str(inside)

    walked = os.walk(folder, followlinks=True)
    paths = (Path(parent, name) for parent, _, names in walked for name in names)
    return sorted(path for path in paths if path.suffix == ".json" and is_wanted(path))


def _only(matches: list[Path]) -> Path:
    # The organisers corrected their test labels in a second version.
    matches = [path for path in matches if "version2" in path.parent.name] or matches
    if len({path.read_bytes() for path in matches}) > 1:
        raise UserError(f"{matches[0]} and {matches[-1]} differ. Keep only the one that you mean.")
    return matches[0]
