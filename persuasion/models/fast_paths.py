"""Three fast paths do less work for the same result. `fast=false` turns them off.

Short texts share a row, the last layer skips the tokens that nothing reads, and only the embeddings
of the training texts' tokens have gradients.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from persuasion.models.base_tokenizer import Tokens
from persuasion.models.batch import Batch

# Architectures for which tests/training/test_fast_path.py shows that packing changes nothing.
PACKABLE = {"bert", "roberta", "xlm-roberta", "llama"}
HIDDEN = -1e9  # not the type's lowest number, which autocast would round to -inf
BERT_LIKE = {"bert", "roberta", "xlm-roberta"}


def packed_inputs(
    batch: Batch, first_position: int, causal: bool, dtype: torch.dtype
) -> dict[str, Tensor]:
    """Return the attention mask and the positions that keep the texts of a row apart."""
    visible = batch.owner[:, None, :, None] == batch.owner[:, None, None, :]  # [R, 1, L, L]
    if causal:
        visible = visible.tril()
    # Additive and finite: a 0/1 mask is misread by some attention back ends, and -inf gives NaN.
    mask = torch.full_like(visible, HIDDEN, dtype=dtype).masked_fill_(visible, 0)
    return {"attention_mask": mask, "position_ids": batch.positions + first_position}


@contextmanager
def last_layer_only_at(transformer: Any, places: Tensor) -> Iterator[None]:
    """Make a BERT-like model return only its states at those flat places, [N, 1, D], in this block.

    The hook is on the shared module, so this is unsafe under threads.
    """

    def narrow(_: nn.Module, states: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(state.flatten(0, 1)[places, None] for state in states)

    with transformer.encoder.layer[-1].attention.output.register_forward_pre_hook(narrow):
        yield


class ActiveRows(nn.Module):
    """In this embedding table a few rows train, while all others shrink by one factor.

    AdamW only decays a row that never has a gradient. `shrink` is a parameter that never has
    one either, so the optimiser does to it just what it would have done to each of those rows.
    """

    table: Tensor
    used: Tensor
    slots: Tensor

    def __init__(self, embedding: nn.Embedding, used: Tensor) -> None:
        super().__init__()
        table = embedding.weight.detach()
        slots = torch.full((len(table),), -1, device=table.device)
        slots[used] = torch.arange(len(used), device=table.device)
        for name, buffer in {"table": table, "used": used, "slots": slots}.items():
            self.register_buffer(name, buffer, persistent=False)
        self.rows = nn.Parameter(table[used])
        self.shrink = nn.Parameter(table.new_ones(1, 1))

    def forward(self, tokens: Tensor) -> Tensor:
        slots = self.slots[tokens]
        trained = functional.embedding(slots.clamp(min=0), self.rows)
        return torch.where(slots[..., None] >= 0, trained, self.table[tokens] * self.shrink)

    @torch.no_grad()
    def write_back(self) -> None:
        self.table.mul_(self.shrink)
        self.table[self.used] = self.rows


@contextmanager
def active_rows(transformer: Any, texts: Sequence[Tokens]) -> Iterator[None]:
    """Train only these texts' embeddings in this block, and then give back the whole table."""
    embedding = transformer.get_input_embeddings()
    used = {token for text in texts for token in text} - {embedding.padding_idx}
    active = ActiveRows(embedding, torch.tensor(sorted(used), device=embedding.weight.device))
    transformer.set_input_embeddings(active)
    yield
    active.write_back()
    transformer.set_input_embeddings(embedding)
