"""Count how many of `review`'s top 100 are labels that were changed at random, on GoEmotions.

python -m benchmarks.review [key=value ...]     the overrides choose the model

In a sample of the training comments, a tenth have one label swapped for another.
"""

import csv
import random
import sys
import tempfile
from pathlib import Path

import persuasion
from persuasion.cli import review, train
from persuasion.data.record_writers import write_records

SAMPLE, CHANGED, TOP = 12_000, 0.1, 100


def main() -> None:
    data = persuasion.compose("data=goemotions").data
    corpus, draw = persuasion.load_corpus(data), random.Random(0)
    rows = [example.to_row() for example in draw.sample(list(corpus.train), SAMPLE)]
    changed = draw.sample(rows, round(CHANGED * SAMPLE))
    for row in changed:
        labels = list(row["labels"])
        absent = [leaf for leaf in corpus.taxonomy.leaves if leaf not in labels]
        labels[draw.randrange(len(labels))] = draw.choice(absent)
        row["labels"] = labels

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {"train": rows[100:], "validation": rows[:100]}  # the folds pool them again
        for split, records in files.items():
            write_records(records, folder / f"{split}.jsonl", "jsonl")
        overrides = [f"data.{split}={folder / split}.jsonl" for split in files]
        overrides += [f"data.taxonomy={data.taxonomy}", f"output_dir={folder}", "tracking=false"]
        train.main([*overrides, "folds=3", "fold=all", "keep=none", *sys.argv[1:]])
        review.main(["grid", f"--runs={folder}", f"--top={TOP}", f"-o{folder / 'review.csv'}"])
        with (folder / "review.csv").open(encoding="utf-8-sig", newline="") as stream:
            top = {row["id"] for row in csv.DictReader(stream)}
    print(f"{len(top & {row['id'] for row in changed})} of the top {TOP} were changed.")


if __name__ == "__main__":
    main()
