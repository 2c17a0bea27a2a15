"""The one rule for when two texts are the same text."""

import re
import string
import unicodedata

from persuasion.data.styles import cleaned

RETWEET = re.compile(r"\A(?:\W{0,3}rt ?@\w+)+")
LINK = re.compile(r"(?:https?://|www\.|pic\.twitter\.com/)\S+", re.IGNORECASE)
VARIATION_SELECTORS = "\ufe0e\ufe0f"


class _Telling(dict[int, int | None]):
    """For `str.translate`: letters with their marks, digits and emoji stay."""

    def __missing__(self, code: int) -> int | None:
        kind = unicodedata.category(character := chr(code))
        idle = kind[0] in "PZ" or kind in ("Cc", "Cf")
        self[code] = None if idle or character in string.punctuation + VARIATION_SELECTORS else code
        return self[code]


_TELLING = _Telling()


def text_key(text: str) -> str:
    """Equal for texts that differ only in case, spacing, punctuation, links or "RT @name:".

    A text that is nothing but those is compared as it is.
    """
    even = cleaned(unicodedata.normalize("NFKC", text)).casefold()
    return LINK.sub("", RETWEET.sub("", even)).translate(_TELLING) or text.strip()
