"""What int8 saves on frozen layers: `roberta-large-top` labels the validation memes of 2021."""

from functools import partial
from statistics import median

import persuasion
from benchmarks.grid import SETTINGS
from benchmarks.timing import from_nothing, in_turn, machine, ratio


def main() -> None:
    with from_nothing() as runs:
        own = ["data=semeval2021", "model=roberta-large-top", "limit=8", "tracking=false"]
        run = persuasion.run(settings := persuasion.compose(*SETTINGS, *own, f"output_dir={runs}"))
        assert run
        texts = persuasion.load_corpus(settings.data).validation.texts
        models = {one: persuasion.load(run.path, precision=one) for one in ("fp32", "int8")}
        times = in_turn({one: partial(model.score, texts) for one, model in models.items()})
    rates = ", ".join(f"{len(texts) / median(own):.1f} in {one}" for one, own in times.items())
    print(f"{machine()}\nTexts a second: {rates}; faster by {ratio(*times.values())}.")


if __name__ == "__main__":
    main()
