"""This module turns our heads into plain layers, for the stock classifiers of transformers."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from persuasion.base.errors import CannotExport
from persuasion.models.heads.flat import FlatHead
from persuasion.models.network import Network

# For each family, the stock classifier's dense layer under a tanh, and its output layer.
STOCK_LAYERS = {
    "bert": ("bert.pooler.dense", "classifier"),
    "roberta": ("classifier.dense", "classifier.out_proj"),
    "xlm-roberta": ("classifier.dense", "classifier.out_proj"),
    "camembert": ("classifier.dense", "classifier.out_proj"),
    "mpnet": ("classifier.dense", "classifier.out_proj"),
}
SMALL = 2.0**-12  # tanh(SMALL × x) / SMALL is x, to within rounding


class Affine(NamedTuple):
    """An affine map holds the weight and the bias of one linear layer."""

    weight: Tensor
    bias: Tensor


class Layers(NamedTuple):
    """These layers lead from the pooled vector to the logits."""

    under_tanh: Affine | None
    output: Affine


@torch.no_grad()
def layers_of(model: Network) -> Layers:
    """Return the network's head as plain layers, or refuse one that they cannot express."""
    head, backbone = model.head.eval(), model.backbone
    if model.reads_tokens:
        raise CannotExport("no stock class reads the tokens as its head does. Use --to onnx")
    if type(head) is FlatHead and len(head.hidden):
        return Layers(_affine(head.hidden[1]), _affine(head.output))
    basis = torch.eye(backbone.width, device=model.device)
    bias = head(0 * basis[:1])[0].clone()
    weight, probe = (head(basis) - bias).T, torch.sin(basis.cumsum(0).cumsum(1))[-8:]
    if not torch.allclose(head(probe), probe @ weight.T + bias, atol=1e-3):
        raise CannotExport("its head does not fold into one linear layer. Use --to onnx or mlflow")
    pooler = _affine(backbone.transformer.pooler.dense) if backbone.uses_pooler else None
    return Layers(pooler, Affine(weight.contiguous(), bias))


@torch.no_grad()
def put_into(classifier: Any, layers: Layers) -> None:
    """Load the layers into a stock classifier's head."""
    dense, output = layers
    if dense is None:  # the stock class has one anyway, so it is made to change nothing
        identity = torch.eye(output.weight.shape[1])
        dense = Affine(SMALL * identity, 0 * identity[0])
        output = Affine(output.weight / SMALL, output.bias)
    names = STOCK_LAYERS[classifier.config.model_type]
    for name, layer in zip(names, (dense, output), strict=True):
        classifier.get_submodule(name).load_state_dict(layer._asdict())


def _affine(layer: nn.Module) -> Affine:
    return Affine(layer.get_parameter("weight").detach(), layer.get_parameter("bias").detach())
