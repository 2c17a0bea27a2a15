"""Measure what a meme's picture adds to its text, and what reading the text from it costs.

python -m benchmarks.images [key=value ...]     on the folds; it trains what is missing
python -m benchmarks.images --ocr MODEL ...     text models of the 2021 memes, on the test split
"""

import argparse
import os
import time
from collections.abc import Iterator, Sequence
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import persuasion
from benchmarks.folds import Comparison, Labelled, Trainer, table
from persuasion.base import console
from persuasion.data.images.ocr import Ocr
from persuasion.inference.model import Model

FROZEN = "model=roberta-large-top model.freeze=20 lr=3e-4 head=evidence"
TEXT, MEMES = f"{FROZEN} epochs=10", f"{FROZEN} epochs=5 data.augment=memes"
BOTH = f"{TEXT} vision=siglip"


def inputs(trainer: Trainer) -> Iterator[Comparison]:
    way = trainer.way
    constant, text = way("system=constant"), way(TEXT)
    yield "constant", "text", constant, text
    yield "text", "constant", text, constant
    yield "image", "constant", way(f"{BOTH} style=blank"), constant
    yield "both", "text", way(BOTH), text
    yield "both, and text with the memes", "text", way(BOTH, MEMES), text
    yield "the same", "the same without pictures", way(BOTH, MEMES), way(TEXT, MEMES)


def from_pictures(names: Sequence[str]) -> Iterator[Comparison]:
    transcribed, pictured = (
        persuasion.load_corpus(persuasion.compose(f"data={data}").data).held_out["test"]
        for data in ("semeval2021", "semeval2021-images")
    )
    pictures = {meme.id: meme.image for meme in pictured if meme.image}
    with TemporaryDirectory() as empty, patch.dict(os.environ, PERSUASION_CACHE=empty):
        ocr, start = Ocr(), time.perf_counter()
        recognised = [ocr.text(pictures[meme_id]) for meme_id in transcribed.ids]
        print(f"{(time.perf_counter() - start) / len(recognised):.2f} s an image")

    def judged(model: Model, texts: Sequence[str]) -> Labelled:
        gold = model.taxonomy.encode(transcribed.gold)
        return Labelled(model.taxonomy, list(transcribed.ids), gold, model.judge(texts)[1])

    for name in names:
        labels_of = partial(judged, persuasion.load(name))
        yield (
            name,
            "transcripts",
            partial(labels_of, recognised),
            partial(labels_of, transcribed.texts),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--ocr", metavar="MODEL", nargs="+")
    options = parser.parse_args()
    if options.ocr:
        return print(table(from_pictures(options.ocr)))
    print(table(inputs(Trainer("data=semeval2021-images", *options.overrides))))


if __name__ == "__main__":
    with console.command():
        main()
