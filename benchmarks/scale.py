"""Time reading, batching and scoring 70,000 rows, and ten times as many. No model runs."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from persuasion import read_examples, semeval
from persuasion.base.console import plain_table
from persuasion.base.files import RESOURCES
from persuasion.data.examples import Split
from persuasion.data.record_writers import write_records
from persuasion.execution.usage import Usage
from persuasion.scoring import intervals, metrics, thresholds
from persuasion.scoring.objective import HF1

SIZES = (70_000, 700_000)


def measure(path: str) -> dict[str, float]:
    from persuasion.models.batch import Packing
    from persuasion.training import batching

    taxonomy = semeval()
    with Usage() as usage:
        started = time.perf_counter()
        split = Split.of(read_examples(path, taxonomy))
        loaded = time.perf_counter()

        lengths = [len(text.split()) + 2 for text in split.texts]
        for update in batching.updates(len(split), 128, seed=0, epoch=0):
            list(batching.micro_batches(update, lengths, 1024, Packing.TIGHT))
        batched = time.perf_counter()

        gold = taxonomy.encode(split.gold)
        noise = np.random.default_rng(0).random(gold.shape, dtype=np.float32)
        scores = (noise * (gold + np.float32(0.3))).astype(np.float32)
        predicted = thresholds.decide(taxonomy, scores, thresholds.shared(taxonomy, scores, gold))
        metrics.all_metrics(taxonomy, gold, predicted)
        intervals.interval(HF1, taxonomy, gold, predicted)
        ended = time.perf_counter()
        return {
            "read s": loaded - started,
            "batch s": batched - loaded,
            "score s": ended - batched,
            "total s": ended - started,
            "peak MB": usage.so_far()["peak_memory_mb"],
        }


def main() -> None:
    memes = list(read_examples(RESOURCES / "demo" / "train.jsonl"))
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            path = Path(folder, f"{size}.csv")
            rows = ((n, memes[n % len(memes)]) for n in range(size))
            records = (
                {"id": str(n), "text": f"{meme.text} {n}", "labels": meme.labels}
                for n, meme in rows
            )
            write_records(records, path, "csv")
            line = [sys.executable, "-m", "benchmarks.scale", str(path)]
            costs.append(json.loads(subprocess.check_output(line)))
    table = [
        [f"{size:,}", *(f"{figure:.1f}" for figure in cost.values())]
        for size, cost in zip(SIZES, costs, strict=True)
    ]
    table.append(["ratio", *(f"{costs[1][key] / costs[0][key]:.1f}" for key in costs[0])])
    print(plain_table(["rows", *costs[0]], table))


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1])))
    else:
        main()
