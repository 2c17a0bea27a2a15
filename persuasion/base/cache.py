"""Results that are slow or costly to get, kept on disk by what made them and the text."""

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
    if chosen := os.environ.get("PERSUASION_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "persuasion"


def frozen_dir() -> Path:
    return cache_dir() / "frozen"


def frozen_shards() -> dict[Path, int]:
    """The cached output of frozen layers: each file's size, the least recently used first."""
    found = {}
    for path in frozen_dir().glob("*/*.safetensors"):
        with suppress(OSError):  # another process may be making room
            found[path] = path.stat()
    return {path: found[path].st_size for path in sorted(found, key=lambda p: found[p].st_mtime_ns)}


class TextCache:
    """One file for each text: unlike a database, that is safe for many writers on a shared disk."""

    def __init__(self, kind: str, maker: object, writable: bool = True) -> None:
        self.folder = cache_dir() / kind / digest(maker)
        self.writable = writable

    def get(self, text: str) -> Any:
        """None if the text is not there."""
        path = self._path(text)
        return read_versioned(path, CACHE_FORMAT)["value"] if path.exists() else None

    def put(self, text: str, value: Any) -> None:
        if self.writable:
            write_json(self._path(text), {"format": CACHE_FORMAT, "value": value}, indent=None)

    def fetch(
        self, texts: Sequence[str], compute: Callable[[list[str]], Sequence[Any]]
    ) -> list[Any]:
        """Each text's value. Those that are missing are computed, shortest first, and stored."""
        found = {text: self.get(text) for text in texts}
        missing = sorted((text for text, value in found.items() if value is None), key=len)
        for start in range(0, len(missing), TEXTS_BETWEEN_WRITES):
            chunk = missing[start : start + TEXTS_BETWEEN_WRITES]
            for text, value in zip(chunk, compute(chunk), strict=True):
                self.put(text, value)
                found[text] = value
        return [found[text] for text in texts]

    def _path(self, text: str) -> Path:
        name = hashlib.sha256(text.encode()).hexdigest()
        return self.folder / name[:2] / f"{name}.json"
