"""This module reads `--from FILE`: settings in a YAML file, which the command line may change."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf

from persuasion.base.files import CONF
from persuasion.config.parts import without_stamp
from persuasion.reading.data_file import DataFile
from persuasion.reading.taxonomies.plain_data import refuse_runaway_aliases
from persuasion.sweeps.axes import value_as_override


def overrides_from_file(path: Path, unless_in: Sequence[str]) -> list[str]:
    """Return the file's settings as overrides, apart from those that `unless_in` already sets."""
    set_keys = [override.partition("=")[0].lstrip("+") for override in unless_in]
    return [
        f"{prefix}{key}={value_as_override(value)}"
        for prefix, key, value in _overrides(read_settings(path))
        if not any(key == set_key or key.startswith(f"{set_key}.") for set_key in set_keys)
    ]


def read_settings(path: Path) -> dict[Any, Any]:
    """Return the content of a user's YAML file of settings, or of a sweep."""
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
        yield from _overrides(without_stamp(value), f"{key}.")
