"""This module traces a network as ONNX graphs that take padded rows, one text in each."""

import logging
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from persuasion.base.errors import CannotExport
from persuasion.inference.onnx_graphs import INPUTS, OUTPUTS, STATES
from persuasion.models.fast_paths import last_layer_only_at
from persuasion.models.heads import reads_tokens, run_head
from persuasion.models.heads.evidence import EvidenceHead
from persuasion.models.network import Network

OPSET = 21


class Frozen(nn.Module):
    """This module of torch gives the states that leave a network's frozen layers."""

    def __init__(self, model: Network) -> None:
        super().__init__()
        self.backbone = model.backbone

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Return the frozen states. The layers above are traced too, and dropped as unused."""
        assert self.backbone.frozen
        outputs: list[Any] = []
        top_layer = self.backbone.frozen.layers[-1]
        with top_layer.register_forward_hook(lambda _, inputs, output: outputs.append(output)):
            self.backbone.transformer(input_ids, attention_mask=attention_mask)
        (output,) = outputs
        return output if isinstance(output, Tensor) else output[0]


class Scoring(nn.Module):
    """This module of torch gives probabilities. With `frozen_states` it skips the frozen layers."""

    def __init__(self, model: Network) -> None:
        super().__init__()
        self.backbone, self.head = model.backbone, model.head

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, frozen_states: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        backbone, is_real = self.backbone, attention_mask[..., None]  # [N, L, 1]
        transformer, (texts, length) = backbone.transformer, input_ids.shape
        narrowed = last_layer_only_at(transformer, torch.arange(texts) * length)
        skipping = (
            frozen_states is not None and backbone.frozen and backbone.frozen.giving(frozen_states)
        )
        with narrowed if backbone.needs_only_first else nullcontext(), skipping or nullcontext():
            states = transformer(input_ids, attention_mask=attention_mask).last_hidden_state
        if backbone.pooling == "first":
            vectors = states[:, 0]
        elif backbone.pooling == "last":
            is_last = is_real * (is_real.cumsum(1) == is_real.sum(1, keepdim=True))
            vectors = (states * is_last).sum(1)
        else:
            vectors = (states * is_real).sum(1) / is_real.sum(1)
        if backbone.uses_pooler:
            vectors = transformer.pooler(vectors[:, None])
        tokens = (states * is_real, attention_mask != 0) if reads_tokens(self.head) else ()
        outputs = run_head(self.head, vectors, *tokens)
        return tuple(logits.sigmoid() for logits in outputs if logits is not None)


def frozen_graph(model: Network) -> Any:
    """Trace the graph from tokens to the frozen layers' states."""
    return _traced(Frozen(model), _dummy_inputs(), [STATES])


def scoring_graph(model: Network, on_states: bool) -> Any:
    """Trace the graph from tokens, or from the frozen layers' states, to probabilities."""
    inputs = _dummy_inputs()
    if on_states:
        inputs[STATES] = torch.ones(*inputs[INPUTS[0]].shape, model.backbone.token_width)
    return _traced(Scoring(model), inputs, OUTPUTS[: 1 + isinstance(model.head, EvidenceHead)])


def _dummy_inputs() -> dict[str, Tensor]:
    tokens, mask = torch.full((2, 7), 5), torch.ones(2, 7, dtype=torch.int64)
    mask[1, 4:] = 0
    return dict(zip(INPUTS, (tokens, mask), strict=True))


def _traced(module: Frozen | Scoring, inputs: dict[str, Tensor], outputs: Sequence[str]) -> Any:
    device = next(module.eval().parameters()).device
    transformer = module.backbone.transformer
    attention = transformer.config._attn_implementation
    transformer.set_attn_implementation("eager")  # the fused kind is traced with slow NaN checks
    for name in ("torch.onnx", "torch.export", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program: Any = torch.onnx.export(
                module.cpu(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=outputs,
                dynamic_shapes=[{0: "texts", 1: "tokens"}] * len(inputs),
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
