"""Texts with awkward characters, in which a few words are marked."""

import re

import numpy as np
from hypothesis import strategies as st

ODD = [
    "😀",
    "👩‍👩‍👧",
    "مَرْحَبًا",
    "İİ",
    "ΟΔΟΣ",
    "é",
    "\\n",
    "\\n\\n",
    "\r\n",
    "  ",
    "\t",
    "<b>",
    "中文",
]
PLAIN = ["the", "a", "hat", "sun", "is", "on", "to", "we"]
FILLER = st.lists(st.sampled_from(ODD + PLAIN), max_size=25).map(" ".join)
KEYS = {"cat": "pets", "tea": "drink"}  # each of these words is its label's span


def rows(count=120, seed=0):
    random, found = np.random.default_rng(seed), []
    for number in range(count):
        words = random.choice(PLAIN + ODD[:9] + list(KEYS), random.integers(3, 9))
        text = " ".join(words).title()
        marks = re.finditer("|".join(KEYS), text, re.IGNORECASE)
        labels = [[*one.span(), KEYS[one[0].lower()]] for one in marks]
        found.append({"id": f"r{number}", "text": text, "label": labels})
    return found
