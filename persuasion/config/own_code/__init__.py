"""A user's own part is hashed by its code, without regard to comments and layout.

A part's code is its definition and every definition that this names, through all of the user's
own modules. So a second part in the same file can be added or edited at no cost to the first.
"""

import ast
import inspect
import sys
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from persuasion.base.files import digest
from persuasion.config.own_code.modules import file_of, is_own
from persuasion.config.own_code.sources import (
    ANY_SUBCLASS,
    EVERY_NAME,
    Name,
    is_docstring,
    source_of,
)

WITHOUT_EFFECT = ("kind", "type_comment", "ctx", "returns")  # fields of the syntax tree
LITERALS = (bool, int, float, str, bytes, type(None))


class Code(NamedTuple):
    """A part's code is known by its hash, and comes with the files that hold it."""

    digest: str
    files: dict[str, bytes]  # by their paths from the top of their packages


def code_of(target: str, definition: Any) -> Code:
    """Return the code of `definition`, which is the class or function that `target` names."""
    module, _, name = target.partition(":") if ":" in target else target.rpartition(".")
    while module and module not in sys.modules:  # the target lies within a class
        module, _, name = module.rpartition(".")
    if not file_of(module):
        return Code(digest(_describe_byte_code(definition, module, set())), {})
    return _reachable_from((module, name.partition(".")[0]))


def _reachable_from(start: Name) -> Code:
    """Return the code of a name, and of all that it uses in the user's own modules."""
    statements: dict[str, list[Any]] = {}
    files, pending, visited = {}, {start}, set[Name]()
    while pending:
        visited.add(reference := pending.pop())
        module, name = reference
        if module and (module == start[0] or is_own(module)) and (source := source_of(module)):
            files[source.relative_path] = source.content
            pending |= {*source.imported_for_effect, *source.modules_behind(name)} - visited
            for bound_name, binding in source.statements_for(name).items():
                statements[f"{module}:{bound_name}"] = list(map(_as_plain_data, binding))
                pending |= {use for node in binding for use in source.names_in(node)} - visited
        if not pending and ANY_SUBCLASS in visited:
            pending = {(module, EVERY_NAME) for module, _ in visited if module} - visited
    return Code(digest(statements), files)


def _as_plain_data(node: Any) -> Any:
    """Return a syntax tree as plain data, which is the same under every version of Python."""
    if isinstance(node, list):
        return [_as_plain_data(child) for child in node if not is_docstring(child)]
    if isinstance(node, ast.arg):
        return node.arg
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = {key: _as_plain_data(value) for key, value in ast.iter_fields(node)}
    significant = {key: data for key, data in fields.items() if data and key not in WITHOUT_EFFECT}
    return [type(node).__name__, significant]


def _describe_byte_code(value: Any, module: str, visited: set[int]) -> Any:
    """Describe what was defined without a file, as in a notebook, by its byte code."""

    def describe_all(values: Any) -> list[Any]:
        return [_describe_byte_code(inner, module, visited) for inner in values]

    value = getattr(value, "__func__", None) or getattr(value, "fget", None) or value
    if isinstance(value, LITERALS):
        return ascii(value)
    if isinstance(value, set | frozenset):
        return sorted(map(str, describe_all(value)))
    if id(value) in visited:
        return None
    visited = visited | {id(value)}
    if isinstance(value, tuple | list | dict):
        return describe_all(value.items() if isinstance(value, dict) else value)
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, describe_all(value.co_consts)]
    if inspect.ismodule(value):
        return is_own(value.__name__) and _reachable_from((value.__name__, EVERY_NAME)).digest
    if not isinstance(value := inspect.unwrap(value), FunctionType | type):
        return describe_all([value.tolist()]) if hasattr(value, "tolist") else type(value).__name__
    if (home := value.__module__) != module:
        return _reachable_from((home, value.__name__)).digest if is_own(home) else value.__name__
    if isinstance(value, type):
        members = [
            (name, member)
            for name, member in vars(value).items()
            if callable(member) or not name.startswith("_")
        ]
        return describe_all([*value.__bases__, *members])
    used_globals = [value.__globals__.get(name) for name in _names_in(value.__code__)]
    enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
    defaults = [value.__defaults__, value.__kwdefaults__]
    return describe_all([value.__code__, *defaults, used_globals, enclosed])


def _names_in(code: CodeType) -> list[str]:
    nested = (inner for inner in code.co_consts if isinstance(inner, CodeType))
    return [*code.co_names, *(name for inner in nested for name in _names_in(inner))]
