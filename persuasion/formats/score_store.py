"""This module stores a model's scores of users' texts, in one SQLite file for each model.

One file for each text, as in our other caches, would be too many here.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from persuasion.base.cache import cache_dir
from persuasion.base.errors import UserError
from persuasion.base.files import check_format
from persuasion.data.examples import Example
from persuasion.data.windows import NEVER_LONG
from persuasion.formats.early_scores import EarlyScores
from persuasion.scoring.output import Output
from persuasion.scoring.scores import Probabilities

SCORES_FORMAT = 1

Infer = Callable[[list[Example]], Output]


@dataclass
class ScoreStore:
    """A score store keeps each text's scores under its hash, and takes over an earlier cache's."""

    database: sqlite3.Connection
    early: EarlyScores

    @classmethod
    @contextmanager
    def open(
        cls, fingerprint: str, model: Path, how_it_reads: Sequence[object]
    ) -> Iterator["ScoreStore"]:
        """Open a model's store by its fingerprint. The other two name its earlier cache."""
        path = cache_dir() / "scores" / f"{fingerprint}.sqlite"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(path, timeout=60)) as database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                check_format(path, version, SCORES_FORMAT)
                if not version:
                    table = "scores (text BLOB PRIMARY KEY, scores BLOB)"
                    database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                    database.execute(f"PRAGMA user_version = {SCORES_FORMAT}")
                yield cls(database, EarlyScores(model, how_it_reads))
        except sqlite3.Error as error:
            raise UserError(
                f"{path}: {error}. It is only a cache: remove it, or free some space."
            ) from None

    def fetch(
        self, examples: Sequence[Example], infer: Infer, with_pictures: bool
    ) -> list[Probabilities | str]:
        """Return each text's scores, or why it has none. Missing ones are inferred and stored."""
        keys = [_key_of(example, with_pictures) for example in examples]
        by_key = dict(zip(keys, examples, strict=True))
        query = f"SELECT text, scores FROM scores WHERE text IN ({','.join('?' * len(by_key))})"
        stored, reasons = dict(self.database.execute(query, list(by_key))), dict[bytes, str]()
        if missing := [key for key in by_key if key not in stored]:
            short = [key for key in missing if len(by_key[key].text) <= NEVER_LONG]
            new = self.early.of(short, lambda keys: infer([by_key[key] for key in keys]).scores)
            if unknown := [key for key in missing if key not in new]:
                output = infer([by_key[key] for key in unknown])
                for key, scores, reason in zip(unknown, output.scores, output.reasons, strict=True):
                    if reason:
                        reasons[key] = reason
                    else:
                        new[key] = scores.astype("<f4").tobytes()
            with self.database:
                self.database.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?)", new.items())
            stored |= new
        return [reasons.get(key) or np.frombuffer(stored[key], "<f4") for key in keys]


def _key_of(example: Example, with_picture: bool) -> bytes:
    picture = example.image.digest if example.image and with_picture else ""
    return hashlib.blake2b(f"{picture}{example.text}".encode(), digest_size=16).digest()
