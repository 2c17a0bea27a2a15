"""Gradients are summed over the ranks once an update, in buckets, during the backward pass.

Unlike DistributedDataParallel, this lets a rank have no text, or retry its part of an update alone.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

BUCKET_BYTES = 25 * 2**20  # as in DistributedDataParallel


class GradientSum:
    """Every rank sends the same buckets in the same order, from the last layer to the first."""

    def __init__(self, weights: Iterable[nn.Parameter], ranks: int) -> None:
        self._buckets = _in_buckets(reversed(list(weights))) if ranks > 1 else []
        self._sent: list[tuple[Tensor, Any]] = []  # each bucket's values, and their sum to come

    def last_backward(self, loss: Tensor) -> None:
        """Run an update's last backward pass, and send each bucket as soon as it is complete."""
        complete: set[Tensor] = set()

        def send_if_complete(weight: Tensor) -> None:
            complete.add(weight)
            while self._unsent and complete.issuperset(self._unsent[0]):
                self._send_next()

        with ExitStack() as hooks:
            for weight in (weight for bucket in self._unsent for weight in bucket):
                hooks.enter_context(weight.register_post_accumulate_grad_hook(send_if_complete))
            loss.backward()

    def finish(self) -> None:
        """Send what is left, and set each weight's gradient to its sum over the ranks."""
        while self._unsent:
            self._send_next()
        for bucket in self._buckets:
            values, pending = self._sent.pop(0)
            pending.wait()
            sums = values.split([weight.numel() for weight in bucket])
            for weight, summed in zip(bucket, sums, strict=True):
                weight.grad = torch.empty_like(weight).copy_(summed.view(weight.shape))

    @property
    def _unsent(self) -> list[list[nn.Parameter]]:
        return self._buckets[len(self._sent) :]

    def _send_next(self) -> None:
        bucket = self._unsent[0]
        gradients = [
            torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in bucket
        ]
        values = torch.cat([gradient.flatten() for gradient in gradients])
        self._sent.append((values, torch.distributed.all_reduce(values, async_op=True)))
        for weight in bucket:
            weight.grad = None


def _in_buckets(weights: Iterable[nn.Parameter]) -> list[list[nn.Parameter]]:
    buckets: list[list[nn.Parameter]] = []
    room = 0
    for weight in weights:
        if weight.nbytes > room:
            buckets.append([])
            room = BUCKET_BYTES
        buckets[-1].append(weight)
        room -= weight.nbytes
    return buckets
