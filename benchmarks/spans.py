"""Measure on the 2021 folds what the evidence head does to hF1, and how good each evidence is.

python -m benchmarks.spans [key=value ...]     the overrides join those of docs/guides/evidence.md

It trains what is missing. Each fold is labelled by the thresholds that the other two choose.
"""

import sys
import time
import tracemalloc
from functools import partial

import numpy as np

import persuasion
from benchmarks.folds import FOLDS, Trainer, labelled, table
from persuasion import Run, Span
from persuasion.base import console
from persuasion.base.escaping import markdown_table
from persuasion.data.examples import Example
from persuasion.inference.explaining import explain
from persuasion.inference.model import Model
from persuasion.pipeline.ensembles import EnsemblePlan
from persuasion.pipeline.scheduler import finish
from persuasion.scoring import intervals, spans

SETTINGS = "data=semeval2021-spans model=minilm threshold=global"
NEUTRAL = (
    "The library opens at nine on weekdays.",
    "Bus number four stops at the corner of the square.",
    "The report has twelve pages and two tables.",
    "Water boils at a lower temperature on a mountain.",
    "The meeting was moved to the second floor.",
)
LOADED = "These disgusting traitors are destroying our country with their filthy lies!"


def folds_of(head: str) -> tuple[list[Run], Run]:
    trainer = Trainer(*SETTINGS.split(), *sys.argv[1:])
    runs = [trainer.run(f"head={head} fold={n}") for n in range(FOLDS)]
    return runs, finish(EnsemblePlan(runs, "mean", None))


def kinds_of_evidence(marking: Run, plain: Run, plain_folds: list[Run]) -> str:
    corpus = persuasion.load_corpus(persuasion.compose(*SETTINGS.split()).data)
    by_id = {
        example.id: example for split in (corpus.train, corpus.validation) for example in split
    }
    models: dict[str, Model] = {}
    for run in plain_folds:
        models |= dict.fromkeys(run.gold("validation")[0], persuasion.load(run.path))
    ids, predicted = plain.predicted("validation")
    leaves = set(plain.taxonomy.leaves)
    labelled_memes: list[tuple[Example, list[str]]] = [
        (by_id[meme_id], [name for name in names if name in leaves])
        for meme_id, names in zip(ids, plain.taxonomy.decode(predicted), strict=True)
    ]
    kinds = {
        "`head=evidence`": marking.spans("validation"),
        "leaving out words": [
            explain(models[meme.id].score, plain.taxonomy, meme, names)
            for meme, names in labelled_memes
        ],
        "the whole text": [
            tuple(Span(0, len(meme.text), name) for name in names) for meme, names in labelled_memes
        ],
    }
    rows = []
    for name, evidence in kinds.items():
        scores = intervals.span_metrics(
            spans.tally([meme.spans for meme, _ in labelled_memes], evidence)
        )
        *values, ends = scores.values()
        rows.append([name, *(f"{value:.3f}" for value in values), "{:.3f} to {:.3f}".format(*ends)])
    return markdown_table(["evidence", "P", "R", "span F1", "interval"], rows)


def long_texts(model: Model) -> str:
    rows = []
    for words in (2000, 20_000):
        sentences = np.random.default_rng(0).choice(NEUTRAL, round(words / 8.4))
        text = " ".join([*sentences, LOADED, *NEUTRAL])
        start = time.perf_counter()
        prediction = model.predict(text, windows=True)
        seconds, offset = time.perf_counter() - start, text.index(LOADED)
        inside = [offset <= span.start < offset + len(LOADED) for span in prediction.spans or ()]
        tracemalloc.start()
        model.predict(text, windows=True)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        marked = f"{sum(inside)} of {len(inside)}"
        labels = ", ".join(prediction.most_specific)
        rows.append([f"{len(text.split()):,}", f"{seconds:.1f}", f"{peak:.1f}", labels, marked])
    return markdown_table(["words", "seconds", "Python's peak MB", "labels", "spans in it"], rows)


def main() -> None:
    (marking_folds, marking), (plain_folds, plain) = folds_of("evidence"), folds_of("hierarchical")
    new, old = (partial(labelled, [run], "validation") for run in (marking, plain))
    print(table([("evidence", "hierarchical", new, old)]))
    print(kinds_of_evidence(marking, plain, plain_folds))
    print(long_texts(persuasion.load(marking_folds[0].path)))


if __name__ == "__main__":
    with console.command():
        main()
