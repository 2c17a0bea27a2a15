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


def write_texts(path: Path) -> Path:
    draw = random.Random(path.name).choices
    texts = (" ".join(draw(["we", "they", "are", "all", "the"], k=WORDS)) for _ in range(TEXTS))
    rows = [{"text": text, "labels": draw(["Doubt", "Smears"])} for text in texts]
    path.write_text(json.dumps(rows))
    return path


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
            own = [f"model={name}", f"model.name={folder}/model", "data=custom", "tracking=false"]
            own += ["recipe=paper", "epochs=1", f"batch_size={TEXTS}"]
            for split in ("train", "validation"):
                own.append(f"data.{split}={write_texts(Path(folder, f'{split}.json'))}")
            rows = [
                [f"{card} GB", *on_card(card, [*own, f"output_dir={folder}/{card}"])]
                for card in CARDS
            ]
        print(plain_table([name, "token budget", "peak GB", "seconds"], rows), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["llama-2-7b", "llama-2-13b"])
