"""This module builds tiny, randomly initialised models, for `doctor` and the tests."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from persuasion.data.samples import demo_texts

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
TINY = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 130,
    "initializer_range": 0.2,  # large enough for a leak between texts to show
}


def make_random_model(family: str, folder: Path, shape: Mapping[str, float] = TINY) -> None:
    """Save a model of this family, with its tokenizer, in the folder.

    Only `bert` is uncased. `llama` has no pad token and adds no special ones.
    """
    import torch
    import transformers
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

    text = " ".join(demo_texts())
    words = Counter(re.findall(r"\w+", f"{text} {text.lower()}"))
    vocabulary = [*SPECIAL, *(word for word, _ in words.most_common(600))]
    core = Tokenizer(models.WordLevel({w: i for i, w in enumerate(vocabulary)}, unk_token="<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    tokens = {"unk_token": "<unk>", "eos_token": "</s>"}
    if family == "bert":
        core.normalizer = normalizers.Lowercase()
    if family != "llama":
        tokens["pad_token"] = "<pad>"
        core.post_processor = processors.TemplateProcessing(
            single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
        )
    transformers.PreTrainedTokenizerFast(tokenizer_object=core, **tokens).save_pretrained(folder)

    pad = None if family == "llama" else 1
    options = {"vocab_size": len(vocabulary), "pad_token_id": pad, **shape}
    config = transformers.AutoConfig.for_model(family, **options)
    transformers.utils.logging.disable_progress_bar()
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
