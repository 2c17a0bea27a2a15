"""Under `recipe.prior_bias`, any untrained head is made to predict the labels' frequencies."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from persuasion.models.backbone import Backbone
from persuasion.models.heads.trial import trial_logits

OFFSET = "prior_offset"


@torch.no_grad()
def start_at_frequencies(head: nn.Module, backbone: Backbone, frequencies: Tensor) -> None:
    """Let the head set its own biases, and shift the logits of one that does not.

    A fixed shift trains exactly as a last bias that started there, since biases have no decay.
    """
    if hasattr(head, "start_at"):
        head.start_at(frequencies)  # type: ignore[operator]
    if _sets_its_own_start(head):
        return
    _shift(head, frequencies.logit() - trial_logits(head, backbone).mean(dim=0))


def load_head(head: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """Load a head's saved weights, with any shift that it was trained under."""
    if OFFSET in weights:
        _shift(head, weights[OFFSET].to(next(head.parameters()).device))
    head.load_state_dict(weights)


def _sets_its_own_start(head: nn.Module) -> bool:
    """Return whether `start_at` is as new as `forward`: an inherited one knows nothing of it."""
    defined = (vars(kind).keys() & {"start_at", "forward"} for kind in type(head).__mro__)
    return "start_at" in next(filter(None, defined))


def _shift(head: nn.Module, offset: Tensor) -> None:
    head.register_buffer(OFFSET, offset)
    head.register_forward_hook(lambda module, _, logits: logits + module.get_buffer(OFFSET))
