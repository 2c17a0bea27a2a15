"""This module reads the package's model-written and model-labelled texts, which only train."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from persuasion.base.files import RESOURCES
from persuasion.corpora.builtin.entry import BuiltIn, Rows
from persuasion.data.examples import Example, Origin, Span

CREDIT, TERMS = "model-written and model-labelled for this project", "as the package"
MEME_FILES = [
    RESOURCES / f"{name}.jsonl"
    for name in ("demo/train", "demo/validation", "demo/test", "memes/political")
]
GENRE_FILES = sorted((RESOURCES / "general").glob("*.jsonl"))
PARAGRAPH_FILES = sorted((RESOURCES / "paragraphs").glob("*.jsonl"))


def read(paths: Iterable[Path]) -> Rows:
    for path in paths:
        for row in map(json.loads, path.read_bytes().splitlines()):
            spans = tuple(Span(*span) for span in row["spans"]) if "spans" in row else None
            fields = row["id"], row["text"], tuple(row["labels"]), spans
            source = Origin("", row.get("language", "en"))
            yield "train", Example(*fields, translation=row.get("translation"), source=source)


GENRES = BuiltIn(
    "invented news, speeches, comments, adverts, posts and plain prose",
    CREDIT,
    TERMS,
    partial(read, GENRE_FILES),
    model_written=True,
    model_labelled=True,
)
MEMES = replace(GENRES, genre="invented memes", read=partial(read, MEME_FILES))
PARAGRAPHS = replace(
    GENRES, genre="plain paragraphs on charged subjects", read=partial(read, PARAGRAPH_FILES)
)
