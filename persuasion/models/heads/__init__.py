"""A head turns a text's vector into one logit per label, in the taxonomy's order."""

import inspect

from torch import Tensor, nn

from persuasion.base.errors import UserError


class Head(nn.Module):
    """A head is a torch module that maps the texts' vectors to one logit per label.

    Subclass it, and name the subclass as `_target_` in a YAML file of the group `head`. Its
    `forward(vectors)` takes `[N, backbone.width]` in fp32, and returns `[N, len(taxonomy)]` in the
    order of `taxonomy.labels`. To read the tokens, define `forward(vectors, states, mask)`, where
    `states` is `[N, L, backbone.token_width]`, and the boolean `mask`, `[N, L]`, is false for
    padding. Its weights are trained and saved with the backbone's. The base class takes no
    arguments, and a subclass is built with those below.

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


def reads_tokens(head: nn.Module) -> bool:
    """Return whether the head needs the tokens' states and their mask, beside the vectors."""
    parameters = inspect.signature(head.forward).parameters.values()
    required = [
        parameter.name
        for parameter in parameters
        if parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
    ]
    if len(required) not in (0, 1, 3):
        raise UserError(
            f"{type(head).__name__}.forward takes ({', '.join(required)}). A head takes (vectors), "
            "or (vectors, states, mask)."
        )
    return len(required) == 3


def run_head(head: nn.Module, *inputs: Tensor) -> tuple[Tensor, Tensor | None]:
    """Return the texts' logits and, from an evidence head, the tokens'."""
    output = head(*inputs)
    return output if isinstance(output, tuple) else (output, None)


def linear(inputs: int, outputs: int) -> nn.Linear:
    """Return a layer that starts as transformers' classifiers do, so no head starts ahead."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer
