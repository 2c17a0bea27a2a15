"""Linear layers that no longer train can keep their weights rounded: to bf16, or to 8 bits.

The usual dynamic scheme for 8 bits has one scale for a whole batch, which a few large features set.
It loses the small ones, and lets a text's score depend on its neighbours. Here each token has a
scale, and each feature is first centred and evened out, by its range on sample texts.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS, ZERO = 127, 128
WEIGHT_LEVELS = 63  # with more, sums overflow on processors without VNNI
SMOOTHING = 0.5  # how much of a feature's range moves into the weights (Xiao et al., 2023)
AS_FLOATS: tuple[object, ...] = (1.0, 0, torch.float, "none", [], "")  # unscaled, and no activation


class Bf16Product:
    """A bf16 product gives what autocast gives, which rounds the weights for every batch."""

    def __init__(self, layer: nn.Linear) -> None:
        self.layer = layer

    @cached_property
    def rounded(self) -> list[Tensor]:
        return [weight.detach().bfloat16() for weight in self.layer.parameters()]

    def __call__(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, *self.rounded)


def keep_in_bf16(module: nn.Module, goes_on_training: bool) -> None:
    """Round the linear layers that will not change, each once, when it is first used."""
    for layer in module.modules():
        if type(layer) is nn.Linear and not (goes_on_training and layer.weight.requires_grad):
            layer.forward = Bf16Product(layer)  # type: ignore[method-assign, assignment]


class InputRange(NamedTuple):
    """Each feature of a layer's input has this mean and reach on the sample texts."""

    mean: np.ndarray
    reach: np.ndarray  # the greatest distance from the mean

    @property
    def spread(self) -> np.ndarray:
        return np.maximum(self.reach, 1e-3) ** SMOOTHING


def round_to_int8(weight: np.ndarray, axis: int, levels: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight as 8-bit integers, and the scale of each line along that axis."""
    scales = np.maximum(np.abs(weight).max(axis=axis, keepdims=True), 1e-12) / levels
    return np.rint(weight / scales).astype(np.int8), scales


class Int8Product:
    """An int8 product stands in for a linear layer, with its weights and inputs in 8 bits."""

    def __init__(self, layer: nn.Linear, input_range: InputRange) -> None:
        integers, scales = round_to_int8(
            layer.weight.numpy() * input_range.spread, 1, WEIGHT_LEVELS
        )
        self.weight = torch.ops.onednn.qlinear_prepack(torch.from_numpy(integers), None)
        self.scales = torch.from_numpy(scales[:, 0])
        self.zeros = torch.zeros(len(scales), dtype=torch.long)
        self.evening = torch.from_numpy(1 / input_range.spread)
        self.centring = torch.from_numpy(-input_range.mean / input_range.spread)
        self.offset = layer(torch.from_numpy(input_range.mean))

    def __call__(self, inputs: Tensor) -> Tensor:
        even = torch.addcmul(self.centring, inputs, self.evening)
        step = even.abs().amax(-1, keepdim=True).clamp_(min=1e-12) / LEVELS
        integers = even.div_(step).add_(ZERO + 0.5).to(torch.uint8)  # the cast rounds down
        weight = self.weight, self.scales, self.zeros
        product = torch.ops.onednn.qlinear_pointwise(integers, 1.0, ZERO, *weight, None, *AS_FLOATS)
        return torch.addcmul(self.offset, product, step, out=product)


@torch.no_grad()
def compute_in_8_bits(frozen: nn.Module, run_samples: Callable[[], object]) -> None:
    """Make the linear layers compute in 8 bits, by the ranges of their inputs on the samples.

    The layers keep their own weights too, which are those that a model saves.
    """
    ranges: dict[nn.Linear, InputRange] = {}

    def note(layer: nn.Linear, inputs: tuple[Tensor, ...]) -> None:
        mean = (rows := inputs[0].flatten(0, -2)).mean(0)
        ranges[layer] = InputRange(mean.numpy(), (rows - mean).abs().amax(0).numpy())

    with ExitStack() as hooks:
        for module in frozen.modules():
            if isinstance(module, nn.Linear):
                hooks.enter_context(module.register_forward_pre_hook(note))
        run_samples()
    for layer, input_range in ranges.items():
        layer.forward = Int8Product(layer, input_range)  # type: ignore[method-assign, assignment]
