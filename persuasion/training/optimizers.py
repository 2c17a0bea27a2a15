"""An optimiser is built from groups of weights, each with its `lr` and `weight_decay`.

Torch is imported late, since a finished run has these functions' options checked without it.
"""

from typing import TYPE_CHECKING, Annotated, Any

from annotated_types import Interval
from pydantic import PositiveFloat

from persuasion.base.errors import UserError
from persuasion.config import parts
from persuasion.config.settings import Settings

if TYPE_CHECKING:
    from torch.nn import Parameter
    from torch.optim import Optimizer

Groups = list[dict[str, Any]]
Decay = Annotated[float, Interval(ge=0, lt=1)]


def adamw(
    groups: Groups,
    beta1: Decay = 0.9,
    beta2: Decay = 0.999,
    eps: PositiveFloat = 1e-8,
    fast: bool = True,
) -> "Optimizer":
    from torch.optim import AdamW

    return AdamW(groups, betas=(beta1, beta2), eps=eps, fused=fast or None)


def adafactor(groups: Groups) -> "Optimizer":
    from torch.optim import Adafactor

    return Adafactor(groups)


def sgd(groups: Groups, momentum: Decay = 0.9) -> "Optimizer":
    from torch.optim import SGD

    return SGD(groups, momentum=momentum)


def make_optimizer(weights: "dict[str, Parameter]", settings: Settings) -> "Optimizer":
    """Build the run's optimiser, with no decay for biases and norms, the weights with one axis."""
    from torch.optim import Optimizer

    recipe = settings.recipe
    by_rates: dict[tuple[float, float], list[Parameter]] = {}
    for name, weight in weights.items():
        factor = recipe.head_lr_factor if name.startswith(("head.", "loss.")) else 1.0
        decay = recipe.weight_decay if weight.ndim > 1 else 0.0
        by_rates.setdefault((settings.effective_lr * factor, decay), []).append(weight)
    groups = [
        {"params": group, "lr": lr, "weight_decay": decay}
        for (lr, decay), group in by_rates.items()
    ]
    build = parts.bind_accepted(parts.bind_options(settings.optimizer), fast=settings.fast)
    if not isinstance(optimizer := build(groups), Optimizer):
        raise UserError(f"optimizer={settings.optimizer['name']} must return a torch optimiser.")
    return optimizer
