"""A model runs on tokenised texts without gradients, in micro-batches that fit in memory."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np
import torch

from persuasion.base.console import progress
from persuasion.execution.turns import pause
from persuasion.models.base_tokenizer import Tokens
from persuasion.models.batch import Batch, Packing, Rows
from persuasion.models.network import Network
from persuasion.scoring.scores import Probabilities
from persuasion.training.batching import micro_batches
from persuasion.training.encoding import TokenScores
from persuasion.training.memory import TokenBudget

TEXTS_AT_ONCE = 1024
T = TypeVar("T")


@torch.no_grad()
def map_micro_batches(
    forward: Callable[[Rows], Iterable[T]],
    texts: Sequence[Tokens],
    budget: TokenBudget,
    packing: Packing,
) -> list[T]:
    """Return each text's output, in the order of the texts.

    `forward` gets a micro-batch's rows of indexes, and gives an output for each text in them. When
    memory runs out, all starts again with smaller micro-batches.
    """
    indexes, lengths = range(len(texts)), [len(text) for text in texts]

    def forward_all(tokens: int) -> list[T]:
        outputs: dict[int, T] = {}
        for rows in micro_batches(indexes, lengths, tokens, packing):
            pause()
            outputs.update(zip(chain(*rows), forward(rows), strict=True))
        return [outputs[index] for index in indexes]

    return budget.attempt(forward_all)


def score_pieces(
    model: Network,
    labels: int,
    budget: TokenBudget,
    texts: Sequence[Tokens],
    token_scores: TokenScores = None,
) -> Probabilities:
    """Return the texts' probabilities, [texts, labels], and fill `token_scores` if it is given."""
    model.eval()
    scores = np.zeros((len(texts), labels), dtype=np.float32)

    def forward(rows: Rows) -> Probabilities:
        batch = Batch.of(rows, chunk, model.pad, model.device)
        output = model(batch)
        if token_scores is not None and output.token_logits is not None:
            by_text = output.token_logits.sigmoid().cpu().numpy()  # [N, longest text, labels]
            for index, probabilities in zip(chain(*rows), by_text, strict=True):
                token_scores[offset + index] = probabilities[: len(chunk[index])].copy()
        return output.logits.sigmoid().cpu().numpy()

    bar = progress("scoring", len(texts), "text", show=len(texts) > TEXTS_AT_ONCE)
    with bar, model.unchanging_weights():
        for offset in range(0, len(texts), TEXTS_AT_ONCE):
            chunk = texts[offset : offset + TEXTS_AT_ONCE]
            chunk_scores = map_micro_batches(forward, chunk, budget, model.backbone.packing)
            scores[offset : offset + len(chunk)] = chunk_scores
            bar.update(len(chunk))
    return scores
