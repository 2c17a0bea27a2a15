"""A new head is tried on made-up vectors, to see what it gives before any training."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from persuasion.base.errors import UserError
from persuasion.models.backbone import Backbone
from persuasion.models.heads import reads_tokens, run_head

PROBES, TOKENS = 16, 8


@torch.no_grad()
def trial_logits(head: nn.Module, backbone: Backbone, padding: int = 0) -> Tensor:
    """Return the head's logits for small random inputs and their opposites, [2 × PROBES, labels].

    Opposite vectors leave only the bias of a linear head, and unlike zeros can be normalised.
    """
    generator, device = torch.Generator().manual_seed(0), next(head.parameters()).device

    def probes(*shape: int) -> Tensor:
        values = torch.randn(PROBES, *shape, generator=generator) / shape[-1] ** 0.5
        return torch.cat([values, -values]).to(device)

    inputs = [probes(backbone.width)]
    if reads_tokens(head):
        states = pad(probes(TOKENS, backbone.token_width), (0, 0, 0, padding))
        inputs += [states, states.any(dim=2)]
    was_training = head.training
    logits, _ = run_head(head.eval(), *inputs)
    head.train(was_training)
    return logits


def require_use_of_mask(head: nn.Module, backbone: Backbone, name: str) -> None:
    """Raise if padding changes the logits, so that a text's would depend on its neighbours."""
    if reads_tokens(head):
        alone, padded = (trial_logits(head, backbone, padding) for padding in (0, TOKENS))
        if not torch.allclose(alone, padded, atol=1e-5):
            raise UserError(
                f"head={name} gives other logits if its states are padded. Leave out the tokens "
                "whose mask is false."
            )
