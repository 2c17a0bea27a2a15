"""The members of an ensemble keep the output of a shared part in memory. That needs no torch."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Generic, TypeVar

from persuasion.models.base_tokenizer import Tokens

EARLIER_TOKENS = 16_384
States = TypeVar("States")


class StatesInMemory(Generic[States]):
    """The cache has the states of the texts last asked for, and earlier ones if there is room."""

    def __init__(self) -> None:
        self._states: dict[tuple[int, ...], States] = {}

    def fill(
        self, texts: Sequence[Tokens], compute: Callable[[Sequence[Tokens]], Sequence[States]]
    ) -> list[States]:
        """Return the states of these texts, and compute only those that are missing."""
        cached, keys = self._states, dict.fromkeys(map(tuple, texts))
        states = {text: cached[text] for text in keys if text in cached}
        missing = [text for text in keys if text not in cached]
        states.update(zip(missing, compute(missing), strict=True))
        cached = self._states  # other requests may have had their turns since
        earlier = [text for text in reversed(cached) if text not in states]
        totals = zip(earlier, accumulate(map(len, earlier)), strict=True)
        recent = [text for text, total in totals if total <= EARLIER_TOKENS]
        self._states = {text: cached[text] for text in reversed(recent)} | states
        return [states[tuple(text)] for text in texts]

    def get(self, text: Tokens) -> States | None:
        return self._states.get(tuple(text))
