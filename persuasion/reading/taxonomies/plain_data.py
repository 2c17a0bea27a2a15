"""This module reads small JSON or YAML files, in which names stay strings and no key repeats."""

import json
import re
from functools import cache
from typing import Any

import yaml

from persuasion.base.errors import UserError
from persuasion.reading.data_file import TAXONOMY_LINKS, DataFile
from persuasion.reading.parsers.json_stream import TOO_DEEP, RepeatedKey, unique_keys

HASHTAG = re.compile(r" +#\w")
FOLDING_WIDTH = 80  # past which YAML's writers go on in the next line


class NotYaml(UserError):
    """The file is no valid YAML, but may still be a taxonomy in plain text."""


def plain_data(source: DataFile, prose: bool = False) -> Any:
    """Return the file's data. Only in `prose` may a value without quotes go on in the next line."""
    text = source.small_text()
    try:
        try:
            return json.loads(text, object_pairs_hook=unique_keys, parse_int=str, parse_float=str)
        except json.JSONDecodeError as error:
            if source.suffix == ".json":
                problem = f"not valid JSON ({error.msg})."
                raise source.error(problem, f"line {error.lineno}") from None
        refuse_runaway_aliases(source, text)
        return yaml.load(text, _ProseLoader if prose else _Loader)
    except RepeatedKey as key:
        place = f"line {key.args[1]}" if len(key.args) > 1 else None
        problem = f"{key.args[0]!r} stands twice. Join the two entries."
        raise source.error(problem, place) from None
    except RecursionError:
        raise source.error(TOO_DEEP) from None
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "")
        advice = (
            "Indent with spaces, begin a list's lines with `- `, and put quotes around : and #."
        )
        user_error = source.error(
            f"not valid YAML ({problem}). {advice}", mark and f"line {mark.line + 1}"
        )
        raise NotYaml(str(user_error)) from None


def refuse_runaway_aliases(source: DataFile, text: str) -> None:
    """Stop where a few lines of aliases stand for billions of entries."""

    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1
        inner = (part[1] if isinstance(part, tuple) else part for part in node.value)
        return 1 + sum(map(size, inner))

    try:
        runs_away = "*" in text and size(yaml.compose(text, yaml.BaseLoader)) > 2 * TAXONOMY_LINKS
    except RecursionError:
        raise source.error(f"it holds itself, or is {TOO_DEEP}") from None
    except AttributeError:  # only comments
        return
    if runs_away:
        raise source.error(f"its aliases stand for over {TAXONOMY_LINKS:,} links. Write it out.")


def refuse_lists_without_brackets(source: DataFile) -> None:
    """Stop at `parent: a, b`, which YAML reads as one child and people write for two."""
    tokens: list[Any] = list(yaml.scan(source.small_text()))
    for key, colon, value in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_bare = isinstance(colon, yaml.ValueToken) and getattr(value, "plain", False)
        if is_bare and re.search("[,;|]", value.value):
            parent = getattr(key, "value", "")
            raise source.error(
                f"line {value.start_mark.line + 1}: {parent!r} may have one child or several. For "
                f"several, write `{parent}: [{re.sub('[;|]', ',', value.value)}]`; for one, put "
                "its name in quotes."
            )


class _Loader(yaml.BaseLoader):
    """The loader builds only strings, lists and maps, so `no` and `1` stay names."""

    def construct_scalar(self, node: Any) -> str:
        start = node.start_mark
        if not node.style and node.end_mark.line > start.line:
            first_line = start.buffer[start.pointer : start.buffer.find("\n", start.pointer)]
            if start.column + len(first_line) <= FOLDING_WIDTH:
                problem = f"{first_line!r} would be joined to the next line"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=start)
        return str(super().construct_scalar(node))

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        keys = set()
        for key, value in node.value:
            if key.value in keys:
                raise RepeatedKey(key.value, key.start_mark.line + 1)
            keys.add(key.value)
            if isinstance(value, yaml.ScalarNode) and not value.style:
                is_null = value.value.lower() in ("", "~", "null")
                mapping[key.value] = None if is_null else value.value
        return mapping


class _ProseLoader(_Loader):
    def construct_scalar(self, node: Any) -> str:
        start, end = node.start_mark, node.end_mark
        if start.buffer[start.pointer] in "!&" or HASHTAG.match(end.buffer, end.pointer):
            problem = "a word that begins with #, ! or & would be lost outside quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=start)
        return str(yaml.BaseLoader.construct_scalar(self, node))
