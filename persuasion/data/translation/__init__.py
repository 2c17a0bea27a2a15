"""This package translates into a model's language, with a cache so no text is paid for twice."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

from persuasion.base.cache import TextCache
from persuasion.base.console import log, progress
from persuasion.base.errors import UserError
from persuasion.hub import Pretrained

LANGUAGES = {"en": "English", "bg": "Bulgarian", "mk": "Macedonian", "ar": "Arabic"}


class Translation(NamedTuple):
    """A translation holds the translated text, or the reason why there is none."""

    text: str | None
    failure: str | None = None  # why there is no text


Deliver = Callable[[str, Translation], None]


class Translator(ABC):
    """A translator turns texts into one language.

    In `prompt`, `{language}` and `{code}` stand for the language to translate into.
    """

    prompt: str

    def into(self, code: str) -> Self:
        """Return a copy of the translator that is ready for that language."""
        if code != "en" and "{language}" not in self.prompt and "{code}" not in self.prompt:
            raise UserError(
                f"The texts are to be translated into {code!r}, and the translator's prompt does "
                "not say so. Put {language} or {code} in it."
            )
        name = LANGUAGES.get(code, f"the language whose ISO code is {code}")
        ready = copy.copy(self)
        ready.prompt = self.prompt.replace("{language}", name).replace("{code}", code)
        return ready

    def pretrained_models(self) -> list[Pretrained]:
        return []

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Return what changes a translation: model, server and prompt, but no key or URL."""

    @abstractmethod
    def run(self, texts: Sequence[str], deliver: Deliver) -> None:
        """Call `deliver(text, translation)` as soon as each text is done, from any thread."""


def cached(translator: Translator, texts: Iterable[str]) -> dict[str, Translation]:
    """Return the translations that cost nothing, by their texts."""
    from persuasion.data.chat_client import without_thoughts

    cache = _cache(translator)
    stored = {text: without_thoughts(cache.get(text) or "", text) for text in set(texts)}
    return {text: Translation(stored[text]) for text in stored if stored[text] or not text.strip()}


def _cache(translator: Translator) -> TextCache:
    return TextCache("translations", translator.identity())


def translate(translator: Translator, texts: Sequence[str]) -> list[Translation]:
    """Return each text's translation. Failures are not cached, so the next call retries them."""
    cache, by_text = _cache(translator), cached(translator, texts)

    def deliver(text: str, result: Translation) -> None:
        if result.text is not None:
            cache.put(text, result.text)
        by_text[text] = result
        bar.update()

    if missing := [text for text in dict.fromkeys(texts) if text not in by_text]:
        with progress("translating", len(missing), "text") as bar:
            translator.run(missing, deliver)
    return [by_text[text] for text in texts]


def report_failures(
    origin: object, ids: Sequence[str], results: Sequence[Translation]
) -> dict[str, str]:
    """Log each text that has no translation, and return the reasons by id."""
    pairs = zip(ids, results, strict=True)
    failures = {example_id: result.failure for example_id, result in pairs if result.failure}
    for example_id, reason in failures.items():
        log.warning("%s: id %r was not translated: %s.", origin, example_id, reason)
    return failures
