"""chardet's guess of a file's encoding, and whether it is more than a guess."""

import re
from typing import Any

CLEAR_LEAD = 2.3  # in confidence, over the next code page that gives other letters
ENOUGH_WORDS, NEARLY = 8, 0.75  # with so many different words, it need only be nearly the best
LEAST_CONFIDENCE = 0.015
MOST_READINGS = 3
TWO_ALPHABETS = re.compile(r"[a-z]{2}[\u0370-\u06ff]|[\u0370-\u06ff][a-z]{2}")  # in one word


def detected(sample: bytes) -> str:
    return str(_ranked(sample)[0]["encoding"] or "utf-8").lower()


def readings(sample: bytes, guess: str) -> list[str]:
    """How the first words read: as guessed, and then in any code page that is nearly as likely.

    Only the words that are not ASCII count. English around them speaks for any Western code page.
    """
    words = list(dict.fromkeys(word for word in sample.split() if not word.isascii()))
    telling = b" ".join(words)
    pages = {telling.decode(guess, "replace"): guess}
    confidences: dict[str, float] = {}
    for one in (one for one in _ranked(telling) if one["encoding"]):
        if not TWO_ALPHABETS.search(text := telling.decode(one["encoding"], "replace")):
            pages.setdefault(text, one["encoding"])
            confidences.setdefault(text, one["confidence"])
    own, *others = (confidences.get(text, 0.0) for text in pages)
    lead = NEARLY if len(words) >= ENOUGH_WORDS else CLEAR_LEAD
    shown = 1 if own >= max(LEAST_CONFIDENCE, lead * max(others, default=0)) else MOST_READINGS
    return [f"{' '.join(text.split()[:5])[:50]!r} as {page}" for text, page in pages.items()][
        :shown
    ]


def _ranked(sample: bytes) -> list[Any]:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    return chardet.detect_all(
        sample, ignore_threshold=True, encoding_era=era, prefer_superset=True, compat_names=False
    )
