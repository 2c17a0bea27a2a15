"""A model labelled these real passages. We hold the labels, and the texts are downloaded."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from persuasion.base.files import RESOURCES
from persuasion.corpora.builtin import cmv, fallacyes, germeval, reddit, unlabelled, whataboutism
from persuasion.corpora.builtin.entry import BuiltIn, Rows
from persuasion.data.examples import Example, Origin, Span
from persuasion.data.taxonomy import semeval

FOLDER = RESOURCES / "passages"
SOURCES = {
    "ntrex": unlabelled.NTREX,
    "sotu": unlabelled.SOTU,
    "whataboutism": whataboutism.CORPUS,
    "cmv": cmv.CORPUS,
    "germeval": germeval.CORPUS,
    "fallacyes": fallacyes.CORPUS,
    "reddit-fallacies": reddit.CORPUS,
}


def read(kind: str) -> Rows:
    for name in _sources_of(kind):
        yield from _passages(kind, name)


def read_translated() -> Rows:
    """Yield the labelled news in each other language, since a label holds for a translation."""
    english = {passage.id: passage for _, passage in _passages("random", "ntrex")}
    for language in unlabelled.NTREX_TRANSLATIONS:
        for split, sentence in unlabelled.read_ntrex(language):
            passage, name = english[f"ntrex-{sentence.id}-0"], f"{language}-{sentence.id}"
            passage = replace(passage, id=name, text=sentence.text, source=sentence.source)
            yield _never_test(split), replace(passage, spans=None)


def _sources_of(kind: str) -> list[str]:
    return [name for name in SOURCES if (FOLDER / kind / f"{name}.jsonl").exists()]


def _passages(kind: str, name: str) -> Rows:
    """Yield each passage in the split of its document. A borderline label counts as unknown."""
    corpus, leaves = SOURCES[name], semeval().leaves
    originals = {example.id: (split, example) for split, example in corpus.read()}
    for row in map(json.loads, (FOLDER / kind / f"{name}.jsonl").read_bytes().splitlines()):
        split, original = originals[row["id"]]
        spans = tuple(Span(*span) for span in row["spans"])
        borderline = row["borderline"]
        passage = Example(
            f"{name}-{original.id}-{row['start']}",
            original.text[row["start"] : row["end"]],
            tuple(sorted({span.label for span in spans})),
            spans,
            judged=tuple(leaf for leaf in leaves if leaf not in borderline) if borderline else None,
            source=original.source or Origin("", corpus.language),
        )
        yield _never_test(split), passage


def _never_test(split: str) -> str:
    """Only corpora that nobody labelled have passages in their test documents."""
    return "validation" if split == "test" else split


def _made_of(names: Iterable[str], genre: str, read: Callable[[], Rows]) -> BuiltIn:
    """Describe a corpus with the credit and the terms of each that its texts come from."""
    credits = "; ".join(f"{SOURCES[name].credit} ({SOURCES[name].terms})" for name in names)
    credit = f"model-labelled for this project, on texts of {credits}"
    return BuiltIn(
        f"model-labelled {genre}", credit, "those of each text's corpus", read, model_labelled=True
    )


RANDOM = _made_of(
    _sources_of("random"), "news, speeches, comments and tweets", partial(read, "random")
)
SOUGHT = replace(
    _made_of(_sources_of("sought"), "speeches, comments and tweets", partial(read, "sought")),
    enriched=True,
)
TRANSLATED = _made_of(["ntrex"], "news, in translation", read_translated)
