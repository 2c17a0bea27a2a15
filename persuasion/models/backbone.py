"""A pretrained transformer turns each text's tokens into one vector."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from persuasion.models import fast_paths, freezing
from persuasion.models.base_tokenizer import Tokens
from persuasion.models.batch import Batch, Packing, round_width
from persuasion.models.cpu_kernels import CpuKernels
from persuasion.models.cuda_graphs import CudaGraphs
from persuasion.models.fast_paths import PACKABLE, active_rows, packed_inputs
from persuasion.models.pretrained import first_position, is_decoder

ROUND_TOKENS = 1024  # a replayed batch is padded to a multiple of this, so that few shapes occur


class Backbone(nn.Module):
    """A backbone is a transformer and the pooling of its token states.

    `pooling="native"` is what the family's own classifier reads: BERT's pooler, the last token of a
    decoder, and else the first token. `fast` allows the fast paths, which change no result.
    """

    def __init__(self, transformer: Any, pooling: str = "native", fast: bool = True) -> None:
        super().__init__()
        self.transformer = transformer
        self.config = transformer.config
        self.family: str = self.config.model_type
        self.token_width: int = self.config.hidden_size
        self.width = self.token_width  # of a text's vector, and of its picture's if that joins
        self.joining: nn.Module | None = None
        self.causal = is_decoder(self.config)
        self.fast = fast
        self._packs = fast and self.family in PACKABLE
        self.checkpoints = self.needs_every_token = False
        self._narrows = self._trains_rows = fast and self.family in fast_paths.BERT_LIKE
        self.frozen: freezing.FrozenPart | None = None
        self._graphs: CudaGraphs | None = None

        self.uses_pooler = pooling == "native" and self.family == "bert"
        if not self.uses_pooler and getattr(transformer, "pooler", None) is not None:
            transformer.pooler = None  # it would get no gradient, and XLM-R's is random
        native = "last" if self.causal else "first"
        self.pooling = native if pooling == "native" else pooling
        self.dropout = nn.Dropout(self.head_dropout if self.family == "bert" else 0.0)

    @property
    def head_dropout(self) -> float:
        rate = getattr(self.config, "classifier_dropout", None)
        return getattr(self.config, "hidden_dropout_prob", 0.0) if rate is None else rate

    @property
    def packing(self) -> Packing:
        if not self._packs:
            return Packing.NONE
        return Packing.ROUND if self.transformer.device.type == "cuda" else Packing.TIGHT

    @property
    def needs_only_first(self) -> bool:
        """If this is true, the last layer may skip all tokens but each text's first."""
        return self._narrows and self.pooling == "first" and not self.needs_every_token

    def training_on(self, texts: Sequence[Tokens]) -> AbstractContextManager[None]:
        """Return the block in which to make AdamW and train on these texts."""
        return active_rows(self.transformer, texts) if self._trains_rows else nullcontext()

    @contextmanager
    def as_in_transformers(self) -> Iterator[None]:
        """Have one text in a row and every token's state in this block, as others' code expects."""
        before = self._packs, self.needs_every_token
        self._packs, self.needs_every_token = False, True
        yield
        self._packs, self.needs_every_token = before

    @contextmanager
    def replaying(self) -> Iterator[None]:
        """Replay the training passes in this block from CUDA graphs."""
        self._graphs = CudaGraphs(_UpperLayers(self.transformer, self.frozen))
        try:
            yield
        finally:
            self._graphs = None

    def freeze(self, layers: int, pad: int) -> None:
        """Freeze the embeddings, and so many of the lowest layers."""
        freezing.freeze(self.transformer, layers)
        self._trains_rows = False
        self._narrows &= layers < self.config.num_hidden_layers
        if layers:
            self.frozen = freezing.FrozenPart(self.transformer, layers, self._run, pad)

    def checkpoint_gradients(self) -> None:
        """Keep only each layer's input, and compute the layer again in the backward pass."""
        self.transformer.activation_checkpointing_enable(
            {"use_reentrant": False, "context_fn": lambda: (nullcontext(), self._kernels())}
        )
        self.checkpoints = True

    def forward(self, batch: Batch) -> Tensor:
        return self.with_states(batch)[0]

    def with_states(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the texts' vectors, [N, D], and the tokens' states, [R, L, D].

        The states are complete only if it `needs_every_token`.
        """
        computed_twice = self.checkpoints and self.training  # the second time, without our hook
        if self._graphs and self.training:
            vectors = pool(states := self._replayed(batch, self._graphs), batch, self.pooling)
        elif self.needs_only_first and not computed_twice:
            with fast_paths.last_layer_only_at(self.transformer, batch.starts):
                vectors = (states := self._states(batch))[:, 0]
        else:
            vectors = pool(states := self._states(batch), batch, self.pooling)
        if self.uses_pooler:
            vectors = self.transformer.pooler(vectors[:, None])
        if self.joining:
            vectors = self.joining(vectors, batch)
        return self.dropout(vectors), states

    def _states(self, batch: Batch) -> Tensor:
        with self.frozen.giving(self.frozen.states(batch)) if self.frozen else nullcontext():
            return self._run(batch)

    def _run(self, batch: Batch) -> Tensor:
        if batch.packed:
            inputs = self._packed_inputs(batch)
        else:
            inputs = {"attention_mask": batch.mask.long()}
        with self._kernels():
            return self.transformer(input_ids=batch.tokens, **inputs).last_hidden_state

    def _replayed(self, batch: Batch, graphs: CudaGraphs) -> Tensor:
        rows, width = batch.tokens.shape
        wider = round_width(width)
        tokens = math.ceil(rows * wider / ROUND_TOKENS) * ROUND_TOKENS
        grown = batch.grown_to(tokens // wider, wider)
        frozen = {"frozen_states": self.frozen.states(grown)} if self.frozen else {}
        return graphs(input_ids=grown.tokens, **self._packed_inputs(grown), **frozen)[:rows, :width]

    def _packed_inputs(self, batch: Batch) -> dict[str, Tensor]:
        start, dtype = first_position(self.config), self.transformer.dtype
        return packed_inputs(batch, start, self.causal, dtype)

    def _kernels(self) -> AbstractContextManager[object]:
        trains_on_a_cpu = self.transformer.training and self.transformer.device.type == "cpu"
        return CpuKernels() if self.fast and trains_on_a_cpu else nullcontext()


class _UpperLayers(nn.Module):
    """This is the part of a transformer that trains, as a function of tensors alone."""

    def __init__(self, transformer: Any, frozen: freezing.FrozenPart | None) -> None:
        super().__init__()
        self.transformer, self.frozen = transformer, frozen

    def forward(self, **inputs: Tensor) -> Tensor:
        with self.frozen.giving(inputs.pop("frozen_states")) if self.frozen else nullcontext():
            return self.transformer(**inputs).last_hidden_state


def pool(states: Tensor, batch: Batch, kind: str) -> Tensor:
    """Reduce [R, L, D] to [N, D], by each text's `first` or `last` token or the `mean` of all."""
    states = states.flatten(0, 1)
    if kind == "first":
        return states[batch.starts]
    if kind == "last":
        return states[batch.starts + batch.lengths - 1]
    # A product, since adding by index is not repeatable on a GPU.
    members = batch.owner.flatten() == torch.arange(len(batch), device=states.device)[:, None]
    return members.to(states.dtype) @ states / batch.lengths[:, None]
