"""This module chooses how many tokens a micro-batch may have, so that it fits in memory."""

import copy
from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast

import torch
from torch import Tensor

from persuasion.base.console import log
from persuasion.base.errors import UserError
from persuasion.config.settings import Settings
from persuasion.execution import hardware
from persuasion.models.backbone import ROUND_TOKENS
from persuasion.models.base_tokenizer import Tokens
from persuasion.models.batch import Batch
from persuasion.models.network import Network
from persuasion.training.model_size import BYTES_TO_TRAIN

T = TypeVar("T")

CPU_TOKENS, GPU_TOKENS = {torch.float32: 1024, torch.bfloat16: 2048}, 8192
SIGNS_OF_NO_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "_STATUS_ALLOC_FAILED",  # cuBLAS and cuDNN
)
NO_ROOM_FOR_THE_BATCH = (
    "The step needs the whole batch at once, and that does not fit in memory. Lower batch_size or "
    "model.max_length, or set gradient_checkpointing=true."
)
PROBE_TOKENS = 32
HEADROOM = 1.5  # for the backward pass, wider rows and a fragmented allocator
FEWEST_EFFICIENT = 512  # below this many tokens, computing each layer twice is the cheaper way


def default_token_budget(device: torch.device, compute: torch.dtype) -> int:
    """Return the size of a micro-batch beyond which no speed is gained."""
    return CPU_TOKENS[compute] if device.type == "cpu" else GPU_TOKENS


class TokenBudget:
    """A token budget bounds the tokens of a micro-batch, and shrinks when memory runs out."""

    def __init__(
        self, tokens: int | None, device: torch.device, compute: torch.dtype = torch.float32
    ) -> None:
        self.tokens = tokens or default_token_budget(device, compute)

    def attempt(self, work: Callable[[int], T], can_shrink: bool = True) -> T:
        """Call `work(tokens)`, and again from its start with half as many while memory runs out."""
        while True:
            try:
                return work(self.tokens)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            # Outside the `except`, where the traceback no longer holds the activations.
            if not can_shrink:
                raise UserError(NO_ROOM_FOR_THE_BATCH)
            if self.tokens == 1:
                raise UserError(
                    "Out of memory with one text at a time. Set gradient_checkpointing=true, "
                    "lower model.max_length, or use a smaller model or a larger device."
                )
            self.tokens //= 2
            torch.cuda.empty_cache()
            log.warning("Out of memory: going on with token_budget=%d.", self.tokens)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        sign in str(error) for sign in SIGNS_OF_NO_MEMORY
    )


class TokenCost(NamedTuple):
    """One token's activations take this many bytes, without and with gradient checkpointing."""

    plain: float
    checkpointed: float


def token_cost(model: Network, text: Tokens) -> TokenCost:
    """Measure the bytes of activations that one token costs in training.

    That is activations, and no weight.
    """
    text, config = copy.copy(text), model.backbone.config  # a slice would lose its picture
    del cast(list[int], text)[PROBE_TOKENS:]
    model.train()
    plain = (
        _bytes_for_backward(model, text, rows=2) - _bytes_for_backward(model, text, rows=1)
    ) / len(text)
    # Each layer's input stays, and one layer at a time has its activations and their gradients.
    layers = getattr(config, "num_hidden_layers", 1)
    return TokenCost(plain, 4 * config.hidden_size * layers + 2 * plain / layers)


def choose_budget(
    cost: TokenCost, room: float, longest: int, most_tokens: int, settings: Settings
) -> tuple[int, bool]:
    """Return the token budget, and whether to checkpoint gradients, unless the settings say."""
    checkpoints = settings.gradient_checkpointing
    if checkpoints is None:
        least_tokens = max(longest, settings.token_budget or FEWEST_EFFICIENT)
        checkpoints = room < least_tokens * cost.plain * HEADROOM
    fitting = room / max(1, (cost.checkpointed if checkpoints else cost.plain) * HEADROOM)
    # A power of two, so that a little more or less free memory changes no micro-batch.
    tokens = min(most_tokens, 1 << max(1, int(fitting)).bit_length() - 1)
    return settings.token_budget or tokens, checkpoints


def fit_in_memory(
    model: Network, longest: Tokens, settings: Settings, texts_at_once: int = 1
) -> tuple[int, bool]:
    """Turn on gradient checkpointing if it is asked for or needed, and return the token budget.

    Also return whether there is room for CUDA graphs, which keep gradients and activations apart.
    """
    trained = sum(weight.numel() for weight in model.trainable().values())
    cost, indivisible = token_cost(model, longest), texts_at_once * len(longest)
    # Beside the optimiser's share, autocast makes a copy of each weight that trains.
    room = hardware.free_memory() - trained * (BYTES_TO_TRAIN + model.compute.itemsize)
    if not (can_checkpoint := model.backbone.transformer.supports_gradient_checkpointing):
        cost = TokenCost(cost.plain, cost.plain)
    tokens, checkpoints = choose_budget(
        cost, room, indivisible, default_token_budget(model.device, model.compute), settings
    )
    if texts_at_once > 1 and room < indivisible * (
        cost.checkpointed if checkpoints else cost.plain
    ):
        raise UserError(NO_ROOM_FOR_THE_BATCH)
    if checkpoints and can_checkpoint:
        model.backbone.checkpoint_gradients()
    with_graphs = 2 * (max(tokens, ROUND_TOKENS) * cost.plain * HEADROOM + 4 * trained)
    return tokens, not checkpoints and room > with_graphs


def _bytes_for_backward(model: Network, text: Tokens, rows: int) -> int:
    sizes: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model.encoded(Batch.of([[0]] * rows, [text], model.pad, model.device))
    return sum(sizes.values())
