"""Under `recipe.prior_bias`, any untrained head is made to predict the labels' frequencies."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

OFFSET = "prior_offset"
PROBES = 16


@torch.no_grad()
def start_at_frequencies(head: nn.Module, width: int, frequencies: Tensor) -> None:
    """Let the head set its own biases, and shift the logits of one that does not.

    A fixed shift trains exactly as a last bias that started there, since biases have no decay.
    """
    if hasattr(head, "start_at"):
        head.start_at(frequencies)  # type: ignore[operator]
    if _sets_its_own_start(head):
        return
    # Opposite vectors leave only the bias of a linear head, and unlike zeros can be normalised.
    probes = torch.randn(PROBES, width, generator=torch.Generator().manual_seed(0)) / width**0.5
    was_training = head.training
    untrained = head.eval()(torch.cat([probes, -probes]).to(frequencies.device)).mean(dim=0)
    _shift(head.train(was_training), frequencies.logit() - untrained)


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
