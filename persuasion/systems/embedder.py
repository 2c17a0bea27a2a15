"""A pretrained sentence encoder, which is never trained, and whose outputs are cached by text."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from persuasion.base.cache import TextCache
from persuasion.base.console import progress
from persuasion.config.settings import ModelConfig
from persuasion.execution.distributed import own_device
from persuasion.hub import Pretrained
from persuasion.models.backbone import Backbone
from persuasion.models.batch import Batch
from persuasion.models.pretrained import load_transformer
from persuasion.models.tokenizer import Tokenizer, load_tokenizer
from persuasion.training.batching import micro_batches
from persuasion.training.memory import TokenBudget

SENTENCE_TOKENS = 128  # where sentence-transformers cuts for these models


class Embedder:
    """The mean of a sentence encoder's token states."""

    def __init__(self, source: Pretrained, remember: bool) -> None:
        self.source = source
        self.cache = TextCache("embeddings", [source.fingerprint, SENTENCE_TOKENS], remember)

    def __call__(self, texts: Sequence[str]) -> torch.Tensor:
        with progress("embedding", None, "text") as self._progress:
            return torch.tensor(self.cache.fetch(texts, self._embed))

    @property
    def tokenizer(self) -> Tokenizer:
        return load_tokenizer(self.source, SENTENCE_TOKENS, False)

    @cached_property
    def _backbone(self) -> Backbone:
        device, config = own_device(), ModelConfig(name=self.source.name)
        transformer = load_transformer(self.source, config, device, torch.float32)
        return Backbone(transformer, "mean").to(device).eval()

    @cached_property
    def _budget(self) -> TokenBudget:
        return TokenBudget(None, own_device())

    @torch.no_grad()
    def _embed(self, texts: list[str]) -> list[list[float]]:
        tokenizer, backbone = self.tokenizer, self._backbone
        tokens = tokenizer(texts)
        vectors = np.zeros((len(texts), backbone.width), dtype=np.float32)
        lengths = [len(row) for row in tokens]

        def embed(budget: int) -> None:
            for rows in micro_batches(range(len(texts)), lengths, budget, backbone.packs):
                batch = Batch.of(rows, tokens, tokenizer.pad, own_device())
                vectors[batch.examples.cpu().numpy()] = backbone(batch).cpu().numpy()

        self._budget.attempt(embed)
        self._progress.update(len(texts))
        return vectors.tolist()
