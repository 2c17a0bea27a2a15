"""A transformer can run in two parts: the frozen layers alone, and the rest on their output."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from persuasion.base.errors import UserError
from persuasion.models.base_tokenizer import Tokens
from persuasion.models.batch import Batch
from persuasion.models.rounding import compute_in_8_bits

Forward = Callable[[Batch], Tensor]  # the whole transformer: to its states, [R, L, D]
Compute = Callable[[Sequence[Tokens]], list[Tensor]]  # each text's frozen states, [length, D]
PROBE = [5, 6, 7, 8]


class StatesCache(Protocol):
    """A cache keeps the frozen part's output for each text."""

    def fill(self, texts: Sequence[Tokens], compute: Compute) -> object: ...

    def get(self, text: Tokens) -> Tensor | None: ...


def layers_of(transformer: Any) -> nn.ModuleList:
    depth = getattr(transformer.config, "num_hidden_layers", None)
    for module in transformer.modules():
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            return module
    raise _cannot_freeze(transformer)


def freeze(transformer: Any, count: int) -> None:
    """Freeze all but the pooler and the layers above the lowest `count`.

    What belongs to no layer, such as a table of relative positions, may serve the lower ones.
    """
    upper = set(layers_of(transformer)[count:].parameters())
    for name, weight in transformer.named_parameters():
        if weight not in upper and not name.startswith("pooler."):
            weight.requires_grad_(False)


class _Reached(Exception):
    """A hook raises it to end a forward pass early, with a layer's output."""


class FrozenPart:
    """The frozen part is the embeddings and the lowest layers.

    They have no dropout, so a text has one output. The transformer keeps its own forward pass, with
    its masks and positions. Only these layers are passed over.
    """

    def __init__(self, transformer: Any, count: int, run: Forward, pad: int) -> None:
        self.transformer, self.run, self.pad = transformer, run, pad
        self.layers = layers_of(transformer)[:count]
        self.cache: StatesCache | None = None
        self._int8_samples: Sequence[Tokens] = ()
        self._check()

    def use_int8(self, samples: Sequence[Tokens]) -> None:
        """Compute in 8 bits, with ranges measured on these texts.

        The weights are rounded when they are first needed, which with a cache may be never.
        """
        self._int8_samples = samples

    def on_host(self, batch: Batch) -> list[Tensor]:
        """Return the states of each text in the batch, which leave the device in one copy."""
        return list(self._computed(batch).cpu().split([len(text) for text in batch.texts]))

    def _computed(self, batch: Batch) -> Tensor:
        if samples := self._int8_samples:
            rows = [[index] for index in range(len(samples))]
            sample_batch = Batch.of(rows, samples, self.pad, self.transformer.device)
            compute_in_8_bits(self.layers, lambda: self._output(sample_batch))
            self._int8_samples = ()
        output = self._output(batch)
        states = output[0] if self._extras is not None else output
        return states[batch.mask]  # [tokens, D]

    @contextmanager
    def giving(self, states: Tensor) -> Iterator[None]:
        """Make the frozen layers compute nothing inside this block, and give these states."""
        output = states if self._extras is None else (states, *self._extras)
        for layer in self.layers:
            layer.forward = lambda *_, **__: output
        try:
            yield
        finally:
            for layer in self.layers:
                del layer.forward

    def states(self, batch: Batch) -> Tensor:
        """Return the frozen layers' output for this batch, [R, L, D], from the cache or anew."""
        device = batch.tokens.device
        cached = [self.cache.get(text) if self.cache else None for text in batch.texts]
        missing = [[index] for index, states in enumerate(cached) if states is None]
        # A user's step may have changed the tokens.
        if len(missing) == len(batch) or batch.tokens[batch.mask].tolist() != [
            *chain(*batch.texts)
        ]:
            joined = self._computed(batch)
        else:
            uncached = Batch.of(missing, batch.texts, self.pad, device) if missing else None
            computed = iter(self.on_host(uncached) if uncached else ())
            by_text = [next(computed) if states is None else states for states in cached]
            joined = torch.cat(by_text).to(device)  # [tokens, D]
        states = joined.new_zeros(*batch.tokens.shape, joined.shape[1])
        states[batch.mask] = joined
        return states

    def _output(self, batch: Batch) -> Any:
        def stop(_: nn.Module, __: Any, output: Any) -> None:
            raise _Reached(output)

        with self._without_dropout(), self.layers[-1].register_forward_hook(stop):
            try:
                self.run(batch)
            except _Reached as reached:
                return reached.args[0]
        raise _cannot_freeze(self.transformer)

    def _check(self) -> None:
        """Refuse an architecture that passes more than the states from layer to layer."""
        probe = Batch.of([[0]], [PROBE], self.pad, self.transformer.device)
        output = self._output(probe)
        self._extras = (None,) * (len(output) - 1) if isinstance(output, tuple | list) else None
        with self._without_dropout():
            expected = self.run(probe)
            try:
                with self.giving(self.states(probe)):
                    is_same = torch.allclose(self.run(probe), expected, atol=1e-4)
            except (RuntimeError, TypeError, AttributeError, LookupError):
                is_same = False
        if not is_same:
            raise _cannot_freeze(self.transformer)

    @contextmanager
    def _without_dropout(self) -> Iterator[None]:
        training = self.transformer.training
        try:
            self.transformer.eval()
            with torch.no_grad():
                yield
        finally:
            self.transformer.train(training)


def _cannot_freeze(transformer: Any) -> UserError:
    return UserError(
        f"The layers of a {transformer.config.model_type} model cannot be run in two parts. "
        "Leave model.freeze out."
    )
