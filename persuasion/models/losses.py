"""A loss is built from the closed training targets, and gives one term per example and label."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import torch
from annotated_types import Interval
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

TINY = 1e-7

Loss = Callable[[Tensor, Tensor], Tensor]  # logits and targets, [N, labels], to [N, labels]


def bce(targets: Tensor) -> Loss:
    """Return plain binary cross-entropy."""
    return partial(binary_cross_entropy_with_logits, reduction="none")


def weighted(targets: Tensor, weights: Tensor | None = None) -> Loss:
    """Scale each label's whole term by all positives / (labels × its positives)."""
    positives = _total(targets, weights)
    weight = positives.sum() / (len(positives) * positives)
    weight = torch.where(positives > 0, weight, 1.0)
    return partial(binary_cross_entropy_with_logits, weight=weight, reduction="none")


def pos_weight(
    targets: Tensor, power: NonNegativeFloat = 0.5, weights: Tensor | None = None
) -> Loss:
    """Scale only a positive's term, by (its label's negatives / positives) ** power."""
    odds = _total(1 - targets, weights).clamp(min=1) / _total(targets, weights).clamp(min=1)
    return partial(binary_cross_entropy_with_logits, pos_weight=odds**power, reduction="none")


def asymmetric(
    targets: Tensor,
    gamma_positive: NonNegativeFloat = 0.0,
    gamma_negative: NonNegativeFloat = 4.0,
    margin: Annotated[float, Interval(ge=0, lt=1)] = 0.05,
) -> Loss:
    """Count easy negatives less, and those under `margin` not at all (Ridnik et al., 2021)."""

    def terms(logits: Tensor, gold: Tensor) -> Tensor:
        # Clamped, since a power under 1 has no gradient at 0, and the logarithm no value.
        missed = (-logits).sigmoid().clamp(min=TINY)
        excess = (logits.sigmoid() - margin).clamp(TINY, 1 - TINY)
        positive = missed**gamma_positive * logsigmoid(logits)
        negative = excess**gamma_negative * torch.log1p(-excess)
        return -(gold * positive + (1 - gold) * negative)

    return terms


def _total(targets: Tensor, weights: Tensor | None) -> Tensor:
    return (targets if weights is None else targets * weights).sum(dim=0)
