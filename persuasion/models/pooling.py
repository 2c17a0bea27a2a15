"""One vector for each text, from the states of its tokens."""

import torch
from torch import Tensor

from persuasion.models.batch import Batch


def pool(states: Tensor, batch: Batch, kind: str) -> Tensor:
    """[R, L, D] to [N, D], by each text's `first` or `last` token or the `mean` of all."""
    states = states.flatten(0, 1)
    if kind == "first":
        return states[batch.first]
    if kind == "last":
        return states[batch.first + batch.lengths - 1]
    # A product, since adding by index is not repeatable on a GPU.
    members = batch.owner.flatten() == torch.arange(len(batch), device=states.device)[:, None]
    return members.to(states.dtype) @ states / batch.lengths[:, None]
