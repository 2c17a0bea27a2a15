"""This module describes a built-in corpus, and holds what the readers of those have in common."""

import csv
import os
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from persuasion.corpora.downloading import ensure_files
from persuasion.data.examples import Example

GITHUB = "https://raw.githubusercontent.com"

Rows = Iterable[tuple[str, Example]]  # each with the name of its split


@dataclass(frozen=True)
class BuiltIn:
    """A built-in corpus has a reader, and the facts that a model card gives about it."""

    genre: str  # as it completes "It was scored on"
    credit: str
    terms: str
    read: Callable[[], Rows]  # it downloads what is missing
    language: str = "en"  # unless an example's source has its own
    enriched: bool = False
    model_written: bool = False
    model_labelled: bool = False  # as a model-written one is too


def data_root() -> Path:
    return Path(os.environ.get("PERSUASION_DATA") or "data").expanduser()


def fetched(
    name: str, url: str, hashes: Mapping[str, str], remote: Callable[[str], str] = str
) -> Path:
    """Return the folder that has these files. `url` is a GitHub repository, a commit and a path."""
    variable = f"PERSUASION_{name.upper().replace('-', '_')}_URL"
    ensure_files(hashes, folder := data_root() / name, f"{GITHUB}/{url}", variable, remote)
    return folder


def csv_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def split_of(document: str) -> str:
    """Assign a document to a split, about 70, 10 and 20 in 100, the same in every mixture."""
    lot = zlib.crc32(document.encode()) % 10
    return "test" if lot < 2 else "validation" if lot < 3 else "train"
