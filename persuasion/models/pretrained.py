"""An encoder is loaded whole, and a decoder with LoRA and perhaps in 4 bits."""

import copy
import importlib.util
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

import torch

from persuasion.base.errors import UserError
from persuasion.config.settings import LoraConfig, ModelConfig
from persuasion.hub import Pretrained, advice_on_failure, import_bitsandbytes, load_weights

POSITIONS_AFTER_PADDING = {"roberta", "xlm-roberta", "camembert", "mpnet"}
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.float32}  # if it trains

_bases: WeakValueDictionary[object, Any] = WeakValueDictionary()


def load_config(source: Pretrained, trust_remote_code: bool = False) -> Any:
    read_config = _read_config_once if source.revision else _read_config  # a folder may be edited
    return copy.deepcopy(read_config(source, trust_remote_code))


def _read_config(source: Pretrained, trust_remote_code: bool) -> Any:
    from transformers import AutoConfig

    with advice_on_failure(source.name):
        return AutoConfig.from_pretrained(
            source.name, revision=source.revision, trust_remote_code=trust_remote_code
        )


_read_config_once = lru_cache(maxsize=16)(_read_config)


def cut_config(source: Pretrained, model: ModelConfig) -> Any:
    """Return the config without the layers above `model.layers`."""
    config = load_config(source, model.trust_remote_code)
    depth = getattr(config, "num_hidden_layers", 0)
    for key, limit in (("layers", depth), ("freeze", model.layers or depth)):
        if (getattr(model, key) or 0) > limit:
            raise UserError(
                f"model.{key}={getattr(model, key)}: {model.name} has {limit} layers"
                f"{' under model.layers' if limit < depth else ''}. Use {limit} at most."
            )
    if model.layers:
        config.num_hidden_layers = model.layers
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[: model.layers]
    return config


def is_decoder(config: Any) -> bool:
    from transformers.models.auto import modeling_auto as auto

    return (
        config.model_type in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        and config.model_type not in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    )


def first_position(config: Any) -> int:
    """Return the position id of a text's first token."""
    return config.pad_token_id + 1 if config.model_type in POSITIONS_AFTER_PADDING else 0


def can_quantize() -> bool:
    return importlib.util.find_spec("bitsandbytes") is not None


def in_4_bits(model: ModelConfig) -> bool:
    """Return whether the model loads in 4 bits, if it is a decoder."""
    return model.quantize and can_quantize()


def load_transformer(
    source: Pretrained, model: ModelConfig, device: torch.device, compute: torch.dtype
) -> Any:
    from transformers import AutoModel, BitsAndBytesConfig

    config = cut_config(source, model)
    if config.is_encoder_decoder:
        raise UserError(f"{model.name} has an encoder and a decoder. Choose a model with one.")
    config.return_dict, config.chunk_size_feed_forward = True, 0  # neither changes a result
    if model.dropout is not None:
        for key, value in config.to_dict().items():
            if ("dropout" in key or key.endswith("pdrop")) and isinstance(value, float):
                setattr(config, key, model.dropout)
    options: dict[str, Any] = {"config": config, "trust_remote_code": model.trust_remote_code}
    if is_decoder(config):
        config.use_cache = False
        if can_quantize():  # peft would import it, also without 4 bits
            import_bitsandbytes()
        options |= {"dtype": compute, "device_map": {"": device}}
        if in_4_bits(model):
            options["quantization_config"] = BitsAndBytesConfig(
                load_in_4bit=True,
                bnb_4bit_quant_type="nf4",
                bnb_4bit_use_double_quant=True,
                bnb_4bit_compute_dtype=compute,
            )
    transformer = load_weights(AutoModel, source, **options)
    for layer in transformer.modules():
        # Else on some CPUs, validation repacks the 4-bit weights in a form that cannot train.
        if getattr(layer, "support_avx512bf16_for_cpu", False):
            layer.support_avx512bf16_for_cpu = False
    return transformer


def shared_base(
    source: Pretrained, model: ModelConfig, device: torch.device, compute: torch.dtype
) -> Any:
    """Return a decoder with layers of its own, over the weights of any that is already loaded."""
    key = (source.fingerprint, model.layers, in_4_bits(model), device, compute)
    if (base := _bases.get(key)) is None:
        base = _bases[key] = load_transformer(source, model, device, compute)
    scales = (getattr(layer, "quant_state", None) for layer in base.modules())
    transformer = copy.deepcopy(
        base, {id(tensor): tensor for tensor in (*base.parameters(), *scales)}
    )
    transformer.keeps_alive = [base]  # in a list, so that it is no submodule
    return transformer


def with_lora(transformer: Any, lora: LoraConfig) -> Any:
    import peft

    adapter = peft.LoraConfig(
        r=lora.rank, lora_alpha=lora.alpha, lora_dropout=lora.dropout, target_modules=lora.modules
    )
    try:
        return peft.get_peft_model(transformer, adapter)
    except ValueError as error:
        raise UserError(
            f"LoRA cannot adapt {lora.modules} in a {transformer.config.model_type} model. "
            "Name its attention layers, as in model.lora.modules=[c_attn]."
        ) from error
