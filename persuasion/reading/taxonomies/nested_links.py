"""This module finds a taxonomy's links in maps of parents to children, or in records of nodes."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from persuasion.reading.data_file import NESTING, BadCell
from persuasion.reading.names import BETWEEN_LEVELS, fold
from persuasion.reading.parsers.json_stream import TOO_DEEP

Link = tuple[str | None, str]  # a parent, or None at the top, and its child

NAME = re.compile(
    r"((label|category|class|node|child|display) )?name|label|title|child|category|text"
)
ID = re.compile(r"((unique|label|category|class|node|child) ?)?id|code|key")
PARENT = re.compile(r"parents?( ?(ids?|name|label|code|category))?|broader")
CHILDREN = re.compile(r"child(ren|s| ids)|sub ?[a-z]+s|nodes|items")
NO_PARENT = {"", "none", "null", "nan", "-", "0", "-1", "root"}


def key_for(kind: re.Pattern[str], keys: Any) -> str | None:
    """Return the first key whose name is of this kind."""
    return next((key for key in keys if kind.fullmatch(fold(key))), None)


def links_of_map(node: Any, parent: str | None = None, depth: int = 0) -> Iterator[Link]:
    if depth > NESTING:
        raise BadCell(TOO_DEEP)
    if isinstance(node, list):
        for item in node:
            yield from links_of_map("" if item is None else item, parent, depth + 1)
    elif isinstance(node, dict):
        for name, below in node.items():
            yield parent, name
            yield from links_of_map(below, name, depth + 1)
    elif node is not None:
        yield parent, node if isinstance(node, str) else json.dumps(node)


def as_nodes(data: Any) -> list[dict[str, Any]] | None:
    """Return the top records, if the labels are written as records with a name."""
    if isinstance(data, dict):
        below = data.get(key_for(CHILDREN, data))
        if _name_key(data) and isinstance(below, list):
            return [data]
        lists = [value for value in data.values() if isinstance(value, list)]
        return as_nodes(lists[0]) if len(lists) == 1 else None  # in a wrapper
    are_named = isinstance(data, list) and data and all(map(_name_key, data))
    return data if are_named else None


def links_of_nodes(nodes: Sequence[dict[str, Any]]) -> list[Link]:
    """Return the links of records that name their parents or hold their children."""
    names: dict[str, str] = {}  # by id
    links: list[tuple[str, str]] = []

    def visit(node: Any, depth: int) -> str:
        if depth > NESTING:
            raise BadCell(TOO_DEEP)
        if not isinstance(node, dict):
            return str(node).strip()
        if (name_key := _name_key(node)) is None:
            raise BadCell(f"{str(node)[:80]} has no name. Give it one.")
        name = node[name_key].strip()
        node_id = str(node.get(key_for(ID, node)) or name).strip()
        if names.setdefault(node_id, name) != name:
            raise BadCell(
                f"{names[node_id]!r} and {name!r} have the id {node_id!r}. Give each its own."
            )
        links.extend((str(parent).strip(), node_id) for parent in _values_of(node, PARENT))
        links.extend([(node_id, visit(child, depth + 1)) for child in _values_of(node, CHILDREN)])
        return node_id

    for node in nodes:
        visit(node, 0)
    ids = {name: node_id for node_id, name in names.items()}
    by_id = any(node_id != name for node_id, name in names.items())
    parents: dict[str, list[str]] = {node_id: [] for node_id in names}
    for parent, child in links:
        parent, child = (name if name in names else ids.get(name, name) for name in (parent, child))
        if parent not in names and fold(parent) in NO_PARENT:
            continue
        if by_id and parent not in names:
            raise BadCell(
                f"no label has the id {parent!r}, the parent of {names[child]!r}. Add it."
            )
        parents.setdefault(parent, [])
        parents.setdefault(child, []).append(parent)

    times = Counter(fold(name) for name in names.values())

    def label(node_id: str, depth: int = 0) -> str:
        name = names.get(node_id, node_id)
        if times[fold(name)] < 2 or not parents[node_id] or depth > NESTING:
            return name
        return label(parents[node_id][0], depth + 1) + BETWEEN_LEVELS + name

    tops: list[Link] = [(None, label(node_id)) for node_id, above in parents.items() if not above]
    return tops + [
        (label(parent), label(node_id)) for node_id, above in parents.items() for parent in above
    ]


def _name_key(node: Any) -> str | None:
    fields = node if isinstance(node, dict) else {}
    keys = [key for key, value in fields.items() if isinstance(value, str)]
    if "name" in keys:
        return "name"
    return key_for(NAME, keys) or key_for(ID, keys)


def _values_of(node: dict[str, Any], kind: re.Pattern[str]) -> list[Any]:
    value = node.get(key_for(kind, node))  # type: ignore[arg-type]
    return value if isinstance(value, list) else [value] if value else []
