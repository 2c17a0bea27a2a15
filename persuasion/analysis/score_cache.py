"""This module scores a user's texts through a cache, so that no text is scored twice."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from persuasion.base.cache import TextCache
from persuasion.base.files import digest, sha256_of
from persuasion.data.examples import Example, in_chunks, numbered
from persuasion.formats.adapted import ORIGINAL
from persuasion.formats.file_index import BESIDE_WEIGHTS, model_files
from persuasion.formats.score_store import ScoreStore
from persuasion.inference.inputs import with_meant_texts
from persuasion.inference.model import Model
from persuasion.scoring.output import Output
from persuasion.scoring.scores import Probabilities

CHARACTERS_AT_ONCE = 100_000  # a stop loses at most so much
LEAST_CHARACTERS = 200  # that a text counts as
QUICKLY_HASHED = 10_000_000  # bytes
HOW_IT_READS = ("kind", "settings", "window_size", "written_breaks", "method", "teams", "stack")


class ScoredTexts(NamedTuple):
    """Scored texts are examples as the model read them, with their scores."""

    examples: list[Example]
    scores: Probabilities  # not calibrated, and 0 for a text that was skipped
    skipped: list[str | None]  # for each text, why it was skipped


def score_chunks(
    model: Model, examples: Iterable[Example], any_language: bool
) -> Iterator[ScoredTexts]:
    """Yield the texts with their scores, chunk by chunk and in their order."""

    def infer(unknown: list[Example]) -> Output:
        return model.infer(numbered(unknown))

    meant = (example.with_text(text) for example, text in with_meant_texts(iter(examples)))
    chunks = in_chunks(meant, CHARACTERS_AT_ONCE, lambda row: max(LEAST_CHARACTERS, len(row.text)))
    with ScoreStore.open(fingerprint(model), model.folder, _how_it_reads(model)) as store:
        for chunk in chunks:
            skipped = [model.why_skipped(example, any_language) for example in chunk]
            scores = np.zeros((len(chunk), len(model.taxonomy)), np.float32)
            readable = [row for row, reason in enumerate(skipped) if not reason]
            answers = store.fetch([chunk[row] for row in readable], infer, model.needs_images)
            for row, answer in zip(readable, answers, strict=True):
                if isinstance(answer, str):
                    skipped[row] = answer
                else:
                    scores[row] = answer
            yield ScoredTexts(chunk, scores, skipped)


def score_all(model: Model, examples: Iterable[Example], any_language: bool) -> ScoredTexts:
    """Return all the texts with their scores at once."""
    chunks = list(score_chunks(model, examples, any_language))
    skipped = [reason for chunk in chunks for reason in chunk.skipped]
    examples = [example for chunk in chunks for example in chunk.examples]
    return ScoredTexts(examples, np.concatenate([chunk.scores for chunk in chunks]), skipped)


def fingerprint(model: Model) -> str:
    """Return a hash that is equal for models with the same weights, whatever their decisions."""
    names = (name for name in model_files(model.folder) if not name.startswith(f"{ORIGINAL}/"))
    files = {name: _hash_of(model.folder / name) for name in names if name not in BESIDE_WEIGHTS}
    systems = [single.system.settings for single in model.singles if single.system]
    has_server = any("base_url" in settings.system for settings in systems)
    server = has_server and os.environ.get("OPENAI_BASE_URL")
    return digest([files, server, *_how_it_reads(model)])


def _how_it_reads(model: Model) -> list[object]:
    precisions = [single.system.settings.precision for single in model.singles if single.system]
    return [precisions, [model.description.get(key) for key in HOW_IT_READS]]


def _hash_of(path: Path) -> str:
    """Hash a file. A large one's hash is cached under its status, which no program can set back."""
    if (status := path.stat()).st_size < QUICKLY_HASHED:
        return sha256_of(path)
    stamp = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return str(TextCache("hashes", 1).fetch([ascii(stamp)], lambda _: [sha256_of(path)])[0])
