"""Under `head=dag`, no label is more probable than any of its parents."""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from persuasion.data.taxonomy import Taxonomy
from persuasion.models.backbone import Backbone
from persuasion.models.heads import Head, linear

MARGIN = 1e-6  # keeps a probability under 1, and under its parent's after rounding
SUREST_START = 0.99


class DagHead(Head):
    """The head computes P(label) = P(label, given its parents) × P(its least probable parent)."""

    parents: Tensor  # [labels, most parents]: columns from 1, filled up with 0 for a certain root

    def __init__(self, backbone: Backbone, taxonomy: Taxonomy) -> None:
        super().__init__()
        self.conditional = linear(backbone.width, len(taxonomy))
        self.sizes = [len(level) for level in taxonomy.levels]
        rows = [
            torch.tensor([0, *(taxonomy.index[parent] + 1 for parent in taxonomy.parents[name])])
            for name in taxonomy.labels
        ]
        padded = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        self.register_buffer("parents", padded, persistent=False)

    def forward(self, vectors: Tensor) -> Tensor:
        steps = (logsigmoid(self.conditional(vectors)) - MARGIN).split(self.sizes, dim=1)
        logs = vectors.new_zeros(len(vectors), 1)  # log-probabilities, the root's first
        for step, parents in zip(steps, self.parents.split(self.sizes), strict=True):
            logs = torch.cat([logs, step + logs[:, parents].amin(dim=2)], dim=1)
        return logs[:, 1:] - torch.log(-torch.expm1(logs[:, 1:]))

    @torch.no_grad()
    def start_at(self, frequencies: Tensor) -> None:
        rarest_parent = torch.cat([frequencies.new_ones(1), frequencies])[self.parents].amin(dim=1)
        self.conditional.bias.copy_((frequencies / rarest_parent).clamp(max=SUREST_START).logit())
