"""Measure how many texts a second some models label, such as `general` and its export.

python -m benchmarks.general MODEL... [--runs DIR]

The texts are the 63 validation memes of 2021 and 120 of Wikipedia's English sentences.
"""

import argparse
import random
from functools import partial
from statistics import median

import persuasion
from benchmarks.timing import ratio, timed
from persuasion.base.console import plain_table
from persuasion.corpora.builtin import CATALOGUE

ROUNDS, SENTENCES = 3, 120


def validation_texts(corpus: str) -> list[str]:
    rows = CATALOGUE[corpus].read()
    return [row.text for split, row in rows if split == "validation" and row.text_in("en")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--runs", default="runs")
    options = parser.parse_args()
    texts = validation_texts("semeval2021") + validation_texts("xquad")[:SENTENCES]
    times: dict[str, list[float]] = {name: [] for name in options.models}
    for _ in range(ROUNDS):
        for name in times:
            model = persuasion.load(name, runs=options.runs)  # anew, to remember nothing
            model.predict("A text to warm up with.")
            times[name] += timed(partial(model.predict, random.sample(texts, len(texts))), 1)
    rows = [
        [name, f"{len(texts) / median(seconds):.1f}", ratio(times[options.models[0]], seconds)]
        for name, seconds in times.items()
    ]
    print(plain_table(["model", "texts a second", "times as fast as the first"], rows))


if __name__ == "__main__":
    main()
