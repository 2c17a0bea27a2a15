"""This module translates with any OpenAI-compatible chat server."""

from collections.abc import Sequence

from persuasion.data.chat_client import Chat
from persuasion.data.translation import Deliver, Translation, Translator


class ChatTranslator(Chat, Translator):
    """A chat translator sends each text to a chat model, whose reply is the translation."""

    job = "Translation"

    def run(self, texts: Sequence[str], deliver: Deliver) -> None:
        self.ask(texts, lambda text, reply: deliver(text, Translation(*reply)))
