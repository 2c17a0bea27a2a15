"""The device and precision in use, and the ranks that share a run."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def device_kind() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def real_precision(requested: str) -> str:
    if requested != "auto":
        return requested
    native = device_kind() == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return "bf16" if native else "fp32"


@cache
def accelerator() -> Any:
    from accelerate import Accelerator

    # Without `cpu=True`, CPU ranks would each train alone.
    return Accelerator(
        cpu=device_kind() == "cpu", mixed_precision="no", gradient_accumulation_steps=1
    )


def sum_over_ranks(values: Tensor) -> Tensor:
    return accelerator().reduce(values, "sum") if accelerator().num_processes > 1 else values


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
