"""A schedule gives the share of the peak learning rate, for each update after the warm-up."""

import math
from collections.abc import Callable

Schedule = Callable[[int, int], float]  # from the updates made since the warm-up, and all after it


def linear(step: int, steps: int) -> float:
    return (steps - step) / steps


def cosine(step: int, steps: int) -> float:
    return (1 + math.cos(math.pi * step / steps)) / 2


def constant(step: int, steps: int) -> float:
    return 1.0


def rate_factor(schedule: Schedule, warmup: float, step: int, steps: int) -> float:
    """Return the share of the peak rate, which first rises for the share `warmup` of the steps."""
    rising = math.ceil(warmup * steps)
    return step / rising if step < rising else float(schedule(step - rising, steps - rising))
