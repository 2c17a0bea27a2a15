"""Translation into English, cached so that no text is paid for twice."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from persuasion.cache import TextCache
from persuasion.console import Progress, log


class Translation(NamedTuple):
    text: str | None
    failure: str | None = None  # why there is no text


Deliver = Callable[[str, Translation], None]


class Translator(ABC):
    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """What changes a translation: the model and the prompt. Never a key or an address."""

    @abstractmethod
    def run(self, texts: Sequence[str], deliver: Deliver) -> None:
        """Call `deliver(text, translation)` as soon as each text is done, from any thread."""


def translate(translator: Translator, texts: Sequence[str]) -> list[Translation]:
    """Failures are not cached, so the next call tries them again."""
    cache = TextCache("translations", translator.identity())
    known = {text: cache.get(text) if text.strip() else text for text in set(texts)}
    done = {text: Translation(english) for text, english in known.items() if english is not None}

    def deliver(text: str, result: Translation) -> None:
        if result.text is not None:
            cache.put(text, result.text)
        done[text] = result
        progress.advance()

    if missing := [text for text in dict.fromkeys(texts) if text not in done]:
        with Progress("translating", len(missing), "text") as progress:
            translator.run(missing, deliver)
    return [done[text] for text in texts]


def report_failures(
    origin: object, ids: Sequence[str], results: Sequence[Translation]
) -> dict[str, str]:
    """Log each text that has no translation, and return the reasons by id."""
    failures = {one: r.failure for one, r in zip(ids, results, strict=True) if r.failure}
    for one, reason in failures.items():
        log.warning("%s: id %r was not translated: %s.", origin, one, reason)
    return failures
