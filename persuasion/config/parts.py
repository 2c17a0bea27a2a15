"""A part, such as a system, head, loss or style, is read from its YAML, checked and built here."""

import copy
import inspect
import pkgutil
import typing
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml

from persuasion.base.errors import UserError, did_you_mean
from persuasion.base.files import CONF
from persuasion.config.own_code import Code, code_of
from persuasion.config.settings import CODE, EXTENDS, NOT_OPTIONS, Part, Settings


def shipped_part(group: str, name: str) -> Part:
    """Return one of our own config files as a part, for code that runs without Hydra."""
    return copy.deepcopy(_read_shipped(group, name))


@cache
def _read_shipped(group: str, name: str) -> Part:
    return yaml.safe_load((CONF / group / f"{name}.yaml").read_text(encoding="utf-8"))


def read_choice(group: str, name: str, config_dir: Path | None) -> Part:
    """Return a checked choice from the user's folder of configs or from ours, without Hydra."""
    folders = [folder / group for folder in (CONF, config_dir) if folder]
    files = {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}
    if name not in files:
        raise UserError(
            f"There is no {group} called {name!r}.{did_you_mean(name, files)} Choose from "
            f"{', '.join(files)}, or add --config-dir DIR for your own."
        )
    try:
        part = {"name": name, **yaml.safe_load(files[name].read_bytes())}
    except (yaml.YAMLError, TypeError):
        raise UserError(f"{files[name]} is no config. Give it `name` and `_target_`.") from None
    return check_options(group, part)


@cache
def shipped_targets(group: str) -> set[str]:
    """Return the `_target_` of each of our own choices in a group."""
    configs = (shipped_part(group, path.stem) for path in (CONF / group).glob("*.yaml"))
    return {config.get(group, config).get("_target_") for config in configs} - {None}


def options(part: Part) -> dict[str, Any]:
    """Return the keys of a part that go to its target as keywords."""
    return {key: value for key, value in part.items() if key not in NOT_OPTIONS}


def resolve(part: Part) -> Callable[..., Any]:
    """Import and return the class or function that the part names."""
    try:
        return pkgutil.resolve_name(part["_target_"])
    except SyntaxError as error:
        raise UserError(f"{error.filename}, line {error.lineno}: {error.msg}. Mend it.") from None
    except (ImportError, AttributeError, KeyError, ValueError) as error:
        raise UserError(
            f"Cannot import {part.get('_target_')!r} for {part.get('name')!r}: {error}. "
            "Check `_target_` in its YAML, and that its package is installed or on PYTHONPATH."
        ) from error


def bind_options(part: Part) -> Callable[..., Any]:
    """Return the part's target, with its options set."""
    return partial(resolve(part), **options(part))


def bind_accepted(function: Callable[..., Any], **keywords: Any) -> Callable[..., Any]:
    """Return the function with those of the keywords set that it takes.

    A user's function need not know them.
    """
    accepted = inspect.signature(function).parameters
    return partial(function, **{key: value for key, value in keywords.items() if key in accepted})


def build(part: Part, *arguments: Any) -> Any:
    """Call the part's target with the arguments, and its options as keywords."""
    return bind_options(part)(*arguments)


def check_options(group: str, part: Part) -> Part:
    """Return the part, stamped, with its options converted to the types that its target takes.

    It raises for an option that the target does not take, and for a value of the wrong type.
    """
    if not options(part) and part.get("_target_") in shipped_targets(group):
        return part  # there is nothing to check, and a head would import torch for any system
    import pydantic

    accepted, checked_part = parameters(resolve(part)), dict(with_stamp(part))
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values())
    for key, value in options(part).items():
        if key not in accepted:
            if takes_any and not hasattr(resolve(part), "more_options"):
                continue
            hint = did_you_mean(key, options(part).keys() - {key})
            raise UserError(f"{group}={part['name']} has no option {key!r}.{hint}")
        try:
            checked_part[key] = pydantic.TypeAdapter(accepted[key].annotation).validate_python(
                value
            )
        except pydantic.ValidationError as error:
            raise UserError(f"{group}.{key}={value}: {error.errors()[0]['msg']}.") from None
    return checked_part


def parameters(target: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return the parameters of a class or function, with their annotations resolved."""
    function = target.__init__ if inspect.isclass(target) else target
    declared = inspect.signature(target).parameters.items()
    resolved = {
        name: parameter.replace(annotation=_type_of(parameter, function))
        for name, parameter in declared
    }
    more_options = getattr(target, "more_options", None)  # a dataclass that takes its **keywords
    return resolved | (parameters(more_options) if more_options else {})


def _type_of(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    """Return a parameter's type, or `Any` if that was imported only for type checkers."""
    if parameter.annotation is parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"value": parameter.annotation})
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    try:
        return typing.get_type_hints(holder, namespace, include_extras=True)["value"]
    except NameError:
        return Any


def is_ours(part: Part) -> bool:
    """Return whether the part runs only this package's code."""
    return str(part.get("_target_", "persuasion.")).startswith("persuasion.")


def code_of_part(part: Part) -> Code:
    """Return the hash and the source files of a user's own part."""
    return code_of(part["_target_"], resolve(part))


def with_stamp(part: Part) -> Part:
    """Return a user's part with the hash of its present code, and the system that it extends."""
    if is_ours(part):
        return part
    bases = (f"{base.__module__}.{base.__name__}" for base in getattr(resolve(part), "__mro__", ()))
    extended = next((base for base in bases if base in shipped_targets("system")), None)
    return (
        without_stamp(part)
        | {CODE: code_of_part(part).digest}
        | ({EXTENDS: extended} if extended else {})
    )


def without_stamp(part: Part) -> Part:
    return {key: value for key, value in part.items() if key not in (CODE, EXTENDS)}


def with_stamps(settings: Settings) -> Settings:
    """Return the settings with each of the user's own parts stamped."""
    stamps: dict[str, Any] = {group: with_stamp(part) for group, part in settings.parts.items()}
    return replace(settings, **stamps)


def require_same_code(part: Part, since: str, fix: str) -> None:
    """Raise if the code of a stamped part has been edited."""
    if CODE in part and part[CODE] != code_of_part(part).digest:
        raise UserError(f"The code of {part['_target_']} has changed since {since}. {fix}")


def require_as_sent(own_parts: Iterable[Part]) -> None:
    """Raise if a job would run other code than the command that sent it had."""
    for part in own_parts:
        require_same_code(part, "the command began", "Repeat it, so that all its runs are alike.")
