"""What frozen layers save in training, and what int8 saves on them, on the 2021 memes.

python -m benchmarks.freezing [--only int8|training]
"""

import argparse
from functools import partial
from statistics import median

import persuasion
from benchmarks.grid import SETTINGS
from benchmarks.timing import from_nothing, in_turn, machine, python, ratio, timed


def in_int8(common: list[str]) -> None:
    settings = persuasion.compose(*common, "model=roberta-large-top", "limit=8", "tracking=false")
    run, texts = persuasion.run(settings), persuasion.load_corpus(settings.data).validation.texts
    assert run
    models = {one: persuasion.load(run.path, precision=one) for one in ("fp32", "int8")}
    times = in_turn({one: partial(model.score, texts) for one, model in models.items()})
    rates = ", ".join(f"{len(texts) / median(own):.1f} in {one}" for one, own in times.items())
    print(f"roberta-large-top, texts/s: {rates}; faster by {ratio(*times.values())}.", flush=True)


def training(common: list[str]) -> None:
    def seconds(*own: str) -> float:
        return timed(partial(python, "persuasion.train", *common, "model=bert-base", *own), 1)[0]

    frozen = ["model.freeze=10", "lr=2e-4"]
    cold, warm, whole = seconds(*frozen), seconds(*frozen, "seed=1"), seconds()
    print(
        f"bert-base: whole {whole:.0f} s; on 10 frozen layers {cold:.0f} s with an empty cache, "
        f"and {warm:.0f} s with a warm one, {whole / warm:.2f} times as fast."
    )


def main() -> None:
    parts = {"int8": in_int8, "training": training}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    print(machine())
    for name in [only] if only else parts:
        with from_nothing() as runs:
            parts[name]([*SETTINGS, "data=semeval2021", f"output_dir={runs}"])


if __name__ == "__main__":
    main()
