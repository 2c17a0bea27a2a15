"""JSON values, one at a time, through ijson. Numbers stay as they were written."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import ijson
import numpy as np

from persuasion.reading.data_file import CHUNK, JSON_VALUE_CHARACTERS, NESTING, DataFile, Typed

TOO_DEEP = f"nested more than {NESTING} deep. Flatten it."
TOO_LARGE = f"one value of over {JSON_VALUE_CHARACTERS:,} characters. Use JSON Lines."
NUMBER = re.compile(rb"([-\dI][\d.eE+\-Infity]*)")
NUMBER_MARK = "\ufdd0"  # no character, and so in no text
LAST_COMMA = re.compile(rb",(?=\s*\])")
CONTROL = bytes(range(1, 32))
SURROGATE = re.compile(rb"\\u[dD](?:([89abAB]\w\w\\u[dD][c-fC-F]\w\w)|[89a-fA-F]\w\w)")
STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
NO_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


class RepeatedKey(ValueError):
    pass


class _Object(dict[str, Any]):
    def __setitem__(self, key: str, value: Any) -> None:
        if key in self:
            raise RepeatedKey(key)
        self.setdefault(key, value)


class JsonValues:
    """The items of the file's list, or its values in a row."""

    def __init__(self, source: DataFile) -> None:
        self.source = source
        with source.open() as stream:
            self.in_list = stream.read(4096).lstrip().startswith("[")

    def __iter__(self) -> Iterator[Any]:
        try:
            values = self._parsed(_strict(self.source))
            yield from map(_with_types, values) if self.source.keeps_types else values
        except (RepeatedKey, ijson.JSONError) as error:
            raise self.source.error(_explained(error), f"line {self.line_of(None)}") from None

    def line_of(self, number: int | None) -> int:
        """Where that value ends, or else the first fault. Only a message is worth this pass."""
        line = 1

        def lines() -> Iterator[bytes]:
            nonlocal line
            for chunk in _strict(self.source):
                for piece in chunk.splitlines(keepends=True):
                    yield piece
                    line += piece.endswith(b"\n")

        with suppress(RepeatedKey, ijson.JSONError):
            deque(islice(self._parsed(lines()), number), maxlen=0)
        return line

    def _parsed(self, pieces: Iterable[bytes]) -> Iterator[Any]:
        found, unfinished = ijson.sendable_list(), 0
        prefix = "item" if self.in_list else ""
        parser = ijson.items_coro(found, prefix, multiple_values=not self.in_list, map_type=_Object)
        for piece in filter(None, pieces):
            parser.send(piece)
            unfinished = 0 if found else unfinished + len(piece)
            if unfinished > JSON_VALUE_CHARACTERS + 2 * CHUNK:
                raise self.source.error(TOO_LARGE)
            yield from found
            found.clear()
        parser.close()


def _explained(error: Exception) -> str:
    said = error.args[0]
    if isinstance(error, RepeatedKey):
        return f"the key {said!r} stands twice in one object. Keep one."
    said = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
    reason, near = [*said.partition("error: ")[2].split("\n"), ""][:2]
    if "premature EOF" in reason:
        return "not valid JSON: it ends too early. Is the file cut off, or a quote missing?"
    if "trailing garbage" in reason:
        return "more follows the list's end. Make it one list."
    return f"not valid JSON ({reason.rstrip('.')}), near {near.strip()!r}. Mend it there."


def _strict(source: DataFile) -> Iterator[bytes]:
    """The file in chunks, as strict JSON that is safe to give to ijson.

    People's files hold NaN, line breaks in strings, and a comma at a list's end. ijson refuses
    those, turns half a surrogate pair into another character, and crashes on a very long number.
    """
    held, depth = b"", 0
    with source.open() as stream:
        while (more := stream.read(max(CHUNK, len(held))).encode()) or held:
            text = (held + more).replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022")
            parts = text.replace(b"\0", b"\\u0000").split(b'"')  # every second one is a string
            whole = (len(parts) - 1) // 2 * 2 if more else len(parts)
            held = b'"'.join(parts[whole:])
            parts[whole:] = [b""] if more else []
            if len(held) > JSON_VALUE_CHARACTERS:
                raise source.error(TOO_LARGE)

            between, strings = b"\0".join(parts[::2]), b"\0".join(parts[1::2])
            depth = _depth_after(source, between, depth)
            if (mended := _mended_syntax(between, source.keeps_types)) != between:
                parts[::2] = mended.split(b"\0")
            if (mended := _mended_strings(strings)) != strings:
                parts[1::2] = mended.split(b"\0")
            yield b'"'.join(parts)


def _depth_after(source: DataFile, syntax: bytes, depth: int) -> int:
    steps = np.frombuffer(syntax.translate(STEPS, NO_BRACKETS), np.int8)
    for start in range(0, len(steps), CHUNK):
        depths = depth + steps[start : start + CHUNK].cumsum()
        if depths.max() > NESTING + 1:
            raise source.error(TOO_DEEP)
        depth = depths[-1]
    return depth


def _mended_syntax(syntax: bytes, marks_numbers: bool) -> bytes:
    pieces = NUMBER.split(LAST_COMMA.sub(b"", syntax.replace(b"NaN", b"null")))
    if marks_numbers:
        pieces[1::2] = [NUMBER_MARK.encode() + number for number in pieces[1::2]]
    return b'"'.join(pieces)


def _with_types(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.removeprefix(NUMBER_MARK): _with_types(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(_with_types, value))
    if not (isinstance(value, str) and value.startswith(NUMBER_MARK)):
        return value
    try:
        return Typed.of(value[1:], json.loads(value[1:]))
    except ValueError:
        return value[1:]


def _mended_strings(strings: bytes) -> bytes:
    for code in (code for code in CONTROL if code in strings):
        strings = strings.replace(bytes([code]), b"\\u%04x" % code)
    return SURROGATE.sub(lambda one: one[0] if one[1] else rb"\ufffd", strings)
