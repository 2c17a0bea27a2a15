"""The ranks that share a run."""

from collections.abc import Iterable
from datetime import timedelta
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from persuasion.base.errors import UserError
from persuasion.execution.hardware import device_kind, rank_and_size

# The ranks wait while the first translates, downloads, or waits for another command's training.
# NCCL's own limit is ten minutes. A rank that dies is noticed by whatever started it.
PATIENCE = timedelta(days=7)


@cache
def accelerator() -> Any:
    """Return Accelerate's state of this process: its device, its rank and the number of ranks.

    An `Accelerator` would fix the precision of the whole process, and so clash with a user's own.
    """
    from accelerate import PartialState

    # Without `cpu`, CPU ranks would each train alone.
    made = PartialState(cpu=device_kind() == "cpu", timeout=PATIENCE)
    if made.num_processes != (size := rank_and_size()[1]):
        raise UserError(f"Accelerate sees {made.num_processes} of the {size} processes.")
    return made


def sum_over_ranks(values: Tensor) -> Tensor:
    from accelerate.utils import reduce

    return reduce(values, "sum") if accelerator().num_processes > 1 else values


def sum_gradients(weights: Iterable[nn.Parameter]) -> None:
    """Once an update. Unlike DDP, this lets a rank have no text, or retry its part alone."""
    if accelerator().num_processes == 1:
        return
    sums = []
    for weight in weights:
        if weight.grad is None:
            weight.grad = torch.zeros_like(weight)
        sums.append(torch.distributed.all_reduce(weight.grad, async_op=True))
    for pending in sums:
        pending.wait()
