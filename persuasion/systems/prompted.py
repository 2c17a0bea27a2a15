"""A chat model is asked for each text's labels. No reply is paid for twice."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from persuasion.base.cache import TextCache
from persuasion.base.console import log, pluralize, progress
from persuasion.base.errors import NO_ANSWER, UserError, first_few
from persuasion.base.files import digest, read_versioned, write_json
from persuasion.config.settings import Settings
from persuasion.data.chat_client import CHARACTERS_A_TOKEN, Chat, Reply
from persuasion.data.examples import Labels, Split
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading.taxonomies import describe_leaves
from persuasion.scoring.base_rates import for_choosing
from persuasion.scoring.best_constant import best_constant
from persuasion.scoring.decisions import is_single
from persuasion.scoring.objective import HF1
from persuasion.scoring.output import Output
from persuasion.systems import prompting
from persuasion.systems.base import Session, System

FILE, PROMPTED_FORMAT = "prompted.json", 1
LONGEST_EXAMPLE = 1000  # characters


class ChatLabeller(Chat):
    """A chat labeller is a chat whose messages to the user speak of labelling."""

    job = "Labelling"


class Prompted(System):
    """The prompted system scores a label 1 if the chat model names it, and else 0.

    A text without a readable reply is marked, and gets the constant baseline's labels.
    """

    uses_metric, refits, weighs = False, True, True
    located = ("descriptions", "base_url", "concurrency", "timeout", "retries")

    def __init__(
        self,
        settings: Settings,
        taxonomy: Taxonomy,
        model: str | None = None,
        base_url: str | None = None,
        descriptions: str | None = None,
        examples: NonNegativeInt = 0,
        concurrency: PositiveInt = 4,
        max_tokens: PositiveInt = 256,
        timeout: PositiveFloat = 60.0,
        retries: NonNegativeInt = 6,
    ) -> None:
        super().__init__(settings, taxonomy)
        if not (model or base_url):
            raise UserError(
                "system=prompted sends your texts to a chat model, so name one. Add "
                "system.base_url=URL for a server of your own, or system.model=NAME for OpenAI's."
            )
        self.model, self.base_url, self.file, self.nearest = model, base_url, descriptions, examples
        self.limits = concurrency, max_tokens, timeout, retries
        self.examples: list[tuple[str, Labels]] = []
        self.guess: list[str] = []

    @cached_property
    def prompt(self) -> str:
        described = describe_leaves(self.file, self.taxonomy)
        return prompting.instructions(described, is_single(self.settings.threshold))

    @cached_property
    def chat(self) -> ChatLabeller:
        chat = ChatLabeller(self.model or "", self.prompt, self.base_url, *self.limits)
        chat.model = self.model or _only_model(chat)
        chat.schema = prompting.schema(self.taxonomy.leaves)
        return chat

    def identity(self) -> dict[str, Any]:
        chat = self.chat.identity()
        server = {"server": chat.pop("server")} if "server" in chat else {}
        return {"chat": digest(chat), **server}

    def axes(self) -> dict[str, str]:
        return {"model": Path(self.chat.model).name}

    def describe(self, train: Split) -> str:
        nearest = f"the {pluralize(self.nearest, 'nearest example')}"
        examples = nearest if self.nearest else "no examples"
        return f"{self.chat.model} at {self._host}, with {examples}"

    def requests_for(self, train: Split, texts: Sequence[str]) -> str:
        self.fit(train, train, Session())
        messages = set(self._messages(texts))
        missing = [message for message in messages if self._cache.get(message) is None]
        tokens = sum(len(self.prompt) + len(message) for message in missing) // CHARACTERS_A_TOKEN
        return (
            f"It would send {pluralize(len(missing), 'request')} to {self._host}, with about "
            f"{tokens:,} tokens in and {self.chat.tokens_out(len(missing))}."
        )

    def fit(self, train: Split, validation: Split, session: Session) -> dict[str, Any]:
        constant = best_constant(HF1, self.taxonomy, for_choosing(train, self.taxonomy))[0]
        self.guess = self.taxonomy.decode(constant.reshape(1, -1))[0]
        # One that was judged for only some labels would teach that it lacks the others.
        self.examples = [
            (example.text[:LONGEST_EXAMPLE], (*self.taxonomy.most_specific(example.labels or ()),))
            for example in train
            if self.nearest and example.judged is None and example.text.strip()
        ]
        return {"examples": len(self.examples)}

    def score(self, texts: Sequence[str]) -> Output:
        messages = self._messages(texts)
        pairs = zip(messages, texts, strict=True)
        replies = {message: self._cache.get(message) for message in messages}
        replies |= {message: [] for message, text in pairs if not text.strip()}
        failures: dict[str, str] = {}

        def deliver(message: str, reply: Reply) -> None:
            labels = prompting.labels_in(reply.text, self.taxonomy) if reply.text else None
            if labels is None:
                failures[message] = f"{NO_ANSWER} ({reply.failure or 'its reply cannot be read'})"
            else:
                replies[message] = labels
                self._cache.put(message, labels)
            bar.update()

        if missing := [message for message, labels in replies.items() if labels is None]:
            with progress("asking", len(missing), "text") as bar:
                self.chat.ask(missing, deliver)
        labels = [self.guess if message in failures else replies[message] for message in messages]
        scores = self.taxonomy.encode(labels).astype(np.float32)
        return Output(scores, unanswered=list(map(failures.get, messages)))

    def save(self, folder: Path) -> None:
        stored = {
            "format": PROMPTED_FORMAT,
            "model": self.chat.model,
            "prompt": self.prompt,
            "guess": self.guess,
            "server": self.chat.identity().get("server"),
            "examples": self.examples,
        }
        write_json(folder / FILE, stored)

    def load(self, folder: Path) -> None:
        stored = read_versioned(folder / FILE, PROMPTED_FORMAT)
        self.model, self.prompt, self.guess = stored["model"], stored["prompt"], stored["guess"]
        self.examples = [(text, tuple(labels)) for text, labels in stored["examples"]]
        if stored.get("server", server := self.chat.identity().get("server")) != server:
            raise UserError(
                f"This model was scored on another server than the one at {self._host}. Set "
                "OPENAI_BASE_URL as it was. If the same model has only moved, remove `server` from "
                f"{folder / FILE}."
            )
        log.info("This model sends each text to %s.", self._host)

    @property
    def _host(self) -> str:
        return urlsplit(self.chat.base_url or "//api.openai.com").hostname or "its server"

    @cached_property
    def _cache(self) -> TextCache:
        chat, server = Prompted.identity(self)["chat"], self.chat.identity().get("server")
        return TextCache("replies", [chat, server] if server else self.chat.identity())

    @cached_property
    def _index(self) -> tuple[Any, Any]:
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True)
        return vectorizer, vectorizer.fit_transform([text for text, _ in self.examples])

    def _messages(self, texts: Sequence[str]) -> list[str]:
        return [prompting.message(text, self._nearest_examples(text)) for text in texts]

    def _nearest_examples(self, text: str) -> list[tuple[str, Labels]]:
        """Return the examples that are most like the text, the nearest last."""
        if not self.examples:
            return []
        vectorizer, features = self._index
        likeness = (features @ vectorizer.transform([text]).T).toarray().ravel()
        return [self.examples[row] for row in np.argsort(likeness, kind="stable")[-self.nearest :]]


def _only_model(chat: Chat) -> str:
    """Return the name of the server's one model.

    A reply is cached under its model's name, so it must be the true one.
    """
    key = os.environ.get("OPENAI_API_KEY") or "none"
    try:
        with chat.sdk.OpenAI(
            api_key=key, base_url=chat.base_url, timeout=20, max_retries=0
        ) as client:
            names = [model.id for model in client.models.list()]
    except (chat.sdk.APIError, ValueError, AttributeError, TypeError):
        names = []
    if len(names) != 1:
        problem = (
            f"has the models {first_few(names)}" if names else "does not say which model it has"
        )
        raise UserError(f"The server at system.base_url {problem}. Add system.model=NAME.")
    return str(names[0])
