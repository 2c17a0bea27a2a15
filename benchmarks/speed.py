"""Time where people wait: training, a grid, bulk labelling and one text. `make bench` runs it."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import grid, shipping, start_up, training
from benchmarks.shapes import SHAPES
from benchmarks.timing import machine
from persuasion.config.settings import PRECISIONS
from persuasion.execution import hardware
from persuasion.models.random import make_random_model

PARTS = ("training", "grid", "labelling", "start-up")


@contextmanager
def weights(model: str, random: bool) -> Iterator[list[str]]:
    """Yield the overrides that give the model random weights, if they are asked for."""
    if not random:
        yield []
        return
    os.environ["HF_HUB_OFFLINE"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        family, shape = SHAPES[model]
        make_random_model(family, Path(folder), shape)
        yield [f"model.name={folder}", "model.quantize=false", "tracking=false"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--quick", action="store_true", help="only the training of MiniLM")
    parser.add_argument("--models", nargs="*", default=["bert-base", "xlm-r-base", "smollm2"])
    parser.add_argument("--examples", type=int, help="per epoch; default 128, or 7000 on a GPU")
    parser.add_argument("--repeats", type=int, default=3, help="epochs, each timed")
    parser.add_argument("--rounds", type=int, default=1, help="of all the ways of training in turn")
    parser.add_argument("--precision", choices=PRECISIONS, default="auto", help="of training")
    parser.add_argument(
        "--random",
        action="store_true",
        help="training and the grid, on random weights of the real shapes: no hub, no MLflow",
    )
    options = parser.parse_args()
    if options.quick:
        options.only, options.models = ["training"], ["minilm"]
    if options.random:
        options.only = set(options.only) & {"training", "grid"}
        if unknown := set(options.models) - set(SHAPES):
            parser.error(f"--random has no shape for {min(unknown)}. It knows {', '.join(SHAPES)}.")
    return options


def main() -> None:
    options = arguments()
    precision = hardware.real_precision(options.precision)
    rate = training.matrix_rate(precision)
    print(f"{machine()}\nIn {precision}, matrix products run at {rate / 1e9:.1f} GFLOP/s.")
    if "training" in options.only:
        examples = options.examples or (128 if hardware.device_kind() == "cpu" else 7000)
        common = [f"limit={examples}", f"epochs={options.repeats}", "head=flat"]
        for model in options.models:
            with weights(model, options.random) as overrides:
                training.compare(
                    model, [*common, f"precision={precision}", *overrides], rate, options.rounds
                )
    if "grid" in options.only:
        with weights("roberta-large", options.random) as overrides:
            grid.compare([f"precision={precision}", *overrides])
    if "labelling" in options.only:
        shipping.compare()
    if "start-up" in options.only:
        start_up.compare()


if __name__ == "__main__":
    main()
