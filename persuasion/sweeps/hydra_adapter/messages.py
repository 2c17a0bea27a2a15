"""This module turns Hydra's and OmegaConf's errors into one line that names the fix."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import yaml
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from persuasion.base.errors import UserError, did_you_mean
from persuasion.base.files import CONF
from persuasion.config.settings import TRAINING_GROUPS
from persuasion.sweeps.hydra_adapter.known_keys import Schema


@contextmanager
def explained() -> Iterator[None]:
    """Raise any error of Hydra, OmegaConf or YAML in the block as a `UserError`."""
    try:
        yield
    except MissingConfigException as error:
        raise UserError(_no_such_option(str(error.missing_cfg_file), error.options)) from error
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(_explain(error)) from error
    except yaml.YAMLError as error:
        raise UserError(f"This is not valid YAML: {' '.join(str(error).split())}") from error


def _explain(error: Exception) -> str:
    text = f"{error}\n{error.__cause__ or ''}"
    first_line = text.partition("\n")[0]
    if "Ambiguous value" in text:
        return f"{first_line}. Add -m to sweep over the values, or quote them as one."
    key = re.search(r"full_key: (\S+)", text) or re.search(r"Could not override '(.+?)'", text)
    if key and re.search("not in|Could not override", text):
        return no_such_key(key[1])
    if key and key[1].rpartition(".")[2] == "note":
        return "The note cannot be read. It may not be ???, and in a YAML file ${ is written \\${."
    if key:
        reason = str(error.__cause__ or error).partition("\n")[0]
        fraction = "'float' could not be converted to Integer" in reason
        hint = " To search it, write int(interval(LOW,HIGH))." if fraction else ""
        return f"{key[1]}: {reason}.{hint}"
    return f"{first_line}\nSettings are written key=value: see `persuasion train --help`."


def no_such_key(key: str) -> str:
    """Return the message for a key that the config lacks."""
    if key.startswith("hydra.launcher."):
        return f"The launcher has no {key!r}. Check the name, and that you gave hydra/launcher=."
    if key.startswith(("data.extra.", "extra.")):
        return f"There is no setting {key!r}. Add a file with +data.extra.NAME.path=FILE."
    known_keys = set(_keys(OmegaConf.to_container(OmegaConf.structured(Schema))))
    for path in CONF.glob("*/*.yaml"):
        content = yaml.safe_load(path.read_text(encoding="utf-8"))
        known_keys.update(_keys(content.get(path.parent.name, content), f"{path.parent.name}."))
    if key in known_keys:
        return (
            f"{key!r} belongs to another choice of {key.partition('.')[0]}=. Make that choice too."
        )
    if (group := key.rpartition(".")[0]) in ("head", "loss", *TRAINING_GROUPS):
        hint = did_you_mean(key, [known for known in known_keys if known.startswith(f"{group}.")])
        return f"There is no setting {key!r}.{hint} `--cfg job` shows the options of your {group}."
    return f"There is no setting {key!r}.{did_you_mean(key, known_keys)}"


def _no_such_option(missing: str, options: Sequence[str] | None) -> str:
    group, _, name = missing.rpartition("/")
    if not group:
        return "The main config is missing. Check --config-path and --config-name."
    if name.startswith("submitit"):
        return "Slurm needs an extra. In the project's folder, run: pip install '.[slurm]'"
    options = options or []
    hint = " For any other model, use model.name=ID_OR_FOLDER." if group == "model" else ""
    choices = f"Choose from: {', '.join(options)}."
    return f"There is no {group}={name}.{did_you_mean(name, options)} {choices}{hint}"


def _keys(values: Any, prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{key}.")
