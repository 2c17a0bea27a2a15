"""This module tells which languages a model has learnt, and whether a text is in another."""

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
    """These are the languages and scripts of training texts. Without any, nothing is foreign."""

    codes: Sequence[str] = ()
    scripts: Sequence[str] = ()

    @classmethod
    @lru_cache(maxsize=8)  # the cells of a sweep have the same few corpora
    def of(cls, texts: tuple[str, ...], declared: str) -> "Languages":
        """Detect the languages of these texts, and add the one that was `declared`.

        English is the default of `data.language`, so it counts only if the texts bear it out.
        """
        sample = [_sample_of(text) for text in texts[:: len(texts) // SAMPLE + 1] if text.strip()]
        least_texts, joined = LEAST_SHARE * len(sample), "\n".join(sample)
        counts = Counter(code for text in sample for code in _languages_in(text))
        counts[WORDLESS] = sum(not _letters(text) for text in sample)
        codes = [code for code, count in counts.most_common() if count > least_texts]
        codes += _languages_in(joined)  # texts that are too short to tell alone
        if declared != "en" or not set(codes) - {WORDLESS}:
            codes.insert(0, declared)
        scripts = _scripts_in(joined)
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
        """Return whether a text has nothing to read. Numbers count if the model learnt such."""
        if WORDLESS in self.codes:
            return not text.strip()
        return not any(map(str.isalpha, without_links(text)))

    def foreign(self, text: str) -> str | None:
        """Return what the text is written in, if that is surely none of these."""
        if not self.codes:
            return None
        sample = _sample_of(text)
        # Each of our languages gets the benefit of the doubt, as close neighbours need.
        detected = [_languages_in(sample, hint) for hint in self.codes]
        if all(codes and codes.keys().isdisjoint(self.codes) for codes in detected):
            return name_of(next(iter(detected[0])))
        if sample.isascii() and "Latin" in self.scripts:
            return None
        scripts = _scripts_in(sample)
        familiar = sum(scripts[name] for name in self.scripts)
        if self.scripts and familiar < READABLE_SHARE * scripts.total():
            return f"{scripts.most_common(1)[0][0]} script"
        return None


def name_of(code: str) -> str:
    return _names().get(code, code).replace("_", " ").title()


@cache
def _names() -> dict[str, str]:
    return {_code(code): name for name, code in reversed(pycld2.LANGUAGES) if "-" not in code}


def _sample_of(text: str) -> str:
    """Return a short text whole, and of a long one pieces from all over it."""
    if len(text) <= PIECES * PIECE:
        return text
    return " ".join(text[at : at + PIECE] for at in range(0, len(text), len(text) // PIECES))


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, without_links(text)))


def _languages_in(text: str, hint: str | None = None) -> dict[str, None]:
    """Return the codes with a fair share of the text, largest first, or none if CLD2 is unsure."""
    if len(_letters(text[:2000])) < FEWEST_LETTERS:
        return {}
    printable = without_links(unicodedata.normalize("NFKC", text))
    if not (printable.isascii() and printable.isprintable()):
        printable = UNPRINTABLE.sub(" ", printable)
    hints = {"hintLanguage": _names()[hint]} if hint in _names() else {}
    is_sure, _, languages = pycld2.detect(printable, isPlainText=True, **hints)
    large = (code for _, code, percent, _ in languages if percent >= 100 * READABLE_SHARE)
    return dict.fromkeys(_code(code) for code in large if is_sure and code != "un")


def _code(cld2_code: str) -> str:
    return OLD_CODES.get(cld2_code, cld2_code).partition("-")[0]


def _scripts_in(text: str) -> Counter[str]:
    letters = _letters(text)  # as written: few tokenizers know bold or full-width letters
    if letters.isascii():
        return Counter(Latin=len(letters))
    counts: Counter[str] = Counter()
    for letter, count in Counter(letters).items():
        counts[_script(letter)] += count
    return counts


@cache
def _script(letter: str) -> str:
    first_word = re.split("[ -]", unicodedata.name(letter, "UNKNOWN"))[0]
    return "Han" if first_word == "CJK" else first_word.title()
