"""This module reads the values of a JSON list or of JSON Lines, one at a time."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from persuasion.reading.data_file import CHUNK, JSON_VALUE_CHARACTERS, NESTING, DataFile, TypedCell

TOO_DEEP = f"nested more than {NESTING} deep. Flatten it."
TOO_LARGE = f"one value of over {JSON_VALUE_CHARACTERS:,} characters. Use JSON Lines."
BETWEEN_VALUES = re.compile(r"\s*()")
BETWEEN_ITEMS = re.compile(r"\s*([,\]]?)\s*")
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
    """Yield each item of the file's list, or each of its values, after the line where it ends.

    Numbers stay as they were written. NaN, which pandas and Python write, is read as null.
    """
    as_number = _typed_number if source.keeps_types else str
    decoder = json.JSONDecoder(
        object_pairs_hook=unique_keys,
        parse_int=as_number,
        parse_float=as_number,
        parse_constant=lambda name: None if name == "NaN" else as_number(name),
        strict=False,  # a string may hold a line break
    )
    in_list = is_json_list(source)
    between = BETWEEN_ITEMS if in_list else BETWEEN_VALUES
    with source.open() as stream:
        text, is_whole = stream.read(4096 + CHUNK), False
        start = len(text) - len(text.lstrip().removeprefix("[" * in_list).lstrip())
        line = 1 + text.count("\n", 0, start)
        if text[start:].rstrip() == "]" * in_list:
            return
        while not is_whole or start < len(text) or in_list:
            trusted = len(text) if is_whole else len(text) - MARGIN
            try:
                value, end = decoder.raw_decode(text, start)
                gap: Any = between.match(text, end)
                if in_list and not gap[1]:
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, gap.end())
                is_cut = gap.end() > trusted
            except json.JSONDecodeError as error:
                is_cut = error.pos >= trusted or error.msg.startswith("Unterminated")
                if is_whole or not is_cut:
                    if in_list or _is_indented(text, start):  # else the value began on its own line
                        line += text.count("\n", start, error.pos)
                    raise source.error(_explained(error, is_cut), f"line {line}") from None
            except RepeatedKey as error:
                problem = f"the key {error.args[0]!r} stands twice in one object. Keep one."
                raise source.error(problem, f"line {line}") from None
            except RecursionError:
                raise source.error(TOO_DEEP) from None
            if is_cut:
                if (unread := len(text) - start) > JSON_VALUE_CHARACTERS:
                    raise source.error(TOO_LARGE)
                chunk = stream.read(max(CHUNK, unread))
                text, start, is_whole = text[start:] + chunk, 0, not chunk
                continue
            brackets = text.count("[", start, end) + text.count("{", start, end)
            if brackets > NESTING and _is_too_deep(value):
                raise source.error(TOO_DEEP)
            line += text.count("\n", start, end)
            yield line, value
            line += gap[0].count("\n")
            start = gap.end()
            if gap[1] == "]":
                if start < len(text):
                    raise source.error(
                        "more follows the list's end. Make it one list.", f"line {line}"
                    )
                return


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
