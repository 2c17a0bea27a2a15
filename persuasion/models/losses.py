"""Losses: built from the closed training targets, giving one term per example and label."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

Loss = Callable[[Tensor, Tensor], Tensor]  # logits and targets, [N, labels], to [N, labels]


def bce(targets: Tensor) -> Loss:
    return partial(binary_cross_entropy_with_logits, reduction="none")


def weighted(targets: Tensor) -> Loss:
    """Each label's whole term is scaled by all positives / (labels × its positives)."""
    positives = targets.sum(dim=0)
    weight = positives.sum() / (len(positives) * positives)
    weight = torch.where(positives > 0, weight, 1.0)
    return partial(binary_cross_entropy_with_logits, weight=weight, reduction="none")
