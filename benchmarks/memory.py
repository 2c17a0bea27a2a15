"""Measure LLaMA's memory on a narrow copy of each size, and compute the real model's from that.

A copy has the real depth and a sixteenth of every width, and trains in 4 bits and bf16.
"""

import tempfile
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
import transformers

import persuasion
from benchmarks.shapes import SHAPES
from persuasion.base import console
from persuasion.config.settings import Settings
from persuasion.hub import Pretrained
from persuasion.models.batch import Batch
from persuasion.models.network import Network
from persuasion.models.random import make_random_model
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.training.memory import GPU_TOKENS, TokenCost, choose_budget, token_cost
from persuasion.training.model_size import size_of

NARROWER = 16
WIDTHS = ("hidden_size", "intermediate_size")
HEADS = ("num_attention_heads", "num_key_value_heads")
TEXT = list(range(4, 36))
CARDS = (24, 48, 80)  # GiB
CUDA_ITSELF = 0.6e9


def peak(model: Network, rows: int) -> int:
    """Return the most bytes that one forward and backward pass holds at once, by the allocator."""
    model.zero_grad()
    batch = Batch.of([[0]] * rows, [TEXT], model.pad, model.device)
    if model.device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        model(batch).logits.sum().backward()
        return torch.cuda.max_memory_allocated()
    with torch.profiler.profile(profile_memory=True) as profile:
        model(batch).logits.sum().backward()
    results: Any = profile.profiler
    changes = [event for event in results.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in changes))


def per_token(model: Network) -> float:
    return (peak(model, 4) - peak(model, 2)) / (2 * len(TEXT))


def measure(name: str, folder: Path) -> tuple[TokenCost, TokenCost]:
    """Return what the copy takes, and what training expects it to take."""
    family, shape = SHAPES[name]
    narrow = shape | {key: shape[key] // NARROWER for key in WIDTHS}
    make_random_model(family, folder, narrow | {key: shape[key] // 8 for key in HEADS})
    overrides = [f"model.name={folder}", f"model.lora.rank={64 // NARROWER}", "precision=bf16"]
    system: Any = TrainingPlan(
        persuasion.compose(f"model={name}", "data=demo", *overrides)
    ).new_system()
    system.assemble(system.source)
    expected, plain = token_cost(system.model, TEXT), per_token(system.model)
    system.model.backbone.checkpoint_gradients()
    return TokenCost(plain, per_token(system.model)), expected


def on_card(gibibytes: int, weight_bytes: int, expected: TokenCost) -> str:
    if (room := gibibytes * 2**30 - CUDA_ITSELF - weight_bytes) < 0:
        return "no room"
    full_width = TokenCost(*(NARROWER * cost for cost in expected))
    tokens, checkpoints = choose_budget(full_width, room, 512, GPU_TOKENS, Settings())
    return f"{tokens:,}" + (", checkpointed" if checkpoints else "")


def main() -> None:
    rows = []
    for name in ("llama-2-7b", "llama-2-13b", "llama-2-70b"):
        with tempfile.TemporaryDirectory() as folder, console.command():
            measured, expected = measure(name, Path(folder, "narrow"))
            family, shape = SHAPES[name]
            transformers.AutoConfig.for_model(family, **shape).save_pretrained(folder)
            settings = persuasion.compose(f"model={name}")
            weight_bytes = size_of(
                Pretrained(folder, None, name), settings.model, "bf16"
            ).in_training
        rows.append(
            [
                name,
                *(
                    " / ".join(f"{size / 1e3:.0f}" for size in cost)
                    for cost in (measured, expected)
                ),
                " / ".join(f"{NARROWER * size / 1e6:.2f}" for size in measured),
                console.gigabytes(weight_bytes),
                *(on_card(card, weight_bytes, expected) for card in CARDS),
            ]
        )
    header = ["model", "copy, kB", "expected, kB", "real, MB", "weights and optimiser"]
    print("Activations for one token, plain / checkpointed; and the token budget on each card.")
    print(console.plain_table([*header, *(f"{card} GB" for card in CARDS)], rows))


if __name__ == "__main__":
    main()
