"""This module fetches the 2021 memes with pictures and 22 techniques (Dimitrov et al., at ACL)."""

from pathlib import Path

from persuasion.base.files import RESOURCES
from persuasion.corpora.downloading import ensure_files, listed_hashes

COMMIT = "9190894ecc2553ff10eea2baf91c36af9ed7579b"
URL = (
    "https://raw.githubusercontent.com/di-dimitrov/propaganda-techniques-in-memes/"
    f"{COMMIT}/data/datasets/propaganda/defaults"
)
HASHES = RESOURCES / "semeval2021-images.sha256"
FILES = {"train": "train", "validation": "val", "test": "test"}


def files(folder: Path) -> dict[str, Path]:
    """Return each split's annotations, once they and the pictures are downloaded and checked."""
    ensure_files(listed_hashes(HASHES), folder, URL, "PERSUASION_SEMEVAL2021_IMAGES_URL")
    return {split: folder / "annotations" / f"{name}.jsonl" for split, name in FILES.items()}
