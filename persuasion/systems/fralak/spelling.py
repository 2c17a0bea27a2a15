"""Evening out the spelling of memes."""

import re

from persuasion.data.styles import cleaned

LONG_RUN = re.compile(r"(\D)\1{2,}")  # digits are left alone: 1000 is not 100
# Two or more syllables of h, j or x and a, in Latin or Cyrillic letters.
LAUGHTER = re.compile(r"\b[aа]*(?:[hjxх]+[aа]+){2,}[hjxх]*\b", re.IGNORECASE)


def normalize(text: str) -> str:
    return LAUGHTER.sub("haha", LONG_RUN.sub(r"\1\1", cleaned(text)))
