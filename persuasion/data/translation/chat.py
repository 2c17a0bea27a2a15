"""Translation by any OpenAI-compatible chat server."""

from collections.abc import Sequence

from persuasion.data.chat_client import Chat
from persuasion.data.translation import Deliver, Translation, Translator


class ChatTranslator(Chat, Translator):
    job = "Translation"

    def run(self, texts: Sequence[str], deliver: Deliver) -> None:
        self.ask(texts, lambda text, reply: deliver(text, Translation(*reply)))
