"""Time the reading of a large file, in each streamed format.

python -m benchmarks.reading [--rows 700000] [--against CHECKOUT]

`--against` names another checkout of the project, which reads the same files in turn.
"""

import argparse
import csv
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from persuasion import read_examples, semeval
from persuasion.base.console import plain_table
from persuasion.base.files import RESOURCES

TIMED = """
import sys, time
from persuasion import read_examples, semeval
import pyarrow.parquet
start = time.process_time()
rows = len(list(read_examples(sys.argv[1], semeval(), need_labels=True)))
print(rows, time.process_time() - start)
"""
ROUNDS = 3


def write_files(folder: Path, size: int) -> list[Path]:
    memes = list(read_examples(RESOURCES / "demo" / "train.jsonl"))
    draw, leaves = random.Random(0), semeval().leaves
    rows = [
        {"id": str(n), "text": f"{meme.text} {n}", "labels": draw.sample(leaves, n % 4)}
        for n, meme in enumerate(draw.choices(memes, k=size))
    ]
    paths = [folder / f"rows.{suffix}" for suffix in ("csv", "jsonl", "json", "parquet")]
    with paths[0].open("w", encoding="utf-8", newline="") as stream:
        cells = ([row["id"], row["text"], ";".join(row["labels"])] for row in rows)
        csv.writer(stream).writerows([["id", "text", "labels"], *cells])
    paths[1].write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    paths[2].write_text(json.dumps(rows, indent=2, ensure_ascii=False), encoding="utf-8")
    pd.DataFrame(rows).to_parquet(paths[3])
    return paths


def seconds(checkout: Path, file: Path, size: int) -> float:
    command = [sys.executable, "-c", TIMED, str(file)]
    rows, duration = subprocess.check_output(command, cwd=checkout, text=True).split()
    assert int(rows) == size
    return float(duration)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=700_000)
    parser.add_argument("--against", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    checkouts, table = [Path(__file__).parents[1], *options.against], []
    with tempfile.TemporaryDirectory() as folder:
        for file in write_files(Path(folder), options.rows):
            rounds = [
                [seconds(checkout, file, options.rows) for checkout in checkouts]
                for _ in range(ROUNDS)
            ]
            table.append(
                [file.suffix, *(f"{min(times):.1f} s" for times in zip(*rounds, strict=True))]
            )
    print(plain_table(["format", "here", *map(str, options.against)], table))


if __name__ == "__main__":
    main()
