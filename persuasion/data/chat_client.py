"""This module asks any OpenAI-compatible chat server, through the official SDK."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from threading import Event
from typing import Any, ClassVar, NamedTuple
from urllib.parse import urlsplit

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from persuasion.base.errors import UserError, import_extra
from persuasion.base.files import digest

# Narrow on purpose: a meme may well begin with "I'm sorry" or "I can't".
REFUSAL = re.compile(
    r"\W*(?:(?:i(?:'m| am) )?(?:really |very )?sorry|i apologi[sz]e|unfortunately|as an ai[^,]*)?"
    r"\W*(?:but )?i(?: can(?:no|')t| won't| will not|(?:'m| am) (?:unable|not able) to) "
    r"(?:assist|comply|fulfil|translate|provide|help with (?:that|this|translat))",
    re.IGNORECASE,
)
TEXT_FAULTS = {"content_filter", "content_policy_violation", "invalid_prompt"}
# Only OpenAI has a code for this. vLLM, llama.cpp and others say it in words.
TOO_LONG = re.compile(r"context[ _](length|size|window)|max_model_len|too long", re.IGNORECASE)
SCHEMA_WORDS = ("response_format", "json_schema")
PAPER_MODEL = "gpt-4"  # OpenAI shut it down on 2026-10-23
REASONING_MODEL = re.compile(r"o\d|gpt-(?:[5-9]|\d\d)")  # others show it in their first reply
REASONING_TOKENS = 8192
END_OF_THOUGHTS = "</think>"  # some servers leave them in, with or without the opening tag
CHARACTERS_A_TOKEN, MOST_BYTES_A_TOKEN = 4, 12
SMALLEST_CONTEXT, USUAL_CONTEXT = 256, 2048
CUT_PROMPT = (
    "the server read only {:,} tokens of the prompt; give it a longer context, which for Ollama "
    "is OLLAMA_CONTEXT_LENGTH"
)
GO_ON = "Finished replies are cached: run the same command to go on."


class Reply(NamedTuple):
    """A reply holds a chat model's text, or the reason why there is none."""

    text: str | None
    failure: str | None = None  # why there is no text


class Chat:
    """A chat sends texts to one model under one system prompt.

    The key comes from OPENAI_API_KEY alone, so that it is in no config. The SDK retries 429, 5xx
    and time-outs with exponential back-off, and obeys Retry-After.
    """

    job: ClassVar[str]  # for messages
    temperature: ClassVar[int] = 0
    schema: dict[str, Any] | None = None  # to which a server that can holds its replies

    def __init__(
        self,
        model: str,
        prompt: str,
        base_url: str | None = None,
        concurrency: PositiveInt = 4,
        max_tokens: PositiveInt = 1024,
        timeout: PositiveFloat = 60.0,
        retries: NonNegativeInt = 6,
    ) -> None:
        self.sdk = import_extra("openai", "openai")
        self.model, self.prompt, self.concurrency = model, prompt, concurrency
        self.base_url = base_url or os.environ.get("OPENAI_BASE_URL")
        self.max_tokens, self.reasons = max_tokens, bool(REASONING_MODEL.match(model))
        # OpenAI has renamed this field, and other servers have not all followed.
        self.takes_max_tokens = bool(self.base_url)
        self.patience = {"timeout": timeout, "max_retries": retries}

    def identity(self) -> dict[str, Any]:
        """Return what changes a reply, and so keys its cache: the server, model and prompt."""
        # Some servers answer to any model name, and many call theirs `default`.
        provider = "other" if self.base_url else "openai"
        server = {"server": server_of(self.base_url)} if self.base_url else {}
        return {"provider": provider, "model": self.model, "prompt": self.prompt, **server}

    def tokens_out(self, requests: int) -> str:
        """Return in words the most tokens that so many replies can take, with any thoughts."""
        for_answers = requests * self.max_tokens
        if self.reasons or not self.base_url:
            return f"at most {for_answers + self.reasons * requests * REASONING_TOKENS:,} out"
        asked_twice = min(requests, self.concurrency) * self.max_tokens  # until it shows it reasons
        with_thoughts = for_answers + requests * REASONING_TOKENS + asked_twice
        return f"at most {with_thoughts:,} out, or {for_answers:,} if the model does not reason"

    def ask(self, texts: Sequence[str], deliver: Callable[[str, Reply], None]) -> None:
        """Send one request for each text, and deliver replies as they come, from any thread."""
        key = os.environ.get("OPENAI_API_KEY")
        if not key and not self.base_url:
            raise UserError("Set OPENAI_API_KEY, or give the base URL of a server of your own.")
        client = self.sdk.OpenAI(api_key=key or "none", base_url=self.base_url, **self.patience)
        stop = Event()

        def work(text: str) -> None:
            if not stop.is_set():
                try:
                    deliver(text, self._ask(client, text))
                except BaseException:
                    stop.set()
                    raise

        # Leaving the block waits for the requests in flight, which are paid for.
        with client, ThreadPoolExecutor(self.concurrency) as pool:
            try:
                for request in as_completed([pool.submit(work, text) for text in texts]):
                    request.result()
            finally:
                stop.set()

    def _ask(self, client: Any, text: str) -> Reply:
        messages = [{"role": "system", "content": self.prompt}, {"role": "user", "content": text}]
        reasons, options = self.reasons, self._options()
        if self.schema:
            shape = {"name": "answer", "strict": True, "schema": self.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": shape}
        try:
            reply = client.chat.completions.create(model=self.model, messages=messages, **options)
        except self.sdk.APIError as error:
            if failure := _fault_of_the_text(error):
                return Reply(None, failure)
            if "response_format" in options and any(_refuses(error, word) for word in SCHEMA_WORDS):
                self.schema = None
                return self._ask(client, text)
            if not reasons and _refuses(error, "temperature"):
                self.reasons = True
                return self._ask(client, text)
            if "max_tokens" in options and _refuses(error, "max_completion_tokens"):
                self.reasons, self.takes_max_tokens = True, False
                return self._ask(client, text)
            raise UserError(f"{self.job} stopped: {self._advice(error)} {GO_ON}") from None
        except ValueError:
            reply = None
        if not getattr(reply, "choices", None):
            raise UserError(f"The server's reply is no chat completion. Check its URL. {GO_ON}")
        if self.base_url and (tokens_read := _cut_at(reply, f"{self.prompt}\n{text}")):
            return Reply(None, CUT_PROMPT.format(tokens_read))
        if not reasons and _ran_out_while_reasoning(reply):
            self.reasons = True
            return self._ask(client, text)
        return _as_reply(reply.choices[0], text)

    def _options(self) -> dict[str, Any]:
        """Return a request's options. A reasoning model takes no temperature, and more tokens."""
        length = "max_tokens" if self.takes_max_tokens else "max_completion_tokens"
        if not self.reasons:
            return {"temperature": self.temperature, length: self.max_tokens}
        return dict.fromkeys([length, "max_completion_tokens"], self.max_tokens + REASONING_TOKENS)

    def _advice(self, error: Any) -> str:
        # The server's own words are left out, since they can quote the key.
        status = getattr(error, "status_code", None)
        if status is None:
            return "the server did not answer. Check its URL, or raise `timeout`."
        if "insufficient_quota" in (error.code, error.type) or status == 402:
            return "the account's quota is used up. Add credit to it."
        if status == 404 and self.model == PAPER_MODEL:
            return "OpenAI has shut down gpt-4, the paper's translator. Name another model."
        fixes = {
            400: f"Check that {self.model!r} is a chat model on it, and `max_tokens`.",
            401: "Check OPENAI_API_KEY.",
            403: "Check what OPENAI_API_KEY may use.",
            404: f"Check its URL, and that it has the model {self.model!r}.",
            429: "Lower `concurrency`, or wait.",
        }
        return f"the server answered {status}. {fixes.get(status, 'Try again later.')}"


def server_of(url: str) -> str:
    """Return a name for the server that shows neither its address nor a password in it."""
    parts = urlsplit(url)
    place = parts.netloc.rpartition("@")[2].lower().replace("localhost", "127.0.0.1")
    return digest([place, parts.path.rstrip("/")])


def _cut_at(reply: Any, prompt: str) -> int | None:
    """Return how many tokens the server read, if it has silently cut the prompt, as Ollama does.

    That shows in fewer tokens than any tokenizer would give, or in exactly a context's usual size.
    """
    tokens_read = getattr(reply.usage, "prompt_tokens", None)
    # Some servers make that figure up.
    if not isinstance(tokens_read, int) or tokens_read < SMALLEST_CONTEXT:
        return None
    words = re.findall(r"\w+", prompt)
    fewest = sum(max(1, len(word.encode()) // MOST_BYTES_A_TOKEN) for word in words)
    is_round = 1 in (tokens_read.bit_count(), (tokens_read + 1).bit_count())
    fills_a_context = tokens_read >= USUAL_CONTEXT and is_round
    looks_longer = len(prompt) > CHARACTERS_A_TOKEN * tokens_read
    return tokens_read if tokens_read < fewest or (fills_a_context and looks_longer) else None


def _fault_of_the_text(error: Any) -> str | None:
    """Return why the server will never take this one text, though it takes others."""
    if error.code in TEXT_FAULTS:
        return f"refused ({error.code})"
    status = getattr(error, "status_code", None)
    if status == 413 or (status in (400, 422) and TOO_LONG.search(f"{error.code} {error.message}")):
        return "with max_tokens, it is too long for the model"
    return None


def _refuses(error: Any, option: str) -> bool:
    is_about_the_request = getattr(error, "status_code", None) in (400, 422)
    return is_about_the_request and option in f"{error.param} {error.message}"


def _ran_out_while_reasoning(reply: Any) -> bool:
    details = getattr(reply.usage, "completion_tokens_details", None)
    content = reply.choices[0].message.content or ""
    thought = getattr(details, "reasoning_tokens", 0) or not content or "<think>" in content
    return reply.choices[0].finish_reason == "length" and bool(thought)


def without_thoughts(reply: str, message: str) -> str:
    """Return a reply without the model's reasoning.

    The answer may repeat the tag that ends the thoughts as often as the message has it.
    """
    spare = max(0, reply.count(END_OF_THOUGHTS) - message.count(END_OF_THOUGHTS))
    answer = reply.split(END_OF_THOUGHTS, spare)[-1].strip()
    return "" if answer.startswith("<think>") and "<think>" not in message else answer


def _as_reply(choice: Any, message: str) -> Reply:
    text = without_thoughts(choice.message.content or "", message)
    declined = choice.message.refusal or choice.finish_reason == "content_filter"
    if declined or REFUSAL.match(text.replace("’", "'")):
        return Reply(None, "refused")
    if choice.finish_reason == "length":
        return Reply(None, "the reply was cut off at max_tokens")
    return Reply(text) if text else Reply(None, "the reply was empty")
