"""This module sizes a model without loading it, and refuses one that cannot fit."""

from typing import NamedTuple

import torch

from persuasion.base.console import gigabytes
from persuasion.base.errors import ModelUnavailable
from persuasion.config.settings import ModelConfig
from persuasion.execution import hardware
from persuasion.hub import Pretrained, advice_on_failure
from persuasion.models.freezing import layers_of
from persuasion.models.pretrained import DTYPES, cut_config, in_4_bits, is_decoder, load_config

BYTES_IN_4_BITS = 4.127 / 8  # with the scales of double quantisation (Dettmers et al., 2023)
BYTES_TO_TRAIN = 12  # a weight's gradient and its two moments, in fp32


class ModelSize(NamedTuple):
    """A model takes this many bytes on the hub, in memory and on disk."""

    published: int  # on the hub
    loaded: int
    saved: int  # by a run: the whole encoder, or a decoder's adapter
    trained: int  # of those, the weights that always train
    can_checkpoint: bool

    @property
    def in_training(self) -> int:
        """Training takes at least this many bytes, before any activation."""
        return self.loaded + self.trained // 4 * BYTES_TO_TRAIN


_sizes: dict[str, ModelSize] = {}


def size_of(source: Pretrained, model: ModelConfig, precision: str) -> ModelSize:
    """Work out a model's size from its config alone, once for all the cells of a sweep."""
    if (key := repr([source, model, precision, in_4_bits(model)])) not in _sizes:
        _sizes[key] = _size_of(source, model, precision)
    return _sizes[key]


def _size_of(source: Pretrained, model: ModelConfig, precision: str) -> ModelSize:
    trusted = model.trust_remote_code
    empty, uncut = (_without_weights(source, trusted, layers) for layers in (model.layers, None))
    count = _count(empty)
    published = _count(uncut) * (load_config(source, trusted).dtype or torch.float).itemsize
    upper = None if model.freeze is None else layers_of(empty)[model.freeze :]
    can_checkpoint = bool(empty.supports_gradient_checkpointing)
    tables = (layer for layer in empty.modules() if isinstance(layer, torch.nn.Embedding))
    embedded = sum(table.weight.numel() for table in tables)
    if not is_decoder(empty.config):
        trained = count - embedded if upper is None else _count(upper)
        return ModelSize(published, 4 * count, 4 * count, 4 * trained, can_checkpoint)

    endings = tuple(f"{name}.weight" for name in model.lora.modules)
    adapted = (weight for name, weight in empty.named_parameters() if name.endswith(endings))
    adapter = 4 * model.lora.rank * sum(sum(weight.shape) for weight in adapted)
    width = DTYPES[precision].itemsize
    packed = in_4_bits(model) or hasattr(empty.config, "quantization_config")  # published so
    layers = (count - embedded) * (BYTES_IN_4_BITS if packed else width)
    loaded = int(layers) + embedded * width + adapter
    trained = adapter if upper is None else adapter * len(upper) // len(layers_of(empty))
    return ModelSize(published, loaded, adapter, trained, can_checkpoint)


def require_room(model: ModelConfig, needed: int, is_decoder: bool) -> None:
    """Raise if the device has less memory than the bytes that are needed."""
    if needed <= (total := hardware.total_memory()):
        return
    fix = "Use a larger device, or a smaller model."
    if is_decoder and not in_4_bits(model):
        way = "pip install '.[quantize]'" if model.quantize else "model.quantize=true"
        fix = f"Load it in 4 bits ({way}), or use a larger device."
    raise ModelUnavailable(
        f"The model {model.name!r} will not fit: it needs at least {gigabytes(needed)}, and the "
        f"{hardware.device_kind()} device has {gigabytes(total)}. {fix}"
    )


def _count(module: torch.nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())


def _without_weights(
    source: Pretrained, trust_remote_code: bool, layers: int | None
) -> torch.nn.Module:
    from transformers import AutoModel

    config = cut_config(source, ModelConfig(layers=layers, trust_remote_code=trust_remote_code))
    with advice_on_failure(source.name), torch.device("meta"):
        return AutoModel.from_config(config, trust_remote_code=trust_remote_code)
