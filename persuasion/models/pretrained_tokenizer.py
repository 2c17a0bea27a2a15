"""A pretrained model's tokenizer is loaded through transformers."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from persuasion.base.errors import ModelUnavailable
from persuasion.hub import Pretrained, stock_tokenizer
from persuasion.models.base_tokenizer import MULTILINGUAL_VOCABULARY, BaseTokenizer
from persuasion.models.pretrained import first_position, load_config


class PretrainedTokenizer(BaseTokenizer):
    """A pretrained tokenizer wraps that of transformers, and cuts where the positions end."""

    def __init__(self, source: Pretrained, max_length: int, trust_remote_code: bool) -> None:
        config = load_config(source, trust_remote_code)
        self._tokenizer = stock_tokenizer(source, trust_remote_code)
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):
            raise ModelUnavailable(
                f"Cannot load the model {source.name!r}: it has no tokenizer files. "
                "Save its tokenizer beside it."
            )
        positions = getattr(config, "max_position_embeddings", None)
        room = positions - first_position(config) if positions else max_length
        # LLaMA spells other languages out in bytes, and is used on them in the paper.
        wide = len(self._tokenizer) >= MULTILINGUAL_VOCABULARY
        self.multilingual = wide or config.model_type in ("xlm-roberta", "llama")
        candidates = (self._tokenizer.pad_token_id, self._tokenizer.eos_token_id, 0)
        super().__init__(
            min(max_length, room), next(token for token in candidates if token is not None)
        )

    @property
    def has_offsets(self) -> bool:
        return bool(self._tokenizer.is_fast)

    def as_json(self) -> dict[str, Any]:
        """Return it in the format of the `tokenizers` library, which needs `has_offsets`."""
        return json.loads(self._tokenizer.backend_tokenizer.to_str())

    def save(self, folder: Path) -> None:
        self._tokenizer.save_pretrained(folder)

    def _cut(self, texts: list[str], max_length: int, offsets: bool) -> list[Any]:
        return self._tokenizer(
            texts,
            truncation=True,
            max_length=max_length,
            split_special_tokens=True,  # a text that reads "<pad>" is still text
            return_attention_mask=False,
            return_token_type_ids=False,
            return_offsets_mapping=offsets,
        )["offset_mapping" if offsets else "input_ids"]


@lru_cache(maxsize=4)
def load_tokenizer(
    source: Pretrained, max_length: int, trust_remote_code: bool
) -> PretrainedTokenizer:
    return PretrainedTokenizer(source, max_length, trust_remote_code)
