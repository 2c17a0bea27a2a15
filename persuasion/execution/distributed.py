"""This module knows this process's place among the ranks of a run, and its device."""

from datetime import timedelta
from functools import cache
from typing import Any

import torch
from torch import Tensor

from persuasion.base.errors import UserError
from persuasion.execution.hardware import device_kind, rank_and_size
from persuasion.execution.sharing import least_used_gpu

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
    state = PartialState(cpu=device_kind() == "cpu", timeout=PATIENCE)
    if state.num_processes != (size := rank_and_size()[1]):
        raise UserError(f"Accelerate sees {state.num_processes} of the {size} processes.")
    return state


@cache
def process_device() -> torch.device:
    """Return the device on which this process puts its models: of several GPUs, the least used."""
    if rank_and_size()[1] > 1:
        return torch.device(accelerator().device)
    if (kind := device_kind()) != "cuda":
        return torch.device(kind)
    # A program that has chosen another GPU than the first keeps its choice.
    torch.cuda.set_device(index := torch.cuda.current_device() or least_used_gpu())
    return torch.device(kind, index)


def sum_over_ranks(values: Tensor) -> Tensor:
    """Return the sum of every rank's values. All ranks must call it together."""
    from accelerate.utils import reduce

    return reduce(values, "sum") if accelerator().num_processes > 1 else values
