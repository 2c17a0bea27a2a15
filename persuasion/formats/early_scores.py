"""This module reads 0.2.0's cache of scores, which knew a model by its files' sizes and times."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from persuasion.base.cache import cache_dir
from persuasion.base.files import digest
from persuasion.formats.adapted import ORIGINAL
from persuasion.scoring.scores import Probabilities

CHECKED = 3


class EarlyScores:
    """The scores of an earlier cache are used once the model has given a few of them again."""

    def __init__(self, model: Path, how_it_reads: Sequence[object]) -> None:
        inside = ((path.relative_to(model).parts, path) for path in model.rglob("*"))
        files = sorted(
            (parts, path.stat().st_size, path.stat().st_mtime_ns)
            for parts, path in inside
            if path.is_file()
            and ((len(parts) > 1 and parts[0] != ORIGINAL) or parts[0].endswith(".onnx"))
        )
        self.path = cache_dir() / "scores" / f"{digest([files, *how_it_reads])}.sqlite"
        self.is_right = None if self.path.is_file() else False

    def of(
        self, keys: Sequence[bytes], score: Callable[[Sequence[bytes]], Probabilities]
    ) -> dict[bytes, bytes]:
        """Return the stored scores of those keys, or none if `score` does not bear them out."""
        stored: dict[bytes, bytes] = {}
        if self.is_right is not False:
            query = f"SELECT text, scores FROM scores WHERE text IN ({','.join('?' * len(keys))})"
            with suppress(sqlite3.Error), closing(sqlite3.connect(self.path)) as store:
                stored = dict(store.execute(query, keys))
        if stored and self.is_right is None:
            checked = list(stored)[:CHECKED]
            expected = np.frombuffer(b"".join(stored[key] for key in checked), "<f4")
            actual = score(checked).ravel()
            is_alike = expected.size == actual.size and np.allclose(expected, actual, atol=1e-4)
            self.is_right = is_alike
        return stored if self.is_right else {}
