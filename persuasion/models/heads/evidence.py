"""Under `head=evidence`, a network also finds the spans that show a label."""

from typing import Annotated

import torch
from annotated_types import Ge
from torch import Tensor, nn

from persuasion.data.taxonomy import Taxonomy
from persuasion.models.backbone import Backbone
from persuasion.models.batch import Batch
from persuasion.models.heads import linear
from persuasion.models.heads.hierarchical import HierarchicalHead


class EvidenceHead(HierarchicalHead):
    """The head scores each token for each label, and lets the strongest add to the text's."""

    token_prior: Tensor

    def __init__(
        self, backbone: Backbone, taxonomy: Taxonomy, span_weight: Annotated[float, Ge(0)] = 2.0
    ) -> None:
        super().__init__(backbone, taxonomy)
        backbone.needs_every_token = True
        self.span_weight = span_weight
        self.tokens = linear(backbone.token_width, len(taxonomy))
        self.gain = nn.Parameter(torch.full((len(taxonomy),), 0.5))
        self.register_buffer("token_prior", torch.zeros(len(taxonomy)))

    def with_tokens(self, vectors: Tensor, states: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the logits of the texts, [N, labels], and of the rows' tokens, [R × L, labels]."""
        tokens = self.tokens(states.flatten(0, 1))
        owner = batch.owner.flatten()[:, None].expand_as(tokens)
        empty = tokens.new_zeros(len(batch) + 1, tokens.shape[1])  # the last row takes the padding
        strongest = empty.scatter_reduce(0, owner, tokens, "amax", include_self=False)[:-1]
        return self.joined(vectors, strongest), tokens

    def joined(self, vectors: Tensor, strongest: Tensor) -> Tensor:
        """Return the texts' logits from their vectors and their strongest tokens' logits."""
        return self(vectors) + self.gain * (strongest - self.token_prior)

    @torch.no_grad()
    def start_tokens_at(self, frequencies: Tensor) -> None:
        self.tokens.bias.copy_(self.token_prior.copy_(frequencies.logit()))
