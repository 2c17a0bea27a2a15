"""Measure what each lever of `sweeps=strong` does on the 2021 folds. It trains what is missing.

python -m benchmarks.levers [key=value ...] [--only WORD ...]
"""

import argparse
from collections.abc import Iterator
from functools import partial

import persuasion
from benchmarks.folds import FOLDS, RUNS, Comparison, Labelled, Trainer, labelled, mean_of, table
from persuasion.base import console
from persuasion.corpora.loading import Corpora
from persuasion.data.record_writers import write_records

LARGE, SMALL = "model=roberta-large-top epochs=3", "model=minilm lr=2e-4 epochs=4"
MEMES = "data.augment=memes"
STRONG = (LARGE, f"{LARGE} {MEMES}", SMALL)


def student(trainer: Trainer, share: float) -> Labelled:
    teacher = trainer.on_folds(*STRONG).path
    return trainer.way(f"{SMALL} {MEMES} model.teacher={teacher} model.teacher_share={share}")()


def nested(trainer: Trainer, refit: bool) -> Labelled:
    """Label each fold as the test split of a whole cross-validation on the other two."""
    finals = []
    for fold in range(FOLDS):
        corpus = Corpora().get(persuasion.compose(*trainer.overrides, f"fold={fold}"))
        setting = f"{SMALL} data=custom evaluate=true"
        for name, split in (("train", corpus.train), ("test", corpus.validation)):
            path = RUNS / "nested" / f"{name}{fold}.jsonl"
            rows = (
                example.to_row() | {"spans": [span[:3] for span in example.spans or ()]}
                for example in split
            )
            write_records(rows, path, "jsonl")
            setting += f" data.{name}={path}"
        members = [trainer.run(f"{setting} fold={inner}") for inner in range(FOLDS)]
        finals.append(trainer.run(f"{setting} refit=true") if refit else mean_of(members))
    return labelled(finals, "test")


def levers(trainer: Trainer) -> Iterator[Comparison]:
    folds = trainer.way
    large, small = folds(LARGE), folds(SMALL)
    yield "three layers of roberta-large", "MiniLM", large, small
    frozen = folds(f"{LARGE} model.freeze=20 lr=3e-4 epochs=10")
    yield "every layer frozen", "three layers", frozen, large
    yield "frozen layers in int8", "fp32", folds(f"{LARGE} precision=int8"), large
    base = "model=bert-base epochs=3"
    top = folds(f"{base} model.freeze=10 lr=2e-4")
    yield "bert-base, 10 layers frozen", "whole", top, folds(base)
    yield "evidence", "hierarchical head", large, folds(f"{LARGE} head=hierarchical")
    yield "keeping the case", "lower case", folds(f"{LARGE} style=cleaned"), large
    for name, model, sizes in (("MiniLM", SMALL, (200, 400)), ("large", LARGE, (400,))):
        for size in (*sizes, "null"):
            added = folds(f"{model} {MEMES} data.augment_limit={size}")
            yield f"{name}, {size} memes".replace("null", "all"), "none", added, folds(model)
    best, pair = folds(STRONG[1]), folds(*STRONG[1:])
    yield "joining MiniLM", "large, all memes", pair, best
    yield "joining large without memes too", "those two", folds(*STRONG), pair
    for share in (0.5, 1.0):
        yield f"distilling, share {share}", "MiniLM", partial(student, trainer, share), small
    refitted, joined = (partial(nested, trainer, refit) for refit in (True, False))
    yield "refit, nested", "the mean of the folds", refitted, joined


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--only", nargs="+", default=[""], help="levers with one of these words")
    options = parser.parse_args()
    trainer = Trainer("data=semeval2021-spans", "head=evidence", *options.overrides)
    print(table(levers(trainer), options.only))


if __name__ == "__main__":
    with console.command():
        main()
