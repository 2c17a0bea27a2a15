"""AdamW and its learning-rate schedule."""

import math

import torch

from persuasion.config import Settings
from persuasion.models.classifier import Classifier


def make_optimizer(model: Classifier, settings: Settings) -> torch.optim.AdamW:
    """Biases and norms, the weights with one axis, get no decay."""
    recipe = settings.recipe
    groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, weight in model.trainable().items():
        factor = recipe.head_lr_factor if name.startswith("head.") else 1.0
        decay = recipe.weight_decay if weight.ndim > 1 else 0.0
        groups.setdefault((settings.effective_lr * factor, decay), []).append(weight)
    return torch.optim.AdamW(
        [
            {"params": weights, "peak_lr": lr, "weight_decay": decay}
            for (lr, decay), weights in groups.items()
        ],
        fused=settings.fast or None,
    )


def set_learning_rates(
    optimizer: torch.optim.Optimizer, step: int, steps: int, warmup: float
) -> None:
    """Linear up over the first `warmup` share of the steps, then linear down to 0."""
    rising = math.ceil(warmup * steps)
    factor = step / rising if step < rising else (steps - step) / (steps - rising)
    for group in optimizer.param_groups:
        group["lr"] = group["peak_lr"] * factor
