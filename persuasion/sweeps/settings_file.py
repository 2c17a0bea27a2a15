"""`--from FILE`: settings in one YAML file, which the command line may still change."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf

from persuasion.base.errors import UserError
from persuasion.base.files import CONF
from persuasion.config.parts import unstamped
from persuasion.reading.data_file import DataFile
from persuasion.reading.taxonomies.plain_data import refuse_runaway_aliases
from persuasion.sweeps.axes import written


def expand(arguments: list[str]) -> list[str]:
    """Put the file's settings in the place of `--from FILE`, as overrides."""
    if "--from" not in arguments:
        return arguments
    at = arguments.index("--from")
    if at + 1 == len(arguments):
        raise UserError("--from needs a YAML file.")
    values = read_settings(Path(arguments[at + 1]))
    rest = arguments[:at] + arguments[at + 2 :]
    given = [argument.partition("=")[0].lstrip("+") for argument in rest if "=" in argument]
    overrides = [
        f"{prefix}{key}={written(value)}"
        for prefix, key, value in _overrides(values)
        if not any(key == one or key.startswith(f"{one}.") for one in given)
    ]
    return with_overrides(rest, overrides)


def with_overrides(arguments: list[str], overrides: list[str]) -> list[str]:
    """Put them before the first that is there, since Hydra wants no flag between two."""
    places = (at for at, argument in enumerate(arguments) if "=" in argument and argument[0] != "-")
    first = next(places, len(arguments))
    return [*arguments[:first], *overrides, *arguments[first:]]


def read_settings(path: Path) -> dict[Any, Any]:
    """A user's YAML file of settings, or of a sweep."""
    source = DataFile(path)
    try:
        refuse_runaway_aliases(source, text := source.small_text())
        values = OmegaConf.to_container(OmegaConf.create(text))
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise source.error(f"this is not valid YAML{line}: {error.problem}.") from error
    if not isinstance(values, dict):
        raise source.error("write one setting a line, as `key: value`.")
    return values


def _overrides(values: dict[Any, Any], parent: str = "") -> Iterator[tuple[str, str, Any]]:
    for name, value in values.items():
        key = f"{parent}{name}"
        if not isinstance(value, dict):
            yield "++" if parent else "", key, value
            continue
        # A run's config.yaml spells out each group. Start from the config that it names.
        choice = value.get("alias", value.get("name"))
        if not parent and (CONF / key / f"{choice}.yaml").exists():
            yield "", key, choice
        yield from _overrides(unstamped(value), f"{key}.")
