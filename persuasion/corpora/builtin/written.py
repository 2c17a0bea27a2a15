"""This module reads the package's model-written and model-labelled texts, which only train."""

import json
import random
from collections import defaultdict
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
WITH_A_REMARK = 640  # paragraphs
LONGEST_PARAGRAPH, LONGEST_REMARK = 380, 140  # characters, so that both are read at once
PLAIN_SHARE = 0.2  # of the remarks have no technique, so that a change of style is no sign of one


def read(paths: Iterable[Path]) -> Rows:
    for path in paths:
        for row in map(json.loads, path.read_bytes().splitlines()):
            spans = tuple(Span(*span) for span in row["spans"]) if "spans" in row else None
            fields = row["id"], row["text"], tuple(row["labels"]), spans
            source = Origin("", row.get("language", "en"))
            yield "train", Example(*fields, translation=row.get("translation"), source=source)


def read_remarks() -> Rows:
    """Yield neutral paragraphs, each with a short text before or after it, and that one's labels.

    A model that has not seen such texts judges a long one by its style, and misses a remark in it.
    """
    remarks = defaultdict(list)
    for _, remark in read(GENRE_FILES):
        if len(remark.text) < LONGEST_REMARK:
            remarks[remark.source, not remark.labels].append(remark)
    paragraphs = [
        paragraph
        for _, paragraph in read(PARAGRAPH_FILES)
        if not paragraph.labels and len(paragraph.text) < LONGEST_PARAGRAPH
    ]
    chance = random.Random(0).random  # the one method whose numbers Python promises to keep
    for paragraph in sorted(paragraphs, key=lambda _: chance())[:WITH_A_REMARK]:
        fitting = remarks[paragraph.source, chance() < PLAIN_SHARE]
        parts = [paragraph, fitting[int(chance() * len(fitting))]]
        first, second = parts if chance() < 2 / 3 else reversed(parts)
        yield "train", _joined(first, second, " " if chance() < 1 / 2 else "\n\n")


def _joined(first: Example, second: Example, gap: str) -> Example:
    shift = len(first.text + gap)
    moved = (Span(start + shift, end + shift, label) for start, end, label, _ in second.spans or ())
    return Example(
        f"{first.id}+{second.id}",
        first.text + gap + second.text,
        first.labels or second.labels,  # the paragraph has none
        (*(first.spans or ()), *moved),
        source=first.source,
    )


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
REMARKS = replace(GENRES, genre="plain paragraphs with a remark", read=read_remarks)
