"""The units in which a file may count its offsets, and which one it does count in."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import regex

from persuasion.config.settings import OFFSET_UNITS
from persuasion.data.examples import Span
from persuasion.reading.data_file import BadCell, Evened, Tokenised
from persuasion.reading.labels.marks import Mark

CHARACTERS, FROM_1 = "characters", "from-1"
USUAL_UNITS = (CHARACTERS, "utf16", "lf")
WIDTHS: dict[str, Callable[[str], int]] = {  # of one character
    "utf16": lambda one: 1 + (ord(one) > 0xFFFF),
    "bytes": lambda one: len(one.encode()),
    "lf": lambda one: one != "\r",
    "crlf": lambda one: 0 if one == "\r" else 1 + (one == "\n"),
}
# In these scripts, a span may well end between two letters.
UNSPACED = r"\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Hang}\p{Thai}\p{Lao}\p{Khmr}\p{Mymr}"
SPACED = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
CUT = regex.compile(rf"(?V1)(?<!\\n)(?<={SPACED}\p{{M}}*){SPACED}|[\p{{M}}\u200d]|(?<=\u200d).")

# What speaks against a unit, for each span or end of one.
MISQUOTED, IMPOSSIBLE, CUTS_A_WORD, ON_A_SPACE = 4.0, 3.0, 1.0, 0.4
# By how much another unit must be better than the usual one.
LEAD_OF_A_LIKELY, LEAD_OF_ANY = 0.75, 2.5
MANY = 1 / 3  # of the spans

Marked = tuple[Mark, str]  # with whole numbers as offsets; and its text
Place = tuple[int, int] | None  # in characters, if it can be


class UnitTrial(NamedTuple):
    unit: str
    places: list[Place]
    costs: list[float]

    @property
    def cost(self) -> float:
        return sum(self.costs)


def whole_numbers(mark: Mark) -> Mark:
    if type(mark.start) is type(mark.end) is int and min(mark[:2]) >= 0:
        return mark
    if not all(re.fullmatch(r"\d{1,9}(\.0)?", str(one)) for one in mark[:2]):
        raise BadCell(f"a span of {mark.label!r} has no whole numbers as its start and end.")
    return mark._replace(start=int(float(mark.start)), end=int(float(mark.end)))


def placed(mark: Mark, text: str | None, unit: str) -> Span:
    """In characters of the text. Without one, offsets are taken as they are."""
    place = _place(mark, text, unit) if text is not None else mark[:2]
    if not place or place[0] >= place[1]:
        within = "" if text is None else f" in a text of {len(text):,} characters"
        raise BadCell(
            f"the span from {mark.start} to {mark.end} is impossible{within}. Count characters "
            "from 0, and end after the last one."
        )
    return Span(place[0], place[1], mark.label)


def unit_of(spans: Sequence[Marked], of_tool: Sequence[str], note: Callable[[str], None]) -> str:
    """The one in which the spans land on their quotations, or else on whole words."""
    usual, *likely = of_tool or USUAL_UNITS
    if any(type(text) is Tokenised for _, text in spans):
        likely += ["tokens", "tokens-inclusive"]
    first = _reading(spans, usual)
    may_differ = any(not text.isascii() and max(text) > "\uffff" for _, text in spans)
    if not first.cost and (of_tool or not may_differ):
        return _announced(first, spans, note)
    readings = [first]
    for unit in dict.fromkeys([*likely, *OFFSET_UNITS]):
        if (found := _reading(spans, unit)).places not in [one.places for one in readings]:
            readings.append(found)

    def lead_needed(one: UnitTrial) -> float:
        if one.unit.startswith("tokens") and one.unit not in likely:
            return float("inf")  # any small numbers land on whole words
        return LEAD_OF_A_LIKELY + bool(of_tool) if one.unit in likely else LEAD_OF_ANY

    best = min(readings, key=lambda one: one.cost + (0 if one is first else lead_needed(one)))

    def is_rival(one: UnitTrial) -> bool:
        if best is not first or (one.unit == "utf16" and not of_tool):
            return one.cost <= best.cost and (lead_needed(one) < float("inf"))
        pairs = zip(one.places, best.places, one.costs, strict=True)
        is_clean = not any(cost for own, other, cost in pairs if own != other)
        return is_clean and one.cost <= best.cost - CUTS_A_WORD and lead_needed(one) < float("inf")

    faulty = sum(cost >= CUTS_A_WORD for cost in best.costs)
    if rivals := [one for one in readings if one is not best and is_rival(one)]:
        raise _undecided("its offsets could count in several units", spans, [best, *rivals])
    if faulty > max(1, MANY * len(spans)):
        others = sorted((one for one in readings if one is not best), key=lambda one: one.cost)
        fault = f"{faulty:,} of its {len(spans):,} spans cut words, or miss what they quote"
        raise _undecided(fault, spans, [best, *others[:2]])
    return _announced(best, spans, note)


def _announced(best: UnitTrial, spans: Sequence[Marked], note: Callable[[str], None]) -> str:
    if best.unit != CHARACTERS:
        places = (_place(mark, text, CHARACTERS) for mark, text in spans)
        if moved := sum(own != other for own, other in zip(best.places, places, strict=True)):
            note(f"its offsets count {best.unit}, so {moved:,} of its spans are moved.")
    if missed := best.costs.count(MISQUOTED):
        note(f"the offsets of {missed:,} spans disagree with their quotation. The offsets count.")
    return best.unit


def _undecided(fault: str, spans: Sequence[Marked], readings: Sequence[UnitTrial]) -> BadCell:
    """It shows the span that tells the readings apart best."""

    def telling(at: int) -> tuple[int, float]:
        return len({one.places[at] for one in readings} - {None}), readings[0].costs[at]

    mark, text = spans[at := max(range(len(spans)), key=telling)]
    shown = (
        f"{text[slice(*place)][:40]!r} as {one.unit}"
        for one in readings
        if (place := one.places[at])
    )
    words = ", or ".join(shown) or "outside its text"
    return BadCell(
        f"{fault}. The span from {mark.start} to {mark.end} is {words}. "
        f"Set `offsets` to one of {', '.join(OFFSET_UNITS)}."
    )


def _reading(spans: Sequence[Marked], unit: str) -> UnitTrial:
    places = [_place(mark, text, unit) for mark, text in spans]
    return UnitTrial(
        unit, places, [_cost(*one, place) for one, place in zip(spans, places, strict=True)]
    )


def _cost(mark: Mark, text: str, place: Place) -> float:
    quoted = _letters(mark.words) if isinstance(mark.words, str) else ""
    if quoted and not (place and _letters(text[slice(*place)]) == quoted):
        return MISQUOTED
    if not place:
        return IMPOSSIBLE
    start, end = place
    spaces = ON_A_SPACE * (text[start].isspace() + text[end - 1].isspace())
    if quoted:
        return 0.0 if text[start:end] == mark.words else spaces / 2
    return spaces + CUTS_A_WORD * sum(bool(at and CUT.match(text, at)) for at in place)


def _letters(words: str) -> str:
    """A browser quotes a text with its spaces evened out, and some write its line breaks out."""
    return "".join(words.replace("\\n", "").split())


def _place(mark: Mark, text: str, unit: str) -> Place:
    start, end = mark.start - (unit == FROM_1), mark.end + unit.endswith("inclusive")
    if start < 0:
        return None
    if unit.startswith("tokens"):
        tokens = text.bounds if type(text) is Tokenised else _words(text)
        return (tokens[start][0], tokens[end - 1][1]) if start < end <= len(tokens) else None
    written = text.written if type(text) is Evened else text
    is_plain = written.isascii() and written.isprintable()
    if unit not in (CHARACTERS, "inclusive", FROM_1) and not is_plain:
        counts, places = _counts(written, unit)
        first, last = bisect_right(counts, start) - 1, bisect_left(counts, end)
        if last == len(counts) or (counts[first], counts[last]) != (start, end):
            return None
        start, end = places[first], places[last]
    if end > len(written):
        return None
    if written is not text:
        start, end = (at - written.count("\r\n", 0, at) for at in (start, end))
    return (start, end) if start < end else None


@lru_cache(maxsize=4)
def _counts(text: str, unit: str) -> tuple[Sequence[int], Sequence[int]]:
    """Each place where a span may end: as the unit counts it, and in characters."""
    if unit == "graphemes":
        places = [0, *(one.end() for one in regex.finditer(r"\X", text))]
        return range(len(places)), places
    return list(accumulate(map(WIDTHS[unit], text), initial=0)), range(len(text) + 1)


@lru_cache(maxsize=4)
def _words(text: str) -> list[tuple[int, int]]:
    return [one.span() for one in re.finditer(r"\S+", text)]
