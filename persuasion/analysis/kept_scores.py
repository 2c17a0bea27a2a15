"""A model's scores of a user's texts, kept by their hashes, so that no text is scored twice."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np

from persuasion.base.cache import cache_dir
from persuasion.base.errors import UserError
from persuasion.base.files import check_format, digest
from persuasion.data.examples import Example, in_chunks, numbered
from persuasion.formats.adapted import ORIGINAL
from persuasion.inference.inputs import with_meant_texts
from persuasion.inference.model import Model
from persuasion.scoring.scores import Probabilities

SCORES_FORMAT = 1
CHARACTERS_AT_ONCE, A_TEXT = 100_000, 200  # a stop loses at most so much
HOW_IT_READS = ("kind", "settings", "window_size", "written_breaks", "method", "teams", "stack")


class Scored(NamedTuple):
    examples: list[Example]
    scores: Probabilities  # not calibrated, and 0 for a text that was skipped
    skipped: list[str | None]  # why


def scored(model: Model, examples: Iterable[Example], any_language: bool) -> Iterator[Scored]:
    """Chunk by chunk, in their order."""
    meant = (one.with_text(text) for one, text in with_meant_texts(iter(examples)))
    with _store(model) as store:
        for chunk in in_chunks(meant, CHARACTERS_AT_ONCE, lambda one: max(A_TEXT, len(one.text))):
            skipped = [model.why_skipped(one.text, any_language) for one in chunk]
            scores = np.zeros((len(chunk), len(model.taxonomy)), np.float32)
            if read := [row for row, why in enumerate(skipped) if not why]:
                found = _fetch(store, model, [chunk[row] for row in read])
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
    inside = (path for path in model.folder.rglob("*") if path.is_file())
    named = ((path.relative_to(model.folder).parts, path.stat()) for path in inside)
    files = sorted(
        (parts, found.st_size, found.st_mtime_ns)
        for parts, found in named
        if (len(parts) > 1 and parts[0] != ORIGINAL) or parts[0].endswith(".onnx")
    )
    precisions = [one.system.settings.precision for one in model.singles if one.system]
    return digest([files, precisions, [model.description.get(key) for key in HOW_IT_READS]])


def _fetch(
    store: sqlite3.Connection, model: Model, examples: Sequence[Example]
) -> list[bytes | str]:
    """Each text's scores, or the reason why there are none."""

    def key_of(one: Example) -> bytes:
        picture = one.image.digest if one.image and model.needs_images else ""
        return hashlib.blake2b(f"{picture}{one.text}".encode(), digest_size=16).digest()

    by_key = dict(zip(keys := list(map(key_of, examples)), examples, strict=True))
    query = f"SELECT text, scores FROM scores WHERE text IN ({','.join('?' * len(by_key))})"
    found = dict(store.execute(query, list(by_key)))
    if missing := [key for key in by_key if key not in found]:
        new = model.infer(numbered(by_key[key] for key in missing))
        each = zip(missing, new.scores.astype("<f4"), new.reasons, strict=True)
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
