"""This module has a chat model write labelled examples from the descriptions of labels."""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from persuasion.base.cache import TextCache
from persuasion.base.console import progress
from persuasion.base.files import digest
from persuasion.data.chat_client import Chat, Reply
from persuasion.data.examples import WRITTEN_BY, Span, merged
from persuasion.data.text_keys import text_key
from persuasion.reading.names import fold

TEXTS_A_REQUEST = 10
MOST_DESCRIBED = 40  # labels in one request, so that a large taxonomy does not multiply the cost
PROMPT = """\
You write training examples for a text classifier. Invent every person, party and company, and \
write nothing hateful. Answer with one JSON object on each line, and nothing else:
{"text": "...", "evidence": [{"label": "...", "words": "..."}]}
`evidence` has an entry for each listed label that fits the text, with the words that show it, \
copied exactly from the text. It is empty if no label fits."""
MANNERS = (
    *("very short", "of several sentences", "informal", "formal", "subtle", "blunt"),
    *("written in haste", "with a question in them", "with concrete details", "wry"),
)


class Writer(Chat):
    """A writer is a chat that samples its replies, so that its examples vary."""

    job, temperature = "Writing", 1


class Prompt(NamedTuple):
    """A prompt asks for one batch of texts with a label."""

    label: str | None  # None asks for texts without any
    message: str


@dataclass
class Order:
    """An order says how many texts to write for each label, and what they are about."""

    descriptions: Mapping[str, str]
    about: str
    counts: Mapping[str | None, int]
    seed: int

    def requests(self) -> list[Prompt]:
        """Return its prompts. A larger order has all of a smaller one's, which are paid for."""
        return [
            Prompt(label, self._message(label, number))
            for label, count in self.counts.items()
            for number in range(-(-count // TEXTS_A_REQUEST))
        ]

    def rows(self, replies: Mapping[str, Reply], model: str) -> list[dict[str, Any]]:
        """Return the written examples without repeats.

        The labels take turns, so that any first rows have them all.
        """
        by_label: dict[str | None, list[dict[str, Any]]] = {label: [] for label in self.counts}
        for label, message in self.requests():
            for answer in _objects(replies[message].text or ""):
                by_label[label].append(self._row(answer, label) | {WRITTEN_BY: model})
        by_key: dict[str, dict[str, Any]] = {}
        for at in range(max(self.counts.values())):
            for label, rows in by_label.items():
                if at < min(len(rows), self.counts[label]):
                    by_key.setdefault(text_key(rows[at]["text"]), rows[at])
        return list(by_key.values())

    def _message(self, label: str | None, number: int) -> str:
        chance = random.Random(digest([self.seed, label, number]))
        other_labels = sorted(self.descriptions.keys() - {label})
        other_labels = chance.sample(other_labels, min(len(other_labels), MOST_DESCRIBED))
        described = sorted([*other_labels, *([label] if label else [])])
        demand = f'Each must have the label "{label}"' if label else "No label may fit any of them"
        if label and other_labels:
            demand += f'. Where it is natural, let some also have "{other_labels[0]}"'
        return "\n".join(
            [
                f"The texts are: {self.about}",
                "The labels are:",
                *(f"- {name}: {self.descriptions[name]}" for name in described),
                f"Write {TEXTS_A_REQUEST} texts that differ in subject and wording. {demand}.",
                "Make some {} and some {}.".format(*chance.sample(MANNERS, 2)),
                f"This is batch {number + 1} of series {self.seed}: avoid the obvious examples.",
            ]
        )

    def _row(self, answer: dict[str, Any], label: str | None) -> dict[str, Any]:
        text, by_folded = answer["text"].strip(), {fold(name): name for name in self.descriptions}
        labels, spans = set(), []
        evidence = answer.get("evidence")
        for entry in evidence if isinstance(evidence, list) else ():
            if isinstance(entry, dict) and (name := by_folded.get(fold(str(entry.get("label"))))):
                labels.add(name)
                words = entry["words"].strip() if isinstance(entry.get("words"), str) else ""
                if words and (start := text.find(words)) >= 0:
                    spans.append(Span(start, start + len(words), name))
        labels = labels or ({label} if label else labels)  # its own word counts before our wish
        row = {"id": f"written-{digest(text)}", "text": text, "labels": sorted(labels)}
        return row | {"spans": [list(span[:3]) for span in merged(spans)]}


def unanswered(writer: Writer, requests: Sequence[Prompt]) -> list[str]:
    """Return the messages that have no cached reply."""
    cache = _cache(writer)
    return [message for _, message in requests if cache.get(message) is None]


def answers(writer: Writer, requests: Sequence[Prompt]) -> dict[str, Reply]:
    """Return each message's reply. Failures are not cached, so the next call retries them."""
    cache, failed = _cache(writer), {}

    def deliver(message: str, reply: Reply) -> None:
        if any(_objects(reply.text or "")):
            cache.put(message, reply.text)
        else:
            failed[message] = Reply(None, reply.failure or "the reply had no example in JSON")
        bar.update()

    if missing := unanswered(writer, requests):
        with progress("writing", len(missing), "request") as bar:
            writer.ask(missing, deliver)
    return {message: failed.get(message) or Reply(cache.get(message)) for _, message in requests}


def _cache(writer: Writer) -> TextCache:
    return TextCache("written", writer.identity())


def _objects(reply: str) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects that have a text, among any fences, lists and remarks."""
    decoder, at = json.JSONDecoder(strict=False), 0
    while at := reply.find("{", at) + 1:
        with suppress(ValueError, RecursionError):
            decoded, end = decoder.raw_decode(reply, at - 1)
            if isinstance(text := decoded.get("text"), str) and text.strip(". \n").encode():
                yield decoded
                at = end
