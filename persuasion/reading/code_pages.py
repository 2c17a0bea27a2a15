"""chardet's guess of a file's encoding, and whether it is more than a guess."""

import re
from typing import Any

CLEAR_LEAD = 2.3  # in confidence, over the next code page that gives other letters
ENOUGH_WORDS, NEARLY = 8, 0.75  # with so many different words, it need only be nearly the best
LEAST_CONFIDENCE = 0.015  # of a reading with such a sign, which may be a dash or a wrong letter
SIGN_IN_A_WORD = re.compile(r"[^\W\d_][^\w\0-\x7f’][^\W\d_]")
MOST_READINGS = 4
# No word has letters of two alphabets, or a sign such as ± or ½ between its letters.
NO_WORD = re.compile(
    r"[a-z]{2}[\u0370-\u06ff]|[\u0370-\u06ff][a-z]{2}|[^\W\d_][¢-©¬¯-³¶¸¹¼-¾×÷\x80-\x9f][^\W\d_]"
)


def detected(sample: bytes) -> str:
    return str(_ranked(sample, "MODERN_WEB")[0]["encoding"] or "utf-8").lower()


def readings(sample: bytes, guess: str) -> list[str]:
    """How the first words read: as guessed, and if that is in doubt, in other code pages too.

    Only the words that are not ASCII count. English around them speaks for any Western code page.
    """
    words = list(dict.fromkeys(word for word in sample.split() if not word.isascii()))
    telling = b" ".join(words)
    pages = {(guessed := telling.decode(guess, "replace")): guess}
    usual = _plausible(telling, "MODERN_WEB", len(words))
    own = usual.pop(guessed, {"confidence": 0})["confidence"]
    rival = max((one["confidence"] for one in usual.values()), default=0)
    least = LEAST_CONFIDENCE if SIGN_IN_A_WORD.search(guessed) else 1e-9
    if own < max(least, rival * (NEARLY if len(words) >= ENOUGH_WORDS else CLEAR_LEAD)):
        for text, one in _plausible(telling, "ALL", len(words)).items():
            pages.setdefault(text, one["encoding"])
    shown = list(pages.items())[:MOST_READINGS]
    return [f"{' '.join(text.split()[:5])[:40]!r} as {page}" for text, page in shown]


def _plausible(sample: bytes, era: str, words: int) -> dict[str, Any]:
    """Each different reading, the likeliest first."""
    found: dict[str, Any] = {}
    for one in (one for one in _ranked(sample, era) if one["encoding"]):
        if len(NO_WORD.findall(text := sample.decode(one["encoding"], "replace"))) <= words // 20:
            found.setdefault(text, one)
    return found


def _ranked(sample: bytes, era: str) -> list[Any]:
    import chardet

    options: Any = {"ignore_threshold": True, "prefer_superset": True, "compat_names": False}
    return chardet.detect_all(sample, encoding_era=chardet.EncodingEra[era], **options)
