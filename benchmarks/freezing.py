"""Time int8 on frozen layers: `roberta-large-top` labels the validation memes of 2021."""

from functools import partial
from statistics import median

import persuasion
from benchmarks.grid import SETTINGS
from benchmarks.timing import from_nothing, in_turn, machine, ratio


def main() -> None:
    with from_nothing() as runs:
        few = ["data=semeval2021", "model=roberta-large-top", "limit=8", "tracking=false"]
        run = persuasion.run(settings := persuasion.compose(*SETTINGS, *few, f"output_dir={runs}"))
        assert run
        texts = persuasion.load_corpus(settings.data).validation.texts
        models = {name: persuasion.load(run.path, precision=name) for name in ("fp32", "int8")}
        times = in_turn({name: partial(model.score, texts) for name, model in models.items()})
    rates = ", ".join(
        f"{len(texts) / median(seconds):.1f} in {name}" for name, seconds in times.items()
    )
    print(f"{machine()}\nTexts a second: {rates}; faster by {ratio(*times.values())}.")


if __name__ == "__main__":
    main()
