"""A pretrained sentence encoder, which is never trained, turns texts into vectors."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch

from persuasion.base.cache import TextCache
from persuasion.base.console import progress
from persuasion.config.settings import ModelConfig
from persuasion.execution.distributed import process_device
from persuasion.hub import Pretrained
from persuasion.models.backbone import Backbone
from persuasion.models.batch import Batch, Rows
from persuasion.models.pretrained import load_transformer
from persuasion.models.pretrained_tokenizer import PretrainedTokenizer, load_tokenizer
from persuasion.training.forward_pass import map_micro_batches
from persuasion.training.memory import TokenBudget

SENTENCE_TOKENS = 128  # where sentence-transformers cuts for these models


class Embedder:
    """An embedder gives the mean of a sentence encoder's token states, and caches it by text."""

    def __init__(self, source: Pretrained, remember: bool) -> None:
        self.source = source
        self.cache = TextCache("embeddings", [source.fingerprint, SENTENCE_TOKENS], remember)

    def __call__(self, texts: Sequence[str]) -> torch.Tensor:
        with progress("embedding", None, "text") as bar:
            return torch.tensor(self.cache.fetch(texts, lambda missing: self._embed(missing, bar)))

    @property
    def tokenizer(self) -> PretrainedTokenizer:
        return load_tokenizer(self.source, SENTENCE_TOKENS, False)

    @cached_property
    def _backbone(self) -> Backbone:
        device, config = process_device(), ModelConfig(name=self.source.name)
        transformer = load_transformer(self.source, config, device, torch.float32)
        return Backbone(transformer, "mean").to(device).eval()

    @cached_property
    def _budget(self) -> TokenBudget:
        return TokenBudget(None, process_device())

    def _embed(self, texts: list[str], bar: Any) -> list[list[float]]:
        tokenizer, backbone = self.tokenizer, self._backbone
        tokens = tokenizer(texts)

        def embed(rows: Rows) -> list[list[float]]:
            return backbone(Batch.of(rows, tokens, tokenizer.pad, process_device())).tolist()

        vectors = map_micro_batches(embed, tokens, self._budget, backbone.packing)
        bar.update(len(texts))
        return vectors
