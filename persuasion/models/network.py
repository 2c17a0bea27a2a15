"""A backbone and a head make up the network that trains."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from persuasion.models.backbone import Backbone
from persuasion.models.batch import Batch
from persuasion.models.heads import Head, reads_tokens, run_head


class NetworkOutput(NamedTuple):
    """A network gives these for a batch of N texts in R rows."""

    logits: Tensor  # [N, labels]
    vectors: Tensor  # [N, D]
    states: Tensor  # [R, L, D], complete only if the backbone `needs_every_token`
    token_logits: Tensor | None  # [N, longest text, labels], from an evidence head


class Network(nn.Module):
    """A network turns a batch into logits. The backbone computes in `compute`, the head in fp32."""

    def __init__(
        self, backbone: Backbone, head: Head, pad: int, compute: torch.dtype = torch.float32
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.pad, self.compute = backbone, head, pad, compute
        self.reads_tokens = reads_tokens(head)
        backbone.needs_every_token |= self.reads_tokens

    @property
    def device(self) -> torch.device:
        return next(self.head.parameters()).device

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def forward(self, batch: Batch) -> NetworkOutput:
        vectors, states = self.encoded(batch)  # [N, D], [R, L, D]
        vectors = vectors.float()
        tokens = batch.by_text(states.float()) if self.reads_tokens else ()
        logits, token_logits = run_head(self.head, vectors, *tokens)
        return NetworkOutput(logits, vectors, states, token_logits)

    def encoded(self, batch: Batch) -> tuple[Tensor, Tensor]:
        with self.autocast():
            return self.backbone.with_states(batch)

    def autocast(self) -> torch.autocast:
        # Accelerate's own is fixed for a process, and a sweep may change precision.
        return torch.autocast(self.device.type, torch.bfloat16, self.compute == torch.bfloat16)

    def unchanging_weights(self) -> torch.autocast:
        """Return a block in which the weights are rounded to bf16 once, and not for each batch."""
        # Torch keeps its rounded copies until the outermost block ends, even a disabled one.
        return torch.autocast(self.device.type, torch.bfloat16, enabled=False)
