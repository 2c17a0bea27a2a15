"""An NER model, which is never trained, finds people's names."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from persuasion.base.cache import TextCache
from persuasion.base.console import progress
from persuasion.base.errors import UserError
from persuasion.execution.distributed import process_device
from persuasion.hub import Pretrained, load_weights, stock_tokenizer
from persuasion.systems.fralak.preprocessing import Mention

PERSON_TAGS = {"PER", "PERSON"}


class PersonFinder:
    """A person finder gives each text's mentions of people, and caches them by text."""

    def __init__(self, source: Pretrained, remember: bool) -> None:
        self.source = source
        self.cache = TextCache("people", source.fingerprint, remember)

    def __call__(self, texts: Sequence[str]) -> list[list[Mention]]:
        with progress("finding names", None, "text") as bar:
            rows = self.cache.fetch(texts, lambda missing: self._find(missing, bar))
        return [[Mention(*fields) for fields in row] for row in rows]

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
            "ner", model, tokenizer=tokenizer, aggregation_strategy="first", device=process_device()
        )

    def _find(self, texts: list[str], bar: Any) -> list[list[Mention]]:
        entities_by_text = self._pipeline(texts, batch_size=8)
        bar.update(len(texts))
        return [
            [
                Mention(int(entity["start"]), int(entity["end"]), float(entity["score"]))
                for entity in entities
                if entity["entity_group"] in PERSON_TAGS
            ]
            for entities in entities_by_text
        ]
