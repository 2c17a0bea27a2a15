"""The cache keeps results that are slow or costly to get, by what made them and by their text."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from persuasion.base.files import digest, read_versioned, write_json

CACHE_FORMAT = 1
TEXTS_BETWEEN_WRITES = 256


def cache_dir() -> Path:
    if folder := os.environ.get("PERSUASION_CACHE"):
        return Path(folder).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "persuasion"


def frozen_dir() -> Path:
    """Return the folder in which the output of frozen layers is cached."""
    return cache_dir() / "frozen"


def frozen_shards() -> dict[Path, int]:
    """Return the size of each file of frozen layers' output, the least recently used first."""
    stats = {}
    for path in frozen_dir().glob("*/*.safetensors"):
        with suppress(OSError):  # another process may be making room
            stats[path] = path.stat()
    return {
        path: stats[path].st_size
        for path in sorted(stats, key=lambda path: stats[path].st_mtime_ns)
    }


class TextCache:
    """A text cache holds a JSON value for each text, apart for each `kind` and `maker`.

    Each text has its own file. Unlike a database, that is safe for many writers on a shared disk.
    """

    def __init__(self, kind: str, maker: object, writable: bool = True) -> None:
        self.folder = cache_dir() / kind / digest(maker)
        self.writable = writable

    def get(self, text: str) -> Any:
        """Return the text's value, or None if it has none."""
        path = self._path(text)
        return read_versioned(path, CACHE_FORMAT)["value"] if path.exists() else None

    def put(self, text: str, value: Any) -> None:
        if self.writable:
            write_json(self._path(text), {"format": CACHE_FORMAT, "value": value}, indent=None)

    def fetch(
        self, texts: Sequence[str], compute: Callable[[list[str]], Sequence[Any]]
    ) -> list[Any]:
        """Return each text's value. Missing ones are computed, the shortest first, and stored."""
        values = {text: self.get(text) for text in texts}
        missing = sorted((text for text, value in values.items() if value is None), key=len)
        for start in range(0, len(missing), TEXTS_BETWEEN_WRITES):
            chunk = missing[start : start + TEXTS_BETWEEN_WRITES]
            for text, value in zip(chunk, compute(chunk), strict=True):
                self.put(text, value)
                values[text] = value
        return [values[text] for text in texts]

    def _path(self, text: str) -> Path:
        name = hashlib.sha256(text.encode()).hexdigest()
        return self.folder / name[:2] / f"{name}.json"
