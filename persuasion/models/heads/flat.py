"""Under `head=flat`, a network has the stock classification head of its backbone's family."""

import torch
from torch import Tensor, nn

from persuasion.base.errors import UserError
from persuasion.data.taxonomy import Taxonomy
from persuasion.models.backbone import Backbone
from persuasion.models.heads import Head, linear

FAMILIES_WITH_A_DENSE_LAYER = {"roberta", "xlm-roberta"}


class FlatHead(Head):
    """A flat head gives all labels' logits from one layer, and ignores the hierarchy.

    `dense=False` drops the layer that RoBERTa's head has and the hierarchical head lacks.
    """

    def __init__(self, backbone: Backbone, taxonomy: Taxonomy, dense: bool = True) -> None:
        super().__init__()
        self.hidden = nn.Sequential()
        if dense and backbone.family in FAMILIES_WITH_A_DENSE_LAYER:
            self.hidden = nn.Sequential(
                nn.Dropout(backbone.head_dropout),
                linear(backbone.width, backbone.width),
                nn.Tanh(),
                nn.Dropout(backbone.head_dropout),
            )
        self.output = linear(backbone.width, len(taxonomy))

    def forward(self, vectors: Tensor) -> Tensor:
        return self.output(self.hidden(vectors))

    @torch.no_grad()
    def start_at(self, frequencies: Tensor) -> None:
        self.output.bias.copy_(frequencies.logit())

    @torch.no_grad()
    def start_linear(self, weight: Tensor, bias: Tensor) -> None:
        """Become the linear map with this weight, [labels, D], and this bias."""
        if len(self.hidden):
            raise UserError("recipe.probe needs a linear head. Add head.dense=false.")
        self.output.weight.copy_(weight)
        self.output.bias.copy_(bias)
