"""This module turns offsets of any unit into characters, and finds the unit that a file has."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import regex

from persuasion.config.file_layout import OFFSET_UNITS
from persuasion.data.examples import Span, well_formed
from persuasion.reading.data_file import BadCell
from persuasion.reading.labels.marks import Mark

CHARACTERS, FROM_1 = "characters", "from-1"
WIDTHS: dict[str, Callable[[str], int]] = {
    "utf16": lambda character: 1 + (ord(character) > 0xFFFF),
    "bytes": lambda character: len(character.encode()),
    "lf": lambda character: character != "\r",
    "crlf": lambda character: 0 if character == "\r" else 1 + (character == "\n"),
}
# In these scripts, a span may well end between two letters.
UNSPACED = r"\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Hang}\p{Thai}\p{Lao}\p{Khmr}\p{Mymr}"
SPACED = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
IN_A_WORD = rf"(?<!\\n)(?<={SPACED}\p{{M}}*){SPACED}"
IN_A_FLAG = r"(?<=(?<!\p{RI})(?:\p{RI}{2})*\p{RI})\p{RI}"  # each is a pair of characters
CUT = regex.compile(rf"(?V1){IN_A_WORD}|{IN_A_FLAG}|[\p{{M}}\u200d]|(?<=\u200d).")

Bounds = tuple[int, int]


class CountedText(NamedTuple):
    """A counted text is a text as its file has it, and so as the offsets count it."""

    written: str
    loses_crlf: bool = False  # the example's text has \n in its place
    tokens: list[Bounds] | None = None  # if its record lists them


Marked = tuple[Mark, CountedText]


class UnitTrial(NamedTuple):
    """A trial tells where a file's spans land in one unit, and how many of them fit badly."""

    unit: str
    bounds: list[Bounds | None]
    misfits: int  # they lie outside the text, miss their quotation or cut a word
    untidy: int  # these, and those with a space at an end


def with_whole_numbers(mark: Mark) -> Mark:
    if not all(re.fullmatch(r"\d{1,9}(\.0)?", str(offset)) for offset in mark[:2]):
        raise BadCell(f"a span of {mark.label!r} has no whole numbers as its start and end.")
    return Mark(int(float(mark.start)), int(float(mark.end)), mark.label, mark.words)


def as_span(mark: Mark, text: CountedText | None, unit: str) -> Span:
    """Return the span in characters of the example's text. Without a text, offsets stay."""
    bounds = _bounds(mark, text, unit) if text else mark[:2]
    if bounds and text and text.loses_crlf:
        start, end = (offset - text.written.count("\r\n", 0, offset) for offset in bounds)
        bounds = start, end
    if not bounds or bounds[0] >= bounds[1]:
        within = f" in a text of {len(text.written):,} characters" if text else ""
        raise BadCell(
            f"the span from {mark.start} to {mark.end} is impossible{within}. Count characters "
            "from 0, and end after the last one."
        )
    return Span(bounds[0], bounds[1], mark.label)


def unit_of(spans: Sequence[Marked], tool_unit: str | None, note: Callable[[str], None]) -> str:
    """Return the unit in which the spans land on their quotations or on whole words, or ask."""
    usual = _trial(spans, tool_unit or CHARACTERS)
    trials = [usual]
    has_tokens = any(text.tokens for _, text in spans)  # any small numbers land on whole words
    for unit in OFFSET_UNITS if usual.untidy else () if tool_unit else ["utf16"]:
        if has_tokens or not unit.startswith("tokens"):
            trial = _trial(spans, unit)
            if all(trial.bounds != other.bounds for other in trials):
                trials.append(trial)
    best, *rivals = trials = sorted(trials, key=lambda trial: trial.untidy)

    ties = [trial for trial in rivals if trial.untidy == best.untidy]
    if best is usual:
        ties = [trial for trial in ties if trial.unit == "utf16" and not tool_unit]
    elif usual.untidy - best.untidy < 2 and not all(mark.words for mark, _ in spans):
        ties.append(usual)  # one span may be an annotator's slip
    if ties:
        raise _question("its offsets could count in several units", spans, [best, *ties])
    if best.misfits > max(1, len(spans) / 3):
        fault = f"{best.misfits:,} of its {len(spans):,} spans cut words, or miss what they quote"
        raise _question(fault, spans, trials[:3])

    pairs = list(zip(spans, best.bounds, strict=True))
    if moved := sum(bounds != _bounds(*span, CHARACTERS) for span, bounds in pairs):
        note(f"its offsets count {best.unit}, so {moved:,} of its spans are moved.")
    if missed := sum(_is_misquoted(*span, bounds) for span, bounds in pairs):
        note(f"the offsets of {missed:,} spans disagree with their quotation. The offsets count.")
    return best.unit


def _trial(spans: Sequence[Marked], unit: str) -> UnitTrial:
    all_bounds = [_bounds(mark, text, unit) for mark, text in spans]
    misfits = on_spaces = 0
    for (mark, text), bounds in zip(spans, all_bounds, strict=True):
        if not bounds or _is_misquoted(mark, text, bounds):
            misfits += 1
        elif (words := text.written[slice(*bounds)]) != mark.words:
            cuts_a_word = any(offset and CUT.match(text.written, offset) for offset in bounds)
            if cuts_a_word and not mark.words:
                misfits += 1
            elif words != words.strip():
                on_spaces += 1
    return UnitTrial(unit, all_bounds, misfits, misfits + on_spaces)


def _is_misquoted(mark: Mark, text: CountedText, bounds: Bounds | None) -> bool:
    def letters(words: str) -> str:  # a browser evens spaces out, and some write line breaks out
        return "".join(well_formed(words).replace("\\n", "").split())

    quoted = letters(mark.words) if isinstance(mark.words, str) else ""
    return bool(quoted) and not (bounds and letters(text.written[slice(*bounds)]) == quoted)


def _question(fault: str, spans: Sequence[Marked], trials: Sequence[UnitTrial]) -> BadCell:
    """Ask for the unit, and show the span that tells the trials apart best."""
    variety = [
        len({trial.bounds[index] for trial in trials} - {None}) for index in range(len(spans))
    ]
    mark, text = spans[index := variety.index(max(variety))]
    readings = ", or ".join(
        f"{text.written[slice(*bounds)][:40]!r} as {trial.unit}"
        for trial in trials
        if (bounds := trial.bounds[index])
    )
    return BadCell(
        f"{fault}. The span from {mark.start} to {mark.end} is {readings or 'outside its text'}. "
        f"Set `offsets` to one of {', '.join(OFFSET_UNITS)}."
    )


def _bounds(mark: Mark, text: CountedText, unit: str) -> Bounds | None:
    """Return the span's start and end in characters of the written text, if it can be there."""
    start, end = mark.start - (unit == FROM_1), mark.end + unit.endswith("inclusive")
    written = text.written
    if not 0 <= start < end:
        return None
    if unit.startswith("tokens"):
        tokens = text.tokens or [word.span() for word in re.finditer(r"\S+", written)]
        return (tokens[start][0], tokens[end - 1][1]) if end <= len(tokens) else None
    if (unit in WIDTHS or unit == "graphemes") and _may_count_otherwise(written, unit):
        counts, offsets = _counts(written, unit)
        first, last = bisect_right(counts, start) - 1, bisect_left(counts, end)
        if last == len(counts) or (counts[first], counts[last]) != (start, end):
            return None
        start, end = offsets[first], offsets[last]
    return (start, end) if start < end <= len(written) else None


@lru_cache(maxsize=4)
def _may_count_otherwise(text: str, unit: str) -> bool:
    if unit == "utf16":
        return not text.isascii() and max(text) > "\uffff"
    return not (text.isascii() and text.isprintable())


@lru_cache(maxsize=4)
def _counts(text: str, unit: str) -> tuple[Sequence[int], Sequence[int]]:
    """Return each place where a span may end, as the unit counts it and in characters."""
    if unit == "graphemes":
        offsets = [0, *(grapheme.end() for grapheme in regex.finditer(r"\X", text))]
        return range(len(offsets)), offsets
    return list(accumulate(map(WIDTHS[unit], text), initial=0)), range(len(text) + 1)
