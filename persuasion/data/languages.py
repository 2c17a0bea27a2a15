"""Which languages a model has learnt, and whether a text is surely in another."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import pycld2

from persuasion.data.text_keys import without_links

NO_WORDS = "no words"
WORDLESS = "zxx"  # ISO 639's code for content that is no language, such as numbers or emoji
SAMPLE = 2000  # training texts
PIECES, PIECE = 5, 400  # characters
LEAST_SHARE = 0.02  # of the training texts, or of their letters
FEWEST_LETTERS = 20  # in fewer, CLD2 mistakes English memes for other languages
READABLE_SHARE = 0.25  # of a text
UNPRINTABLE = re.compile(r"[^\w!-~\u0300-\u1fff]+")  # CLD2 refuses control characters
OLD_CODES = {"iw": "he", "jw": "jv"}


@dataclass(frozen=True)
class Languages:
    """Those of the training texts. Without any, nothing is known to be foreign."""

    codes: Sequence[str] = ()
    scripts: Sequence[str] = ()

    @classmethod
    @lru_cache(maxsize=8)  # the cells of a sweep have the same few corpora
    def of(cls, texts: tuple[str, ...], declared: str) -> "Languages":
        """English is the default of `data.language`, so it counts only if the texts bear it out."""
        sample = [_sample_of(text) for text in texts[:: len(texts) // SAMPLE + 1] if text.strip()]
        least, whole = LEAST_SHARE * len(sample), "\n".join(sample)
        found = Counter(code for text in sample for code in _languages_in(text))
        found[WORDLESS] = sum(not _letters(text) for text in sample)
        codes = [code for code, count in found.most_common() if count > least]
        codes += _languages_in(whole)  # texts that are too short to tell alone
        if declared != "en" or not set(codes) - {WORDLESS}:
            codes.insert(0, declared)
        scripts = _scripts_in(whole)
        common = [name for name, count in scripts.items() if count > LEAST_SHARE * scripts.total()]
        return cls(list(dict.fromkeys(codes)), sorted(common))

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Languages":
        return cls(stored.get("languages", ()), stored.get("scripts", ()))

    def to_dict(self) -> dict[str, list[str]]:
        return {"languages": list(self.codes), "scripts": list(self.scripts)}

    @property
    def names(self) -> str:
        *others, last = [name_of(code) for code in self.codes if code != WORDLESS] or [""]
        return f"{', '.join(others)} and {last}" if others else last

    def finds_no_words(self, text: str) -> bool:
        if WORDLESS in self.codes:
            return not text.strip()
        return not any(map(str.isalpha, without_links(text)))

    def foreign(self, text: str) -> str | None:
        """What the text is written in, if that is surely none of these."""
        if not self.codes:
            return None
        sample = _sample_of(text)
        # Each of our languages gets the benefit of the doubt, as close neighbours need.
        found = [_languages_in(sample, hint) for hint in self.codes]
        if all(one and one.keys().isdisjoint(self.codes) for one in found):
            return name_of(next(iter(found[0])))
        if sample.isascii() and "Latin" in self.scripts:
            return None
        scripts = _scripts_in(sample)
        known = sum(scripts[name] for name in self.scripts)
        if self.scripts and known < READABLE_SHARE * scripts.total():
            return f"{scripts.most_common(1)[0][0]} script"
        return None


def name_of(code: str) -> str:
    return _names().get(code, code).replace("_", " ").title()


@cache
def _names() -> dict[str, str]:
    return {_code(own): name for name, own in reversed(pycld2.LANGUAGES) if "-" not in own}


def _sample_of(text: str) -> str:
    """Of a long text, pieces from all over it."""
    if len(text) <= PIECES * PIECE:
        return text
    return " ".join(text[at : at + PIECE] for at in range(0, len(text), len(text) // PIECES))


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, without_links(text)))


def _languages_in(text: str, hint: str | None = None) -> dict[str, None]:
    """Those that have a fair share of the text, the largest first. Empty if CLD2 is unsure."""
    if len(_letters(text[:2000])) < FEWEST_LETTERS:
        return {}
    plain = without_links(unicodedata.normalize("NFKC", text))
    if not (plain.isascii() and plain.isprintable()):
        plain = UNPRINTABLE.sub(" ", plain)
    hints = {"hintLanguage": _names()[hint]} if hint in _names() else {}
    sure, _, found = pycld2.detect(plain, isPlainText=True, **hints)
    large = (code for _, code, percent, _ in found if percent >= 100 * READABLE_SHARE)
    return dict.fromkeys(_code(code) for code in large if sure and code != "un")


def _code(cld2_code: str) -> str:
    return OLD_CODES.get(cld2_code, cld2_code).partition("-")[0]


def _scripts_in(text: str) -> Counter[str]:
    letters = _letters(text)  # as written: few tokenizers know bold or full-width letters
    if letters.isascii():
        return Counter(Latin=len(letters))
    found: Counter[str] = Counter()
    for letter, count in Counter(letters).items():
        found[_script(letter)] += count
    return found


@cache
def _script(letter: str) -> str:
    first = re.split("[ -]", unicodedata.name(letter, "UNKNOWN"))[0]
    return "Han" if first == "CJK" else first.title()
