"""Speed: after its attention, the last layer computes only the positions that are pooled."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

BERT_LIKE = {"bert", "roberta", "xlm-roberta"}


@contextmanager
def only_at(transformer: Any, places: Tensor) -> Iterator[None]:
    """Inside this block, a BERT-like model returns [N, 1, D]: its states at those flat places."""

    def narrow(_: nn.Module, states: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(state.flatten(0, 1)[places, None] for state in states)

    with transformer.encoder.layer[-1].attention.output.register_forward_pre_hook(narrow):
        yield
