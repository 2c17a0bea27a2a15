"""The trainer refuses a user's loss that would silently train something else."""

from typing import Any

import torch
from torch import Tensor

from persuasion.base.errors import UserError
from persuasion.models.losses import Loss


class CheckedLoss:
    """A checked loss calls the loss, and looks at the shape and the parameters of its terms.

    Its `weights` are the loss's own parameters, which are trained with the model's.
    """

    def __init__(self, loss: Loss, name: str, device: torch.device) -> None:
        self.loss, self.name = loss, name
        self.weights: dict[str, torch.nn.Parameter] = {}
        if isinstance(loss, torch.nn.Module):
            parameters = loss.to(device).named_parameters(prefix="loss")
            self.weights = {key: weight for key, weight in parameters if weight.requires_grad}

    def __call__(self, logits: Tensor, targets: Tensor) -> Tensor:
        terms = self.loss(logits, targets)
        if (shape := getattr(terms, "shape", ())) != logits.shape:
            raise UserError(
                f"loss={self.name} gives the shape {[*shape]}. Return a term for each text and "
                'label, as the losses of PyTorch do with reduction="none".'
            )
        if parameters_between(logits, terms) - set(self.weights.values()):
            raise UserError(
                f"loss={self.name} has parameters. To have them trained, return an nn.Module."
            )
        return terms


def parameters_between(start: Tensor | None, end: Tensor) -> set[Tensor]:
    """Return the parameters on which `end` depends, other than through `start`."""
    pending: list[Any] = [end.grad_fn]
    visited: set[Any] = {None} if start is None else {None, start.grad_fn}
    while pending:
        if (step := pending.pop()) not in visited:
            visited.add(step)
            pending += [earlier for earlier, _ in step.next_functions]
    leaves = (getattr(step, "variable", None) for step in visited)
    return {leaf for leaf in leaves if isinstance(leaf, torch.nn.Parameter)}
