"""Heads: from a text's vector to one logit per label, in the taxonomy's order."""

from torch import Tensor, nn


class Head(nn.Module):
    """Built with `(backbone, taxonomy, **options)`, it maps [N, D] to [N, labels]."""

    def start_at(self, frequencies: Tensor) -> None:
        """Set biases so that the untrained head predicts these label frequencies.

        `recipe.prior_bias` calls it. A head that does not define it has its logits shifted instead.
        """


def linear(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts as transformers' classifiers do, so that no head starts ahead."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer
