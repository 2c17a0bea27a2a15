"""A classifier as one ONNX graph, from token ids to probabilities."""

import json
import logging
import shutil
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from persuasion.base.errors import CannotExport
from persuasion.base.files import write_json
from persuasion.data.styles import style_of
from persuasion.exporting import int8, tokenizer
from persuasion.exporting.source import fine_tuned
from persuasion.formats.adapted import CROSS_FITTED
from persuasion.formats.saved_model import DESCRIPTION, MODEL_FORMAT, member_folder
from persuasion.inference.model import Model
from persuasion.inference.onnx_model import GRAPH, INPUTS, OUTPUTS, TOKENIZER
from persuasion.models.classifier import Classifier
from persuasion.models.heads.evidence import EvidenceHead
from persuasion.models.shortcuts import only_at

OPSET = 21


class Padded(nn.Module):
    """The classifier on plain rows, one text in each, padded on the right."""

    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.backbone, self.head = model.backbone, model.head

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, ...]:
        backbone, real = self.backbone, attention_mask[..., None]  # [N, L, 1]
        transformer, (texts, length) = backbone.transformer, input_ids.shape
        narrowed = only_at(transformer, torch.arange(texts) * length)
        with narrowed if backbone.needs_only_first else nullcontext():
            states = transformer(input_ids, attention_mask=attention_mask).last_hidden_state
        if backbone.pooling == "first":
            vectors = states[:, 0]
        elif backbone.pooling == "last":
            vectors = (states * (real * (real.cumsum(1) == real.sum(1, keepdim=True)))).sum(1)
        else:
            vectors = (states * real).sum(1) / real.sum(1)
        if backbone.uses_pooler:
            vectors = transformer.pooler(vectors[:, None])
        if not isinstance(head := self.head, EvidenceHead):
            return (head(vectors).sigmoid(),)
        tokens = head.tokens(states)
        strongest = tokens.masked_fill(real == 0, -torch.inf).amax(1)
        return head.joined(vectors, strongest).sigmoid(), tokens.sigmoid()


def check(model: Model) -> None:
    if model.members:
        for member in model.members:
            check(member)
    elif fine_tuned(model).model.backbone.causal:
        raise CannotExport("it is a decoder, and only encoders go to ONNX. Use --to transformers")
    else:
        tokenizer.with_style(model)


def write(model: Model, folder: Path, int8_samples: Sequence[str] | None) -> None:
    """With samples, from which to learn the features' ranges, it computes in 8 bits."""
    folder.mkdir(parents=True)
    description = {k: v for k, v in model.description.items() if k not in ("settings", "files")}
    if model.members:
        for number, member in enumerate(model.members):
            write(member, member_folder(folder, number), int8_samples)
    else:
        system = fine_tuned(model)
        program = _traced(Padded(system.model))
        if int8_samples:
            style = style_of(system.settings.style, description["written_breaks"])
            tokens = system.tokenizer(list(map(style, int8_samples)))
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                program.save(whole := Path(scratch, GRAPH))
                onnx.save(int8.quantize(whole, tokens, len(model.taxonomy)), folder / GRAPH)
        else:
            program.save(folder / GRAPH)
        write_json(folder / TOKENIZER, _standalone(model), indent=None)
        description |= {
            "kind": "onnx",
            "style": tokenizer.style_name(system.settings.style),
            "max_length": system.tokenizer.max_length,
            "pad": system.tokenizer.pad,
            "windows": bool(system.settings.model.windows),
            "window_size": model.window_size,
            "multilingual": system.multilingual,
            "int8": bool(int8_samples),
        }
    if (model.folder / CROSS_FITTED).exists():  # else the sheet that adapted it would flatter it
        shutil.copy(model.folder / CROSS_FITTED, folder)
    labels = {"labels": model.taxonomy.labels}  # the order of the outputs, for outside readers
    write_json(folder / DESCRIPTION, description | labels | {"format": MODEL_FORMAT})


def _traced(module: Padded) -> Any:
    tokens, mask = torch.full((2, 7), 5), torch.ones(2, 7, dtype=torch.int64)
    mask[1, 4:] = 0
    device = next(module.eval().parameters()).device
    transformer = module.backbone.transformer
    attention = transformer.config._attn_implementation
    transformer.set_attn_implementation("eager")  # the fused kind is traced with slow NaN checks
    axes = {0: "texts", 1: "tokens"}
    for name in ("torch.onnx", "torch.export", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program: Any = torch.onnx.export(
                module.cpu(),
                (tokens, mask),
                input_names=INPUTS,
                output_names=OUTPUTS[: len(module(tokens, mask))],
                dynamic_shapes=(axes, axes),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise CannotExport(f"torch cannot trace it ({reason})") from error
    module.to(device)
    transformer.set_attn_implementation(attention)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return program


def _standalone(model: Model) -> dict[str, Any]:
    """It cuts and pads by itself. Without its special tokens, a text that reads "<pad>" is text."""
    from tokenizers import Tokenizer

    found, system = tokenizer.with_style(model), fine_tuned(model)
    found["added_tokens"] = [one for one in found["added_tokens"] if not one["special"]]
    own = Tokenizer.from_str(json.dumps(found))
    own.enable_truncation(system.tokenizer.max_length)
    own.enable_padding(pad_id=system.tokenizer.pad)
    return dict(json.loads(own.to_str()))
