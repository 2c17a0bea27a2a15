"""A model's scores of a user's texts, kept by their hashes, so that no text is scored twice."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from persuasion.base.cache import TextCache, cache_dir
from persuasion.base.errors import UserError
from persuasion.base.files import check_format, digest, sha256_of
from persuasion.data.examples import Example, in_chunks, numbered
from persuasion.data.windows import NEVER_LONG
from persuasion.formats.adapted import ORIGINAL
from persuasion.formats.early_scores import EarlyScores
from persuasion.formats.file_index import BESIDE_WEIGHTS, model_files
from persuasion.inference.inputs import with_meant_texts
from persuasion.inference.model import Model
from persuasion.scoring.scores import Probabilities

SCORES_FORMAT = 1
CHARACTERS_AT_ONCE, A_TEXT = 100_000, 200  # a stop loses at most so much
QUICKLY_HASHED = 10_000_000  # bytes
HOW_IT_READS = ("kind", "settings", "window_size", "written_breaks", "method", "teams", "stack")


class Scored(NamedTuple):
    examples: list[Example]
    scores: Probabilities  # not calibrated, and 0 for a text that was skipped
    skipped: list[str | None]  # why


def scored(model: Model, examples: Iterable[Example], any_language: bool) -> Iterator[Scored]:
    """Chunk by chunk, in their order."""
    meant = (one.with_text(text) for one, text in with_meant_texts(iter(examples)))
    early = EarlyScores(model.folder, _how_it_reads(model))
    with _store(model) as store:
        for chunk in in_chunks(meant, CHARACTERS_AT_ONCE, lambda one: max(A_TEXT, len(one.text))):
            skipped = [model.why_skipped(one.text, any_language) for one in chunk]
            scores = np.zeros((len(chunk), len(model.taxonomy)), np.float32)
            if read := [row for row, why in enumerate(skipped) if not why]:
                found = _fetch(store, early, model, [chunk[row] for row in read])
                for row, own in zip(read, found, strict=True):
                    if isinstance(own, str):
                        skipped[row] = own
                    else:
                        scores[row] = np.frombuffer(own, "<f4")
            yield Scored(chunk, scores, skipped)


def all_scored(model: Model, examples: Iterable[Example], any_language: bool) -> Scored:
    chunks = list(scored(model, examples, any_language))
    skipped = [why for chunk in chunks for why in chunk.skipped]
    every = [one for chunk in chunks for one in chunk.examples]
    return Scored(every, np.concatenate([chunk.scores for chunk in chunks]), skipped)


def fingerprint(model: Model) -> str:
    """Equal for models with the same weights, whatever their decisions."""
    names = (name for name in model_files(model.folder) if not name.startswith(f"{ORIGINAL}/"))
    files = {name: _hash_of(model.folder / name) for name in names if name not in BESIDE_WEIGHTS}
    systems = [one.system.settings for one in model.singles if one.system]
    server = any("base_url" in one.system for one in systems) and os.environ.get("OPENAI_BASE_URL")
    return digest([files, server, *_how_it_reads(model)])


def _how_it_reads(model: Model) -> list[list[object]]:
    precisions: list[object] = [
        one.system.settings.precision for one in model.singles if one.system
    ]
    return [precisions, [model.description.get(key) for key in HOW_IT_READS]]


def _hash_of(path: Path) -> str:
    """A large file's is kept until its status changes, which no program can set back."""
    if (status := path.stat()).st_size < QUICKLY_HASHED:
        return sha256_of(path)
    name = ascii(
        (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    )
    return str(TextCache("hashes", 1).fetch([name], lambda _: [sha256_of(path)])[0])


def _fetch(
    store: sqlite3.Connection, early: EarlyScores, model: Model, examples: Sequence[Example]
) -> list[bytes | str]:
    """Each text's scores, or the reason why there are none."""

    def key_of(one: Example) -> bytes:
        picture = one.image.digest if one.image and model.needs_images else ""
        return hashlib.blake2b(f"{picture}{one.text}".encode(), digest_size=16).digest()

    by_key = dict(zip(keys := list(map(key_of, examples)), examples, strict=True))
    query = f"SELECT text, scores FROM scores WHERE text IN ({','.join('?' * len(by_key))})"
    found = dict(store.execute(query, list(by_key)))
    if missing := [key for key in by_key if key not in found]:
        short = [key for key in missing if len(by_key[key].text) <= NEVER_LONG]
        found |= early.of(short, lambda some: model.score(map(by_key.__getitem__, some)))
        if unknown := [key for key in missing if key not in found]:
            new = model.infer(numbered(by_key[key] for key in unknown))
            each = zip(unknown, new.scores.astype("<f4"), new.reasons, strict=True)
            found |= {key: why or scores.tobytes() for key, scores, why in each}
        with store:
            rows = ((key, found[key]) for key in missing if isinstance(found[key], bytes))
            store.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?)", rows)
    return [found[key] for key in keys]


@contextmanager
def _store(model: Model) -> Iterator[sqlite3.Connection]:
    """One file for each text, as in our other caches, would be too many here."""
    path = cache_dir() / "scores" / f"{fingerprint(model)}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as store:
            check_format(
                path, version := store.execute("PRAGMA user_version").fetchone()[0], SCORES_FORMAT
            )
            if not version:
                store.execute(
                    "CREATE TABLE IF NOT EXISTS scores (text BLOB PRIMARY KEY, scores BLOB)"
                )
                store.execute(f"PRAGMA user_version = {SCORES_FORMAT}")
            yield store
    except sqlite3.Error as error:
        raise UserError(
            f"{path}: {error}. It is only a cache: remove it, or free some space."
        ) from None
