"""This module has the one rule for when two texts are the same text."""

import html
import re
import string
import unicodedata

from persuasion.data.styles import cleaned

RETWEET = re.compile(r"\A(?:\W{0,3}rt ?@\w+)+")
SHORTENERS = r"pic\.twitter\.com|t\.co|bit\.ly|buff\.ly|ow\.ly|youtu\.be|goo\.gl|tinyurl\.com"
# Chinese and Japanese words may follow a link without a space.
LINK = re.compile(rf"(?:https?://|www\.|\b(?:{SHORTENERS})/)[^\s\u3000-\u9fff]+", re.IGNORECASE)
IN_A_NUMBER = re.compile(r"(?<=\d)\.(?=\d)|(?<!\S)-(?=\d)")
NUMBER_MARKS = {".": "\ue000", "-": "\ue001"}  # of private use, and so kept
ENTITY = re.compile(r"&#?\w{2,7};")
VARIATION_SELECTORS = "\ufe0e\ufe0f"


class _TellingCharacters(dict[int, int | None]):
    """A table for `str.translate` that keeps only letters with their marks, digits and emoji."""

    def __missing__(self, code: int) -> int | None:
        kind = unicodedata.category(character := chr(code))
        is_idle = kind[0] in "PZ" or kind in ("Cc", "Cf")
        is_idle |= character in string.punctuation + VARIATION_SELECTORS
        self[code] = None if is_idle else code
        return self[code]


_TELLING = _TellingCharacters()


def text_key(text: str) -> str:
    """Return a key that ignores case, spacing, punctuation, links and "RT @name:".

    A number keeps its sign and its point. A text of nothing but what is ignored is compared as it
    is.
    """
    even = cleaned(unicodedata.normalize("NFKC", ENTITY.sub(_unescaped, text))).casefold()
    words = without_links(RETWEET.sub("", even))
    return (
        IN_A_NUMBER.sub(lambda mark: NUMBER_MARKS[mark[0]], words).translate(_TELLING)
        or text.strip()
    )


def without_links(text: str) -> str:
    may_have_one = "/" in text or "w." in text or "W." in text  # far quicker than the pattern
    return LINK.sub("", text) if may_have_one else text


def _unescaped(entity: re.Match[str]) -> str:
    return html.unescape(entity[0])
