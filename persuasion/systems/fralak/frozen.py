"""The two pretrained models, which are never trained, and whose outputs are cached by text."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from persuasion.base.cache import TextCache
from persuasion.base.console import progress
from persuasion.base.errors import UserError
from persuasion.config.settings import ModelConfig
from persuasion.execution.hardware import device_kind
from persuasion.hub import Pretrained, load_weights, stock_tokenizer
from persuasion.models.backbone import Backbone
from persuasion.models.batch import Batch
from persuasion.models.pretrained import load_transformer
from persuasion.models.tokenizer import Tokenizer, load_tokenizer
from persuasion.systems.fralak.preprocessing import Mention
from persuasion.training.batching import micro_batches
from persuasion.training.memory import CPU_TOKENS

SENTENCE_TOKENS = 128  # where sentence-transformers cuts for these models
PERSON_TAGS = {"PER", "PERSON"}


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
        device, config = torch.device(device_kind()), ModelConfig(name=self.source.name)
        transformer = load_transformer(self.source, config, device, torch.float32)
        return Backbone(transformer, "mean").to(device).eval()

    @torch.no_grad()
    def _embed(self, texts: list[str]) -> list[list[float]]:
        tokenizer, backbone = self.tokenizer, self._backbone
        tokens = tokenizer(texts)
        vectors = np.zeros((len(texts), backbone.width), dtype=np.float32)
        lengths = [len(row) for row in tokens]
        for rows in micro_batches(range(len(texts)), lengths, CPU_TOKENS, backbone.packs):
            batch = Batch.of(rows, tokens, tokenizer.pad, backbone.transformer.device)
            vectors[batch.examples.cpu().numpy()] = backbone(batch).cpu().numpy()
        self._progress.update(len(texts))
        return vectors.tolist()


class PersonFinder:
    def __init__(self, source: Pretrained, remember: bool) -> None:
        self.source = source
        self.cache = TextCache("people", source.fingerprint, remember)

    def __call__(self, texts: Sequence[str]) -> list[list[Mention]]:
        with progress("finding names", None, "text") as self._progress:
            return [[Mention(*one) for one in row] for row in self.cache.fetch(texts, self._find)]

    @cached_property
    def _pipeline(self) -> Any:
        from transformers import AutoModelForTokenClassification, pipeline

        name, tokenizer = self.source.name, stock_tokenizer(self.source)
        model = load_weights(AutoModelForTokenClassification, self.source)
        if PERSON_TAGS.isdisjoint(tag.rpartition("-")[2] for tag in model.config.label2id):
            raise UserError(f"{name} has no tag for people. Set system.ner to an NER model.")
        tokenizer.model_max_length = min(
            tokenizer.model_max_length, model.config.max_position_embeddings - 2
        )
        return pipeline(
            "ner", model, tokenizer=tokenizer, aggregation_strategy="first", device=device_kind()
        )

    def _find(self, texts: list[str]) -> list[list[Mention]]:
        found = self._pipeline(texts, batch_size=8)
        self._progress.update(len(texts))
        return [
            [
                Mention(int(entity["start"]), int(entity["end"]), float(entity["score"]))
                for entity in entities
                if entity["entity_group"] in PERSON_TAGS
            ]
            for entities in found
        ]
