"""This module reads the values of a JSON list or of JSON Lines, one at a time."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO

from persuasion.base.errors import UserError
from persuasion.reading.data_file import CHUNK, JSON_VALUE_CHARACTERS, NESTING, DataFile, TypedCell

TOO_DEEP = f"nested more than {NESTING} deep. Flatten it."
TOO_LARGE = f"one value of over {JSON_VALUE_CHARACTERS:,} characters. Use JSON Lines."
BETWEEN_VALUES = re.compile(r"\s*()")
BETWEEN_ITEMS = re.compile(r"\s*([,\]]?)\s*")
LIST_START, ANYTHING = re.compile(r"\["), re.compile(r"\S")
LONGEST_MATCH = 2000  # characters, of a pattern that is sought
MARGIN = 16  # characters at the end of what was read, in which a number or an escape may be cut


class RepeatedKey(ValueError):
    """A key stands twice in one object. The arguments are the key and, if known, its line."""


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return the pairs as a dict, or raise `RepeatedKey`."""
    if len(record := dict(pairs)) < len(pairs):
        raise RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return record


def is_json_list(source: DataFile) -> bool:
    with source.open() as stream:
        return stream.read(4096).lstrip().startswith("[")


def json_values(source: DataFile) -> Iterator[tuple[int, Any]]:
    """Yield each item of the file's list, or each of its values, after the line where it ends."""
    in_list = is_json_list(source)
    with source.open() as stream:
        reader = _Reader(source, stream)
        if in_list:
            reader.seek(LIST_START)
        yield from reader.values(in_list)
        if in_list and reader.seek(ANYTHING):
            raise reader.error("more follows the list's end. Make it one list.")


def values_after(source: DataFile, opening: re.Pattern[str]) -> Iterator[tuple[int, Any]]:
    """Yield the items of each list that the pattern opens, however deep in the file it lies.

    An item also gets the values that the pattern's named groups have matched.
    """
    with source.open() as stream:
        reader = _Reader(source, stream)
        while match := reader.seek(opening):
            groups = match.groupdict().items()
            shared = {name: reader.decoder.decode(text) for name, text in groups if text}
            for line, value in reader.values(in_list=True):
                yield line, value | shared if shared and isinstance(value, dict) else value


class _Reader:
    """A reader holds the part of a file that is being parsed, and its place in it.

    Numbers stay as they were written. NaN, which pandas and Python write, is read as null.
    """

    def __init__(self, source: DataFile, stream: TextIO) -> None:
        self.source, self.stream = source, stream
        self.text, self.start, self.line, self.is_whole = stream.read(4096 + CHUNK), 0, 1, False
        as_number = _typed_number if source.keeps_types else str
        self.decoder = json.JSONDecoder(
            object_pairs_hook=unique_keys,
            parse_int=as_number,
            parse_float=as_number,
            parse_constant=lambda name: None if name == "NaN" else as_number(name),
            strict=False,  # a string may hold a line break
        )

    def error(self, problem: str) -> UserError:
        return self.source.error(problem, f"line {self.line}")

    def seek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Move to the end of the pattern's next match, if there is one."""
        while not (match := pattern.search(self.text, self.start)) and not self.is_whole:
            self._move_to(max(self.start, len(self.text) - LONGEST_MATCH))
            self._read_on()
        if match:
            self._move_to(match.end())
        return match

    def values(self, in_list: bool) -> Iterator[tuple[int, Any]]:
        """Yield the values from here to the end of the list, or else of the file."""
        if first := self.seek(ANYTHING):
            self.start -= 1
        if in_list and first and first[0] == "]":
            self.start += 1
            return
        between = BETWEEN_ITEMS if in_list else BETWEEN_VALUES
        while not self.is_whole or self.start < len(self.text) or in_list:
            if not (parsed := self._parse(between, in_list)):
                self._read_on()
                continue
            value, gap = parsed
            text, start, end = self.text, self.start, gap.start()
            brackets = text.count("[", start, end) + text.count("{", start, end)
            if brackets > NESTING and _is_too_deep(value):
                raise self.source.error(TOO_DEEP)
            yield self.line + text.count("\n", start, end), value
            self._move_to(gap.end())
            if gap[1] == "]":
                return

    def _parse(self, between: re.Pattern[str], in_list: bool) -> tuple[Any, re.Match[str]] | None:
        """Return the next value and the gap after it, or None if more must be read first."""
        text, start = self.text, self.start
        trusted = len(text) if self.is_whole else len(text) - MARGIN
        try:
            value, end = self.decoder.raw_decode(text, start)
            gap: Any = between.match(text, end)
            if in_list and not gap[1]:
                raise json.JSONDecodeError("Expecting ',' or ']'", text, gap.end())
        except json.JSONDecodeError as error:
            is_cut = error.pos >= trusted or error.msg.startswith("Unterminated")
            if is_cut and not self.is_whole:
                return None
            if in_list or _is_indented(text, start):  # else the value began on its own line
                self._move_to(error.pos)
            raise self.error(_explained(error, is_cut)) from None
        except RepeatedKey as error:
            problem = f"the key {error.args[0]!r} stands twice in one object. Keep one."
            raise self.error(problem) from None
        except RecursionError:
            raise self.source.error(TOO_DEEP) from None
        return None if gap.end() > trusted else (value, gap)

    def _move_to(self, place: int) -> None:
        self.line += self.text.count("\n", self.start, place)
        self.start = place

    def _read_on(self) -> None:
        if (unread := len(self.text) - self.start) > JSON_VALUE_CHARACTERS:
            raise self.source.error(TOO_LARGE)
        chunk = self.stream.read(max(CHUNK, unread))
        self.text, self.start, self.is_whole = self.text[self.start :] + chunk, 0, not chunk


def _is_indented(text: str, start: int) -> bool:
    """Return whether the value opens with a bracket alone on its line, unlike one of JSON Lines."""
    return text[start : start + 80].partition("\n")[0].strip() == "{"


def _typed_number(text: str) -> TypedCell | str:
    try:
        return TypedCell(text, int(text) if text.lstrip("-").isdecimal() else float(text))
    except ValueError:  # too many digits for Python
        return text


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(NESTING + 1):
        lists = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for children in lists for child in children if type(child) in (dict, list)]
    return bool(level)


def _explained(error: json.JSONDecodeError, is_cut: bool) -> str:
    if is_cut:
        return "not valid JSON: it ends too early. Is the file cut off, or a quote missing?"
    near = error.doc[max(0, error.pos - 20) : error.pos + 20].strip()
    fix = "Remove the last comma" if re.search(r",\s*[\]}]", near) else "Mend it there"
    return f"not valid JSON ({error.msg}), near {near!r}. {fix}."
