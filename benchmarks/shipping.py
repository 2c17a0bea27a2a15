"""Time MiniLM as a run, as its ONNX exports and under a stock pipeline: in bulk and served.

It trains one model in a temporary folder. The texts are all 951 of the 2021 memes, if they are
there, and the scores are of the test split, on which nothing is chosen.
"""

import json
import random
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import persuasion
from benchmarks.contenders import MICRO_BATCH
from benchmarks.load import CLIENTS, served
from benchmarks.timing import in_turn, python, ratio
from persuasion.base.console import plain_table
from persuasion.scoring.metrics import hierarchical_f1

# Its own pooling, which the stock pipeline can express.
SETTINGS = "model=minilm recipe=small recipe.pooling=native lr=2e-4 epochs=3 precision=fp32"
EXPORTS = {"onnx": ["onnx"], "onnx-int8": ["onnx", "--int8"], "pipeline": ["transformers"]}


def in_bulk(models: dict[str, str], stock: str, texts: Sequence[str]) -> dict[str, list[float]]:
    import transformers

    pipeline = transformers.pipeline("text-classification", stock, top_k=None, truncation=True)
    ways: dict[str, Callable[[list[str]], object]] = {
        "pipeline": partial(pipeline, batch_size=MICRO_BATCH),
        **{name: persuasion.load(path).predict for name, path in models.items()},
    }

    def shuffled(name: str) -> None:  # or ours would remember the tokens
        ways[name](random.sample(texts, len(texts)))

    return in_turn({name: partial(shuffled, name) for name in ways})


def through_a_server(model: str, texts: Sequence[str], size: int) -> list[float]:
    parts = (texts[start : start + size] for start in range(0, len(texts), size))
    bodies = [json.dumps({"texts": list(part)}).encode() for part in parts]
    with served(model) as (post, _), ThreadPoolExecutor(CLIENTS) as pool:

        def ask() -> None:
            assert {status for status, _ in pool.map(post, bodies)} == {200}

        return in_turn({"server": ask})["server"]


def compare() -> None:
    with tempfile.TemporaryDirectory() as folder:
        overrides = ["tracking=false", f"output_dir={folder}"]
        settings = persuasion.compose(*SETTINGS.split(), *overrides)
        run, corpus = persuasion.run(settings), persuasion.load_corpus(settings.data)
        assert run
        models = {"run": str(run.path)} | {name: str(Path(folder, name)) for name in EXPORTS}
        for name, flags in EXPORTS.items():
            python("persuasion.export", models["run"], "-o", models[name], "--to", *flags)
        stock, scored = models.pop("pipeline"), corpus.held_out[corpus.headline]
        texts = [
            text for split in (corpus.train, *corpus.held_out.values()) for text in split.texts
        ]

        bulk, rows = in_bulk(models, stock, texts), []
        gold = corpus.taxonomy.encode(scored.gold)
        for name, times in bulk.items():
            predicted = persuasion.load(models.get(name, run.path)).judge(scored.texts)[1]
            score = hierarchical_f1(corpus.taxonomy, gold, predicted)
            rate = len(texts) / median(times)
            rows.append([name, f"{rate:.0f}", ratio(bulk["pipeline"], times), f"{score:.4f}"])
        title = f"{len(texts)} texts of {corpus.name}"
        print("", plain_table([title, "texts/s", "times the pipeline", "hF1"], rows), sep="\n")

        rows = []
        for name, size in ((name, size) for name in ("onnx", "onnx-int8") for size in (1, 8)):
            times = through_a_server(models[name], texts, size)
            rate = len(texts) / median(times)
            rows.append([name, str(size), f"{rate:.0f}", ratio(bulk[name], times)])
        header = [f"{CLIENTS} clients", "texts a request", "texts/s", "share of bulk"]
        print("", plain_table(header, rows), sep="\n")
