"""LLaMA 2's real shapes in 4 bits on a GPU, with random weights: memory and speed on each card.

python -m benchmarks.llama [llama-2-7b ...]

A smaller card is this one, with the rest of its memory taken. The texts fill the model's input.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

import torch

import persuasion
from benchmarks.memory import CARDS
from benchmarks.shapes import SHAPES
from benchmarks.timing import machine
from persuasion.base.console import plain_table
from persuasion.models.random import make_random_model

TEXTS, WORDS = 32, 500


def write_corpus(path: Path) -> None:
    words = random.Random(0).choices(["we", "they", "are", "all", "the"], k=2 * TEXTS * WORDS)
    with path.open("w") as file:
        for at in range(2 * TEXTS):
            text = " ".join(words[at * WORDS : (at + 1) * WORDS])
            split = "train" if at < TEXTS else "validation"
            row = {"text": text, "labels": [("Doubt", "Smears")[at % 2]], "split": split}
            print(json.dumps(row), file=file)


def on_card(gibibytes: int, overrides: list[str]) -> list[str]:
    torch.cuda.empty_cache()
    spare = max(0, torch.cuda.mem_get_info()[1] - gibibytes * 2**30)
    taken = torch.empty(spare, dtype=torch.uint8, device="cuda")
    run = persuasion.run(persuasion.compose(*overrides))
    assert run
    training, peak = run.record.training, run.record.peak_gpu_memory_mb or 0
    return [
        f"{training['token_budget']:,}" + ", checkpointed" * training["gradient_checkpointing"],
        f"{(peak * 1e6 - taken.numel()) / 1e9:.1f}",
        f"{run.record.seconds:.0f}",
    ]


def main(names: list[str]) -> None:
    print(machine())
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            family, shape = SHAPES[name]
            with torch.device("cuda"):
                make_random_model(family, Path(folder, "model"), shape | {"dtype": "bfloat16"})
            write_corpus(corpus := Path(folder, "texts.jsonl"))
            own = [f"model={name}", f"model.name={folder}/model", f"data.train={corpus}"]
            own += ["data=custom", "epochs=1", f"batch_size={TEXTS}", "tracking=false"]
            rows = [
                [f"{card} GB", *on_card(card, [*own, f"output_dir={folder}/{card}"])]
                for card in CARDS
            ]
        print(plain_table([name, "token budget", "peak GB", "seconds"], rows), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["llama-2-7b", "llama-2-13b"])
