"""Probabilities for tokenised texts, and for their words."""

from collections.abc import Sequence

import numpy as np
import torch

from persuasion.base.console import progress
from persuasion.execution.turns import pause
from persuasion.models.batch import Batch
from persuasion.models.network import Network
from persuasion.models.tokenizing import Tokens
from persuasion.scoring.output import Output
from persuasion.scoring.scores import Probabilities
from persuasion.training.batching import micro_batches
from persuasion.training.encoding import Encoded, OfTokens
from persuasion.training.memory import TokenBudget

TEXTS_AT_ONCE = 1024


@torch.no_grad()
def score(
    model: Network,
    texts: Sequence[Tokens],
    labels: int,
    budget: TokenBudget,
    of_tokens: OfTokens = None,
) -> Probabilities:
    """`of_tokens`, if it is given, is filled with the scores of each text's tokens."""
    model.eval()
    lengths = [len(text) for text in texts]
    scores = np.zeros((len(texts), labels), dtype=np.float32)

    def score_chunk(tokens: int) -> None:
        for rows in micro_batches(chunk, lengths, tokens, model.backbone.packs):
            pause()
            batch = Batch.of(rows, texts, model.pad, model.device)
            logits, token_logits = model.with_tokens(batch)
            scores[batch.examples.cpu().numpy()] = logits.sigmoid().cpu().numpy()
            if of_tokens is not None and token_logits is not None:
                flat = token_logits.sigmoid().cpu().numpy()
                for text, first in zip(batch.examples.tolist(), batch.first.tolist(), strict=True):
                    of_tokens[text] = flat[first : first + lengths[text]]

    bar = progress("scoring", len(texts), "text", show=len(texts) > TEXTS_AT_ONCE)
    with bar, model.unchanging_weights():
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            chunk = range(start, min(start + TEXTS_AT_ONCE, len(texts)))
            budget.attempt(score_chunk)
            bar.update(len(chunk))
    return scores


def score_examples(
    model: Network, data: Encoded, rows: Sequence[int], budget: TokenBudget
) -> Output:
    def of_pieces(texts: Sequence[Tokens], of_tokens: OfTokens) -> Probabilities:
        return score(model, texts, data.targets.shape[1], budget, of_tokens)

    return data.scored(rows, of_pieces)
