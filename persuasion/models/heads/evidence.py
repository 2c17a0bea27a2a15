"""Under `head=evidence`, a network also finds the spans that show a label."""

from typing import Annotated

import torch
from annotated_types import Ge
from torch import Tensor, nn

from persuasion.data.taxonomy import Taxonomy
from persuasion.models.backbone import Backbone
from persuasion.models.heads import linear
from persuasion.models.heads.hierarchical import HierarchicalHead


class EvidenceHead(HierarchicalHead):
    """The head scores each token for each label, and lets the strongest add to the text's."""

    token_prior: Tensor

    def __init__(
        self, backbone: Backbone, taxonomy: Taxonomy, span_weight: Annotated[float, Ge(0)] = 2.0
    ) -> None:
        super().__init__(backbone, taxonomy)
        self.span_weight = span_weight
        self.tokens = linear(backbone.token_width, len(taxonomy))
        self.gain = nn.Parameter(torch.full((len(taxonomy),), 0.5))
        self.register_buffer("token_prior", torch.zeros(len(taxonomy)))

    def forward(  # type: ignore[override]
        self, vectors: Tensor, states: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the logits of the texts, [N, labels], and of their tokens, [N, L, labels]."""
        tokens = self.tokens(states)
        strongest = tokens.masked_fill(~mask[..., None], -torch.inf).amax(dim=1)
        return super().forward(vectors) + self.gain * (strongest - self.token_prior), tokens

    start_at = HierarchicalHead.start_at  # the tokens' term starts at about 0

    @torch.no_grad()
    def start_tokens_at(self, frequencies: Tensor) -> None:
        self.tokens.bias.copy_(self.token_prior.copy_(frequencies.logit()))
