"""Models with random weights take these sizes, from the published configs of the real ones."""

from typing import Any

MINI = {"hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 12}
BASE = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
LARGE = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
ROBERTA = {"vocab_size": 50_265, "max_position_embeddings": 514}
XLM_R = ROBERTA | {"vocab_size": 250_002}


def llama(width: int, inner: int, layers: int, heads: int, shared_heads: int, words: int) -> Any:
    return "llama", {
        "hidden_size": width,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": shared_heads,
        "vocab_size": words,
    }


SHAPES: dict[str, tuple[str, dict[str, int]]] = {
    "minilm": ("bert", MINI | {"num_hidden_layers": 6, "vocab_size": 30_522}),
    "bert-base": ("bert", BASE | {"num_hidden_layers": 12, "vocab_size": 28_996}),
    "xlm-r-base": ("xlm-roberta", BASE | XLM_R | {"num_hidden_layers": 12}),
    "xlm-r-large": ("xlm-roberta", LARGE | XLM_R | {"num_hidden_layers": 24}),
    "roberta-large": ("roberta", LARGE | ROBERTA | {"num_hidden_layers": 24}),
    "smollm2": llama(576, 1536, 30, 9, 3, 49_152),
    "llama-2-7b": llama(4096, 11_008, 32, 32, 32, 32_000),
    "llama-2-13b": llama(5120, 13_824, 40, 40, 40, 32_000),
    "llama-2-70b": llama(8192, 28_672, 80, 64, 8, 32_000),
}
