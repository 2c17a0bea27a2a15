"""A backbone and a head make up the network that trains."""

import torch
from torch import Tensor, nn

from persuasion.models.backbone import Backbone
from persuasion.models.batch import Batch
from persuasion.models.heads import Head
from persuasion.models.heads.evidence import EvidenceHead


class Network(nn.Module):
    """A network turns a batch into logits. The backbone computes in `compute`, the head in fp32."""

    def __init__(
        self, backbone: Backbone, head: Head, pad: int, compute: torch.dtype = torch.float32
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.pad, self.compute = backbone, head, pad, compute

    @property
    def device(self) -> torch.device:
        return next(self.head.parameters()).device

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def forward(self, batch: Batch) -> Tensor:
        """Return the texts' logits, [N, labels], in fp32."""
        return self.with_tokens(batch)[0]

    def with_tokens(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Return the texts' logits and, for an evidence head, the tokens', [R × L, labels]."""
        vectors, states = self.encoded(batch)  # [N, D], [R, L, D]
        if isinstance(self.head, EvidenceHead):
            return self.head.with_tokens(vectors.float(), states.float(), batch)
        return self.head(vectors.float()), None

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
