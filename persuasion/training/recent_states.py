"""The output of a part that the members of an ensemble share, in memory. It needs no torch."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Generic, TypeVar

from persuasion.models.tokenizing import Tokens

EARLIER_TOKENS = 16_384
States = TypeVar("States")


class InMemory(Generic[States]):
    """The texts that were last asked for, and earlier ones as far as there is room."""

    def __init__(self) -> None:
        self._states: dict[tuple[int, ...], States] = {}

    def fill(
        self, texts: Sequence[Tokens], compute: Callable[[Sequence[Tokens]], Sequence[States]]
    ) -> list[States]:
        known, wanted = self._states, dict.fromkeys(map(tuple, texts))
        found = {text: known[text] for text in wanted if text in known}
        missing = [text for text in wanted if text not in known]
        found.update(zip(missing, compute(missing), strict=True))
        known = self._states  # other requests may have had their turns since
        earlier = [text for text in reversed(known) if text not in found]
        totals = zip(earlier, accumulate(map(len, earlier)), strict=True)
        kept = [text for text, total in totals if total <= EARLIER_TOKENS]
        self._states = {text: known[text] for text in reversed(kept)} | found
        return [found[tuple(text)] for text in texts]

    def get(self, text: Tokens) -> States | None:
        return self._states.get(tuple(text))
