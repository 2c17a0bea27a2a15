"""The few-shot benchmark draws its samples from three corpora under $PERSUASION_DATA."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from persuasion.corpora.builtin import argotario, flicc
from persuasion.corpora.builtin.entry import csv_rows, data_root
from persuasion.reading.taxonomies import load_taxonomy

Row = tuple[str, list[str]]  # a text and its labels
GOEMOTIONS_HELD_OUT = {"validation": 1000, "test": 2000}


class Labelled(NamedTuple):
    """These texts have a column of 0 and 1 for each label."""

    texts: list[str]
    gold: np.ndarray  # [texts, labels]


def _flicc() -> dict[str, list[Row]]:
    files = zip(("train", "validation", "test"), flicc.SHA256, strict=True)
    return {
        split: [
            (row["text"], [row["label"]])
            for row in csv_rows(data_root() / "flicc" / name)
            if not row["Source"].startswith(flicc.BORROWED)
        ]
        for split, name in files
    }


def _argotario() -> dict[str, list[Row]]:
    """Return the arguments, of which every sixth is for validation and every sixth for the test."""
    table = (data_root() / "argotario" / argotario.FILE).read_text(encoding="utf-8")
    splits: dict[str, list[Row]] = {"train": [], "validation": [], "test": []}
    for number, row in enumerate(re.split(r"\n(?=\d+\t)", table)[1:]):
        *_, intended, voted, _, text = row.split("\t")
        split = {0: "validation", 1: "test"}.get(number % 6, "train")
        splits[split].append((text.strip(), [intended if voted == "-" else voted]))
    return splits


def _goemotions() -> dict[str, list[Row]]:
    """Return the comments with their groups: one or more of Ekman's emotions and `neutral`."""
    folder = data_root() / "goemotions"
    parents = load_taxonomy(folder / "taxonomy.yaml").parents
    names = (folder / "labels.txt").read_text().split()
    groups = [next(iter(parents[name]), name) for name in names]
    splits = {}
    for split, name in (("train", "train"), ("validation", "dev"), ("test", "test")):
        lines = (folder / f"{name}.tsv").read_text(encoding="utf-8").strip().split("\n")
        cells = (line.split("\t") for line in lines[: GOEMOTIONS_HELD_OUT.get(split)])
        splits[split] = [
            (text, [groups[int(index)] for index in indexes.split(",")])
            for text, indexes, _ in cells
        ]
    return splits


READERS = {"FLICC": _flicc, "Argotario": _argotario, "GoEmotions": _goemotions}
MULTI_LABEL = {"GoEmotions"}


@cache
def splits_of(corpus: str) -> dict[str, Labelled]:
    """Return the corpus's splits. No training text is there twice, or in another split."""
    splits = READERS[corpus]()
    held_out = {text.lower() for text, _ in splits["validation"] + splits["test"]}
    distinct = {row[0].lower(): row for row in splits["train"]}
    splits["train"] = [row for text, row in distinct.items() if text not in held_out]
    names = sorted({name for _, labels in splits["train"] for name in labels})

    def flags(labels: Iterable[str]) -> list[int]:
        return [int(name in labels) for name in names]

    return {
        split: Labelled([text for text, _ in rows], np.array([flags(row[1]) for row in rows]))
        for split, rows in splits.items()
    }


def sample_of(corpus: str, shots: int, seed: int) -> Labelled:
    """Return so many random training texts for each label, or all that the label has."""
    texts, gold = splits_of(corpus)["train"]
    order = np.random.default_rng(seed).permutation(len(texts))
    chosen = {row for column in gold[order].T for row in order[column == 1][:shots]}
    rows = [row for row in order if row in chosen]
    return Labelled([texts[row] for row in rows], gold[rows])
