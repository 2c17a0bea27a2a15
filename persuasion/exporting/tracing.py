"""A classifier, or its frozen part, as an ONNX graph on plain rows: one text in each, padded."""

import logging
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from persuasion.base.errors import CannotExport
from persuasion.inference.onnx_graphs import INPUTS, OUTPUTS, STATES
from persuasion.models.heads.evidence import EvidenceHead
from persuasion.models.network import Network
from persuasion.models.shortcuts import only_at

OPSET = 21


class Frozen(nn.Module):
    def __init__(self, model: Network) -> None:
        super().__init__()
        self.backbone = model.backbone

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The layers above are traced too, but nothing needs them, and so the graph has none."""
        assert self.backbone.frozen
        outputs: list[Any] = []
        with self.backbone.frozen.layers[-1].register_forward_hook(
            lambda *io: outputs.append(io[2])
        ):
            self.backbone.transformer(input_ids, attention_mask=attention_mask)
        (output,) = outputs
        return output if isinstance(output, Tensor) else output[0]


class Scoring(nn.Module):
    """Given `frozen_states`, it has only the layers above the frozen ones."""

    def __init__(self, model: Network) -> None:
        super().__init__()
        self.backbone, self.head = model.backbone, model.head

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, frozen_states: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        backbone, real = self.backbone, attention_mask[..., None]  # [N, L, 1]
        transformer, (texts, length) = backbone.transformer, input_ids.shape
        narrowed = only_at(transformer, torch.arange(texts) * length)
        given = (
            frozen_states is not None and backbone.frozen and backbone.frozen.giving(frozen_states)
        )
        with narrowed if backbone.needs_only_first else nullcontext(), given or nullcontext():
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


def frozen_graph(model: Network) -> Any:
    """From tokens to the frozen layers' states."""
    return _traced(Frozen(model), _rows(), [STATES])


def scoring_graph(model: Network, on_states: bool) -> Any:
    """From tokens, or from those states, to probabilities."""
    inputs = _rows()
    if on_states:
        inputs[STATES] = torch.ones(*inputs[INPUTS[0]].shape, model.backbone.token_width)
    return _traced(Scoring(model), inputs, OUTPUTS[: 1 + isinstance(model.head, EvidenceHead)])


def _rows() -> dict[str, Tensor]:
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
