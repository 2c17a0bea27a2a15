"""Time our loop and the Hugging Face Trainer in turn, on the same data, threads and precision."""

from statistics import median
from typing import Any

import torch

from benchmarks.contenders import measured
from benchmarks.timing import ratio, timed
from persuasion.base.console import plain_table
from persuasion.execution import hardware
from persuasion.models.pretrained import DTYPES

CONTENDERS = {"paper": "(a) Trainer, paper", "tuned": "(b) Trainer, tuned", "ours": "(c) ours"}
IN_FP32 = "(a) in fp32"


def matrix_rate(precision: str) -> float:
    """Return the FLOP/s of a large matrix product, at its best."""
    device = hardware.device_kind()
    size = 2048 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=device, dtype=DTYPES[precision])
    return 2 * size**3 / min(timed(lambda: (matrix @ matrix)[0, 0].item(), 10))


def in_rounds(ways: dict[str, list[str]], rounds: int) -> dict[str, dict[str, Any]]:
    """Return each way's measurements, with the times of all rounds. A machine's speed drifts."""
    figures = {name: measured(*way) for name, way in ways.items()}
    for _ in range(rounds - 1):
        for name, way in ways.items():
            again = measured(*way)
            for times in again.keys() & {"epochs", "prediction"}:
                figures[name][times] += again[times]
    return figures


def compare(model: str, overrides: list[str], rate: float, rounds: int) -> None:
    ways = {name: [name, f"model={model}", *overrides] for name in CONTENDERS}
    if "precision=bf16" in overrides and hardware.device_kind() == "cpu":  # the Trainer's default
        ways[IN_FP32] = [*ways["paper"], "precision=fp32"]
    by_way = in_rounds(ways, rounds)
    our_figures, examples = by_way["ours"], by_way["ours"]["examples"]
    rows = [
        [
            CONTENDERS.get(name, name),
            f"{examples / median(figures['epochs']):.2f}",
            f"{figures.get('peak_gpu_memory_mb', figures['peak_memory_mb']) / 1000:.2f}",
            "" if figures is our_figures else ratio(figures["epochs"], our_figures["epochs"]),
        ]
        for name, figures in by_way.items()
    ]
    useful = our_figures["operations"] / median(our_figures["epochs"])
    pipeline, predicted = by_way["paper"]["prediction"], our_figures["prediction"]
    print(f"\n{model}, {examples} examples of {our_figures['data']}")
    print(plain_table(["training", "examples/s", "peak GB", "ours is faster by"], rows))
    print(f"Our useful work: {useful / 1e9:.1f} GFLOP/s, {useful / rate:.0%} of the matrix rate.")
    print(
        f"Prediction: pipeline {examples / median(pipeline):.1f} texts/s, "
        f"ours {examples / median(predicted):.1f}; faster by {ratio(pipeline, predicted)}.",
        flush=True,
    )
