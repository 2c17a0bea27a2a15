"""This module turns a composed config into typed settings, and refuses what nothing would read."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from functools import cache
from pathlib import Path
from typing import Any, cast

import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from persuasion.base.errors import UserError
from persuasion.base.files import CONF
from persuasion.config.settings import Settings, flatten
from persuasion.sweeps.hydra_adapter.known_keys import ExtraFiles, Schema
from persuasion.sweeps.hydra_adapter.messages import no_such_key


def to_settings(config: DictConfig, overrides: Iterable[str]) -> Settings:
    """Return the settings in a config, which note the keys that the overrides have set."""
    require_default_folders(config)
    with as_current_config(config):
        values = field_values(config, Settings)
    values["given"] = sorted({override.partition("=")[0].lstrip("+") for override in overrides})
    values["tags"] = _checked_tags(values["tags"])
    values["optimizer"] = values["optimizer"] or Settings().optimizer  # a main config may name none
    if extra_files := values["data"]["extra"]:
        typed_files = OmegaConf.merge(OmegaConf.structured(ExtraFiles), {"extra": extra_files})
        values["data"] |= cast(dict[str, Any], OmegaConf.to_container(typed_files))
    if values["fold_by"] == "corpus":
        from persuasion.corpora.mixture import count_folds

        values["folds"] = count_folds(Settings.from_dict({"data": values["data"]}).data)
    settings = Settings.from_dict(values)

    # `+key=value` gets past the schema, and nothing would read that key.
    known_keys = {*flatten(asdict(settings)), *values, *(key.name for key in fields(Schema))}
    for key in (*config, *flatten(values)):
        if key != "hydra" and key not in known_keys:
            raise UserError(no_such_key(str(key)))

    for key in ("start_from", "teacher"):
        if (name := getattr(settings.model, key)) and not Path(name).expanduser().exists():
            from persuasion.catalog.run_names import find_earlier

            setattr(settings.model, key, str(find_earlier(key, name, settings.output_folder)))
    return settings


def _checked_tags(value: Any) -> list[str] | None:
    """Return the tags as a list, and raise for one that a filter could not name."""
    if value is None:
        return None
    tags = list(map(str, value if isinstance(value, list) else [value]))
    for tag in tags:
        if not re.fullmatch(r"-?[^\s,\[\]-][^\s,\[\]]*", tag):
            raise UserError(
                f"tags: {tag!r} is not one word. Write tags=[first,second-try], and put longer "
                "text in note=."
            )
    return tags


def require_default_folders(config: DictConfig) -> None:
    """Raise if one of Hydra's own folders is set, since no run would go there."""
    for job, defaults in _default_folders().items():
        folders: Any = OmegaConf.to_container(config.hydra[job])
        for key, default in defaults.items():
            if folders[key] != default:
                raise UserError(
                    f"hydra.{job}.{key} would not move the runs: each has a folder that is named "
                    "by its hash, so that a command finds it again. Set output_dir=DIR instead."
                )


@cache
def _default_folders() -> dict[str, dict[str, str]]:
    defaults = yaml.safe_load((CONF / "config.yaml").read_bytes())["hydra"]
    return {"run": defaults["run"], "sweep": defaults["sweep"] | {"subdir": "${hydra.job.num}"}}


@contextmanager
def as_current_config(config: DictConfig) -> Iterator[None]:
    """Let `${hydra:…}` read this config, as it can in a job that Hydra runs itself."""
    current: Any = HydraConfig.instance()
    previous_config, current.cfg = current.cfg, config
    try:
        yield
    finally:
        current.cfg = previous_config


def resolved(node: Any) -> dict[str, Any]:
    """Return a node of a config as plain data, with its interpolations resolved."""
    return cast(dict[str, Any], OmegaConf.to_container(node, resolve=True))


def field_values(config: DictConfig, data_class: type) -> dict[str, Any]:
    """Return the config's values for the fields of a data class, as plain data."""
    keys = set(config)
    nodes = {key.name: config[key.name] for key in fields(data_class) if key.name in keys}
    return {
        key: resolved(node) if OmegaConf.is_config(node) else node for key, node in nodes.items()
    }
