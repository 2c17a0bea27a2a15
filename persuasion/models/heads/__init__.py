"""A head turns a text's vector into one logit per label, in the taxonomy's order."""

from torch import Tensor, nn


class Head(nn.Module):
    """A head is a torch module that maps the texts' vectors to one logit per label.

    Subclass it, and name the subclass as `_target_` in a YAML file of the group `head`. Its
    `forward(vectors)` takes `[N, backbone.width]` in fp32, and returns `[N, len(taxonomy)]` in the
    order of `taxonomy.labels`. Its weights are trained and saved with the backbone's. The base
    class takes no arguments, and a subclass is built with those below.

    Args:
        backbone: The transformer below the head. `backbone.width` is the size of a vector.
        taxonomy: The labels and their hierarchy.
        **options: The other keys of the head's YAML file.

    Examples:
        >>> from types import SimpleNamespace
        >>> import torch
        >>> import persuasion
        >>> class ScaledHead(persuasion.Head):
        ...     def __init__(self, backbone, taxonomy, scale: float = 1.0):
        ...         super().__init__()
        ...         self.output = torch.nn.Linear(backbone.width, len(taxonomy))
        ...         self.scale = scale
        ...
        ...     def forward(self, vectors):
        ...         return self.scale * self.output(vectors)
        >>> backbone = SimpleNamespace(width=384)  # a run passes the real one
        >>> head = ScaledHead(backbone, persuasion.semeval(), scale=2.0)
        >>> head(torch.zeros(4, 384)).shape
        torch.Size([4, 28])
    """

    def start_at(self, frequencies: Tensor) -> None:
        """Set biases so that the untrained head predicts these label frequencies.

        `recipe.prior_bias` calls it. A head that does not define it has its logits shifted instead.

        Args:
            frequencies: The share of the training texts that has each label, `[labels]`.
        """


def linear(inputs: int, outputs: int) -> nn.Linear:
    """Return a layer that starts as transformers' classifiers do, so no head starts ahead."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer
