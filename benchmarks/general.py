"""Measure how many texts a second `general` labels, as a run and in ONNX, against `strong`.

python -m benchmarks.general [--general MODEL] [--strong MODEL] [--runs DIR]

The texts are the 63 validation memes of 2021 and 120 of Wikipedia's English sentences.
"""

import argparse
import random
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import persuasion
from benchmarks.timing import python, ratio, timed
from persuasion.base.console import plain_table
from persuasion.corpora.builtin import CATALOGUE

ROUNDS, SENTENCES = 3, 120


def validation_texts(corpus: str) -> list[str]:
    rows = CATALOGUE[corpus].read()
    return [row.text for split, row in rows if split == "validation" and row.text_in("en")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("general", "strong", "runs"):
        parser.add_argument(f"--{name}", default=name)
    options = parser.parse_args()
    texts = validation_texts("semeval2021") + validation_texts("xquad")[:SENTENCES]
    with tempfile.TemporaryDirectory() as folder:
        paths = {"strong": options.strong, "general": options.general}
        for name, flags in {"--to onnx": [], "--to onnx --int8": ["--int8"]}.items():
            paths[name] = str(Path(folder, str(len(paths))))
            arguments = ["--runs", options.runs, "-o", paths[name], "--to", "onnx", *flags]
            python("persuasion.export", options.general, *arguments)
        times: dict[str, list[float]] = {name: [] for name in paths}
        for _ in range(ROUNDS):
            for name, path in paths.items():
                model = persuasion.load(path, runs=options.runs)  # anew, to remember nothing
                model.predict("A text to warm up with.")
                times[name] += timed(partial(model.predict, random.sample(texts, len(texts))), 1)
    rows = [
        [name, f"{len(texts) / median(seconds):.1f}", ratio(times["strong"], seconds)]
        for name, seconds in times.items()
    ]
    print(plain_table(["model", "texts a second", "times as fast as strong"], rows))


if __name__ == "__main__":
    main()
