"""The head of Wunderle et al. (2024) has one linear layer for each level of the taxonomy."""

import torch
from torch import Tensor, nn

from persuasion.data.taxonomy import Taxonomy
from persuasion.models.backbone import Backbone
from persuasion.models.heads import Head, linear


class HierarchicalHead(Head):
    """Each level reads the text's vector and the raw logits of all levels above it."""

    def __init__(self, backbone: Backbone, taxonomy: Taxonomy) -> None:
        super().__init__()
        self.width = backbone.width
        self.sizes = [len(level) for level in taxonomy.levels]
        self.levels = nn.ModuleList(
            linear(self.width + sum(self.sizes[:level]), size)
            for level, size in enumerate(self.sizes)
        )

    def forward(self, vectors: Tensor) -> Tensor:
        for level in self.levels:
            vectors = torch.cat([vectors, level(vectors)], dim=-1)  # [N, D + labels so far]
        return vectors[:, self.width :]  # [N, labels]

    @torch.no_grad()
    def start_at(self, frequencies: Tensor) -> None:
        for level, share in zip(self.levels, frequencies.split(self.sizes), strict=True):
            level.get_parameter("bias").copy_(share.logit())

    @torch.no_grad()
    def start_linear(self, weight: Tensor, bias: Tensor) -> None:
        """Become the linear map with this weight, [labels, D], and this bias."""
        of_levels = zip(self.levels, weight.split(self.sizes), bias.split(self.sizes), strict=True)
        for level, level_weight, level_bias in of_levels:
            level.get_parameter("weight").zero_()[:, : self.width].copy_(level_weight)
            level.get_parameter("bias").copy_(level_bias)
