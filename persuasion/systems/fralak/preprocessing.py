"""Laken's system evens out a meme's spelling, and replaces people's names by a few tokens."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from persuasion.data.styles import cleaned

LONG_RUN = re.compile(r"(\D)\1{2,}")  # digits are left alone: 1000 is not 100
# Two or more syllables of h, j or x and a, in Latin or Cyrillic letters.
LAUGHTER = re.compile(r"\b[aа]*(?:[hjxх]+[aа]+){2,}[hjxх]*\b", re.IGNORECASE)
KNOWN_PEOPLE = 10
CONFIDENCE = 0.8
STAND_IN = "Mark"


def normalize(text: str) -> str:
    return LAUGHTER.sub("haha", LONG_RUN.sub(r"\1\1", cleaned(text)))


class Mention(NamedTuple):
    """A mention is the place of a person's name in a text, with the NER model's confidence."""

    start: int
    end: int
    confidence: float


def learn_people(texts: Sequence[str], mentions: Iterable[Sequence[Mention]]) -> dict[str, str]:
    """Map each word that names one of the most frequent people to the token that replaces it.

    A person goes by their last name. A first name counts for them too if, in the training
    texts, it usually comes with that last name.
    """
    names = [
        words
        for text, text_mentions in zip(texts, mentions, strict=True)
        for mention in text_mentions
        if mention.confidence > CONFIDENCE and (words := _words(text, mention))
    ]
    full = [words for words in names if len(words) > 1]
    last_names = {words[-1] for words in full}
    first_uses = Counter(words[0] for words in full)
    owner = {
        first: last
        for (first, last), times in Counter((words[0], words[-1]) for words in full).items()
        if times > first_uses[first] / 2 and first not in last_names
    }
    people = Counter(
        owner.get(words[0], words[0]) if len(words) == 1 else words[-1] for words in names
    )
    token_of = {last: last.title() for last, _ in people.most_common(KNOWN_PEOPLE)}
    return token_of | {first: token_of[last] for first, last in owner.items() if last in token_of}


def replace_people(text: str, mentions: Sequence[Mention], token_of: dict[str, str]) -> str:
    """Replace each frequent person by their token, and other sure mentions by one stand-in."""
    for mention in sorted(mentions, reverse=True):
        words = _words(text, mention)
        token = token_of.get(words[-1]) if words else None
        if token or mention.confidence > CONFIDENCE:
            text = text[: mention.start] + (token or STAND_IN) + text[mention.end :]
    return text


def _words(text: str, mention: Mention) -> list[str]:
    words = re.findall(r"\w{2,}", text[mention.start : mention.end].casefold())
    return [word for word in words if word not in ("jr", "sr")]
