"""Dropout and attention are replaced in training on a CPU, where torch's own are slow."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

LEVELS = 1 << 16  # a rate of dropout is rounded to a multiple of 1 / LEVELS


class CpuKernels(TorchFunctionMode):
    """Inside this block, any model computes with the functions below in place of torch's."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return REPLACEMENTS.get(func, func)(*args, **(kwargs or {}))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each value with probability `p`, and scale up the others to keep their expectation."""
    dropped = round(p * LEVELS)
    if inplace or not (training and 0 < dropped < LEVELS):
        return functional.dropout(input, p, training, inplace)
    # The seed is torch's to draw, so that a resumed run and a checkpointed layer repeat the mask.
    generator = np.random.SFC64(int(torch.randint(1 << 62, ())))
    draws = generator.random_raw(input.numel() // 4 + 1).view(np.uint16)[: input.numel()]
    mask = torch.from_numpy((draws >= dropped).view(np.uint8)).view(input.shape)
    return (input * mask).mul_(LEVELS / (LEVELS - dropped))


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Compute scaled dot-product attention. Torch's kernel is quicker only in fp32, undropped."""
    if is_causal or enable_gqa or (value.dtype == torch.float32 and not dropout_p):
        return functional.scaled_dot_product_attention(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )
    dtype, scale = value.dtype, query.shape[-1] ** -0.5 if scale is None else scale
    lowest = torch.finfo(dtype).min  # with -inf, a row of padding would give NaN
    with torch.autocast("cpu", enabled=False):
        query, key, value = (states.to(dtype).contiguous() for states in (query, key, value))
        scores = (query * scale) @ key.mT  # [rows, heads, tokens, tokens]
        if attn_mask is not None and attn_mask.dtype == torch.bool:
            attn_mask = torch.where(attn_mask, 0.0, lowest)
        if attn_mask is not None:
            scores += attn_mask.clamp(min=lowest).to(dtype)
        return dropout(scores.softmax(dim=-1), dropout_p) @ value


REPLACEMENTS: dict[Callable[..., Any], Callable[..., Any]] = {
    functional.dropout: dropout,
    functional.scaled_dot_product_attention: attention,
}
