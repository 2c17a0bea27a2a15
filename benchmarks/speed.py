"""Our loop against the Hugging Face Trainer, in turn, on the same data, threads and precision."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import torch

from benchmarks.contenders import timed
from benchmarks.shapes import SHAPES
from persuasion.base.console import plain_table
from persuasion.execution import hardware
from persuasion.models.pretrained import DTYPES
from persuasion.models.random import make_random_model

CONTENDERS = {"paper": "(a) Trainer, paper", "tuned": "(b) Trainer, tuned", "ours": "(c) ours"}
GRID = {
    "style": ["all_lower", "cleaned"],
    "loss": ["bce", "weighted"],
    "head": ["hierarchical", "flat"],
}


def python(*arguments: str) -> str:
    done = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def matrix_rate() -> float:
    """FLOP/s of a large matrix product, at its best."""
    device = hardware.device_kind()
    size = 2048 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=device, dtype=DTYPES[hardware.real_precision("auto")])
    return 2 * size**3 / min(timed(lambda: (matrix @ matrix)[0, 0].item(), 10))


def ratio(slower: list[float], faster: list[float]) -> str:
    low, high = min(slower) / max(faster), max(slower) / min(faster)
    return f"{median(slower) / median(faster):.2f} ({low:.2f} to {high:.2f})"


def compare(model: str, overrides: list[str], rate: float) -> None:
    found: dict[str, dict[str, Any]] = {
        name: json.loads(
            python("benchmarks.contenders", name, f"model={model}", *overrides).splitlines()[-1]
        )
        for name in CONTENDERS
    }
    ours, examples = found["ours"], found["ours"]["examples"]
    rows = [
        [
            CONTENDERS[name],
            f"{examples / median(one['epochs']):.2f}",
            f"{one.get('peak_gpu_memory_mb', one['peak_memory_mb']) / 1000:.2f}",
            "" if one is ours else ratio(one["epochs"], ours["epochs"]),
        ]
        for name, one in found.items()
    ]
    useful = ours["operations"] / median(ours["epochs"])
    pipeline, predicted = found["paper"]["prediction"], ours["prediction"]
    print(f"\n{model}, {examples} examples of {ours['data']}")
    print(plain_table(["training", "examples/s", "peak GB", "ours is faster by"], rows))
    print(f"Our useful work: {useful / 1e9:.1f} GFLOP/s, {useful / rate:.0%} of the matrix rate.")
    print(
        f"Prediction: pipeline {examples / median(pipeline):.1f} texts/s, "
        f"ours {examples / median(predicted):.1f}; faster by {ratio(pipeline, predicted)}.",
        flush=True,
    )


def compare_grids(overrides: list[str]) -> None:
    start = time.perf_counter()
    for values in itertools.product(*GRID.values()):
        python("benchmarks.contenders", "cell", *overrides, f"style={values[0]}")
    stock = time.perf_counter() - start

    axes = [f"{key}={','.join(values)}" for key, values in GRID.items()]
    with tempfile.TemporaryDirectory() as folder:
        store = {"MLFLOW_TRACKING_URI": f"sqlite:///{Path(folder, 'mlflow.db')}"}
        os.environ.update(store)
        start = time.perf_counter()
        python("persuasion.train", "-m", *overrides, *axes, f"output_dir={folder}")
        ours = time.perf_counter() - start
    print(f"\nThe 8-cell grid, whole processes ({' '.join(overrides)})")
    print(f"Eight Trainer runs {stock:.0f} s, ours {ours:.0f} s; faster by {stock / ours:.2f}.")


@contextmanager
def weights(model: str, random: bool) -> Iterator[list[str]]:
    """The overrides that give the model random weights, if they are asked for."""
    if not random:
        yield []
        return
    os.environ["HF_HUB_OFFLINE"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        family, shape = SHAPES[model]
        make_random_model(family, Path(folder), shape)
        yield [f"model.name={folder}", "model.quantize=false", "tracking=false"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="MiniLM only, and no grid")
    parser.add_argument("--models", nargs="*", default=["bert-base", "xlm-r-base", "smollm2"])
    parser.add_argument("--examples", type=int, help="per epoch; default 128, or all on a GPU")
    parser.add_argument("--repeats", type=int, default=3, help="epochs, each timed")
    parser.add_argument(
        "--random", action="store_true", help="random weights of the real shapes: no hub, no MLflow"
    )
    parser.add_argument("--no-grid", action="store_true")
    options = parser.parse_args()
    if options.random and (unknown := set(options.models) - set(SHAPES)):
        parser.error(f"--random has no shape for {min(unknown)}. It knows {', '.join(SHAPES)}.")

    device, rate = hardware.device_kind(), matrix_rate()
    print(
        f"{device}, {torch.get_num_threads()} threads, {hardware.real_precision('auto')}; "
        f"matrix products run at {rate / 1e9:.1f} GFLOP/s."
    )
    limit = f"limit={options.examples or (128 if device == 'cpu' else 'null')}"
    for model in ["minilm"] if options.quick else options.models:
        with weights(model, options.random) as own:
            compare(model, [limit, f"epochs={options.repeats}", "head=flat", *own], rate)
    if not (options.quick or options.no_grid):
        with weights("minilm", options.random) as own:
            compare_grids(["model=minilm", limit, "epochs=2", *own])


if __name__ == "__main__":
    main()
