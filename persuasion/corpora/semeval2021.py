"""This module fetches SemEval-2021 Task 6, subtasks 1 and 2 (Dimitrov et al., 2021)."""

from pathlib import Path

from persuasion.corpora.downloading import ensure_files

COMMIT = "796b32fa76b7a5814a48d1870d163058e81e4ce1"
URL = f"https://raw.githubusercontent.com/di-dimitrov/SEMEVAL-2021-task6-corpus/{COMMIT}/data"
FILES = {
    "train": "training_set_task1.txt",
    "validation": "dev_set_task1.txt",
    "test": "test_set_task1.txt",
}
SHA256 = {
    "train": "2d7bed62f6aeca1ad25104eafdf9ed04029f85919591feab7fee4372e0bbbde2",
    "validation": "266187e4729e8f1dd31739e57130b246b5d9a27f7bb74747eb3d15576af423d2",
    "test": "1680057d06a464ba9897d4481c91fec9a9e50a9b10fdd8865d0ace697e35c6d5",
}
SPANS_SHA256 = {
    "train": "227bf7dd613347fe3d0e4c9f6afa616a918e6d182fccd9e6f7a7bdffef421243",
    "validation": "7ec95f275ac73a3fac12f4158b4594db0b57d8679ae1ab6e82c689107fedbc7b",
    "test": "a984fdb8645713e0ea9c937f8c3fc76b8cd9e292db48e44ae64d0bfc0ffed914",
}


def is_present(folder: Path) -> bool:
    return all((folder / name).is_file() for name in FILES.values())


def files(folder: Path, with_spans: bool = False) -> dict[str, Path]:
    """Return the three files, which are downloaded if they are missing, and checked either way."""
    task, hashes = ("task2", SPANS_SHA256) if with_spans else ("task1", SHA256)
    paths = {split: folder / name.replace("task1", task) for split, name in FILES.items()}
    by_name = {path.name: hashes[split] for split, path in paths.items()}
    ensure_files(by_name, folder, URL, "PERSUASION_SEMEVAL2021_URL")
    return paths
