"""One safetensors file keeps all that an interrupted training needs to go on.

The shuffle, the schedule and the random state are functions of the seed and the step, so the
step stands for all three.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from persuasion.base.console import log
from persuasion.base.errors import UserError
from persuasion.base.files import atomic, check_format

CHECKPOINT_FORMAT = 2
TENSOR = "_tensor_"  # in the JSON of the optimiser's state, the key of a reference to a tensor

Tensors = dict[str, dict[str, Tensor]]  # by their kind, and then by their name


@dataclass
class TrainingState:
    """The state says how far a training has come, and holds the weights of its best epoch."""

    step: int = 0
    epoch_loss: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def best(self, score_key: str) -> dict[str, float]:
        """Return the first epoch with the highest value of that key."""
        return max(self.history, key=lambda record: record[score_key])


def save(
    path: Path,
    state: TrainingState,
    weights: dict[str, torch.nn.Parameter],
    optimizer: torch.optim.Optimizer | None,
) -> None:
    """Write the checkpoint. After the last update it needs no optimiser.

    If it cannot be written, the last one stays in place, and training goes on.
    """
    tensors = {f"best/{name}": value for name, value in state.best_weights.items()}
    for name, weight in weights.items():
        tensors[f"weight/{name}"] = weight.detach().contiguous()
    facts = {"step": state.step, "epoch_loss": state.epoch_loss, "history": state.history}
    metadata = {"format": str(CHECKPOINT_FORMAT), "state": json.dumps(facts)}
    if optimizer:
        metadata["optimizer"], moments = stored_form(optimizer)
        tensors |= {f"optimizer/{name}": value for name, value in moments.items()}
    try:
        with atomic(path) as scratch:
            save_file(tensors, scratch, metadata)
    except (OSError, SafetensorError) as error:
        log.warning("Cannot write %s (%s). Free some disk space.", path, error)


def stored_form(optimizer: torch.optim.Optimizer) -> tuple[str, dict[str, Tensor]]:
    """Return the optimiser's state as JSON, and the tensors to which that refers."""
    tensors: dict[str, Tensor] = {}
    weights = (weight for group in optimizer.param_groups for weight in group["params"])
    in_file = {weight.untyped_storage().data_ptr() for weight in weights}

    def set_aside(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, Tensor):
            raise UserError(
                f"The optimiser's state holds a {type(value).__name__}, which only a pickle could "
                "store. Keep it to tensors, numbers, strings, lists and dicts."
            )
        memory = value.untyped_storage().data_ptr()  # safetensors stores none of it twice
        name, value = str(len(tensors)), value.detach().contiguous()
        tensors[name] = value.clone() if memory in in_file else value
        in_file.add(memory)
        return {TENSOR: name}

    return json.dumps(optimizer.state_dict(), default=set_aside), tensors


def restore(
    path: Path | None, weights: dict[str, torch.nn.Parameter], optimizer: torch.optim.Optimizer
) -> TrainingState:
    """Load the checkpoint into the weights and the optimiser. Without one, the state is new."""
    if path is None or not path.exists():
        return TrainingState()
    tensors: Tensors = {"best": {}}
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            check_format(path, int(metadata["format"]), CHECKPOINT_FORMAT)
            for key in file.keys():  # noqa: SIM118 (not a dict)
                kind, _, name = key.partition("/")
                # A copy, so that the file's space is freed when the next checkpoint replaces it.
                tensors.setdefault(kind, {})[name] = file.get_tensor(key).clone()
    except SafetensorError as error:
        raise UserError(
            f"{path} is damaged. Remove it to train this run from its start."
        ) from error
    saved_weights, best_weights = tensors.pop("weight"), tensors.pop("best")
    if saved_weights.keys() != weights.keys():
        raise UserError(
            f"{path} was written with the other value of `fast`. Go on with that value, "
            "or remove the file to train this run from its start."
        )
    load_weights(weights, saved_weights)
    if "optimizer" in metadata:
        optimizer.load_state_dict(_optimizer_state(metadata["optimizer"], tensors, optimizer))
    else:
        optimizer.load_state_dict(_state_of_format_1(tensors, weights, optimizer))
    return TrainingState(**json.loads(metadata["state"]), best_weights=best_weights)


def _optimizer_state(
    text: str, tensors: Tensors, optimizer: torch.optim.Optimizer
) -> dict[str, Any]:
    def put_back(values: dict[str, Any]) -> Any:
        return tensors["optimizer"][values[TENSOR]] if TENSOR in values else values

    saved = json.loads(text, object_hook=put_back)
    for group, current in zip(saved["param_groups"], optimizer.param_groups, strict=True):
        group |= {key: current[key] for key in current.keys() & {"fused"}}  # it follows `fast`
    return saved | {"state": {int(number): values for number, values in saved["state"].items()}}


def _state_of_format_1(
    tensors: Tensors, weights: dict[str, torch.nn.Parameter], optimizer: torch.optim.Optimizer
) -> dict[str, Any]:
    """Return AdamW's state from tensors that are named for their kind and their weight."""
    names = {weight: name for name, weight in weights.items()}
    ordered = [names[weight] for group in optimizer.param_groups for weight in group["params"]]
    moments = {
        number: {kind: values[name] for kind, values in tensors.items()}
        for number, name in enumerate(ordered)
        if name in tensors.get("step", ())
    }
    return {**optimizer.state_dict(), "state": moments}


@torch.no_grad()
def load_weights(weights: dict[str, torch.nn.Parameter], values: dict[str, Tensor]) -> None:
    for name, value in values.items():
        weights[name].copy_(value)
