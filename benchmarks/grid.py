"""Time a grid of 8 cells on `roberta-large-top`, against the Trainer on all of roberta-large."""

import math
from collections.abc import Sequence
from statistics import median

import persuasion
from benchmarks.contenders import measured
from benchmarks.timing import from_nothing, python, ratio, timed
from persuasion.execution import hardware

SETTINGS = ("recipe=small", "epochs=3", "evaluate=false")
GRID = {
    "style": ["all_lower", "cleaned"],
    "loss": ["bce", "weighted"],
    "head": ["hierarchical", "flat"],
}
CELLS = math.prod(map(len, GRID.values()))
TIMED_EXAMPLES = 64


def trainer_cell(overrides: Sequence[str]) -> list[float]:
    """Return a cell's seconds. A CPU would need half an hour, so a few updates stand for it."""
    stock = [*SETTINGS, "model=roberta-large", *overrides]
    if hardware.device_kind() != "cpu":
        return timed(lambda: measured("cell", *stock), 1)
    settings = persuasion.compose(*stock)
    examples = len(persuasion.load_corpus(settings.data).train) * settings.effective_epochs
    figures = measured("updates", *stock, f"limit={TIMED_EXAMPLES}", "epochs=2")
    return [seconds * examples / figures["examples"] for seconds in figures["epochs"]]


def compare(overrides: Sequence[str]) -> None:
    """Print both times. The Trainer is timed before and after, since a machine's speed drifts."""
    axes = [f"{key}={','.join(values)}" for key, values in GRID.items()]
    cells = trainer_cell(overrides)
    with from_nothing() as runs:
        command = [*SETTINGS, "model=roberta-large-top", *overrides, *axes, f"output_dir={runs}"]
        our_times = timed(lambda: python("persuasion.train", "-m", *command), 1)
    stock = [CELLS * seconds for seconds in cells + trainer_cell(overrides)]
    print(
        f"\nA grid of {CELLS} cells on roberta-large: "
        f"ours {our_times[0]:.0f} s from an empty cache, "
        f"the Trainer an estimated {median(stock):.0f} s; faster by {ratio(stock, our_times)}.",
        flush=True,
    )
