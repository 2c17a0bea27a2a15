"""What a user of Hydra asks for by habit, where Hydra's own answer would mislead."""

import argparse
from collections.abc import Sequence
from functools import cache
from typing import Any

import yaml
from omegaconf import OmegaConf

from persuasion.base.errors import UserError
from persuasion.base.files import CONF

FOLDERS = ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir")


def request_to_show(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Return the arguments without `--cfg job`, and overrides that have our sweeper answer it."""
    parser = argparse.ArgumentParser("persuasion train", add_help=False, allow_abbrev=False)
    parser.add_argument("--cfg", "-c")
    parser.add_argument("--package", "-p")
    parser.add_argument("--resolve", action="store_true")
    for flag in ("-cd", "-cn", "-cp"):  # or they would be read as `-c` with a value
        parser.add_argument(flag, dest=flag)
    options, rest = parser.parse_known_args(arguments)
    if options.cfg not in ("job", "all"):
        return arguments, []
    rest += [
        word for item in vars(options).items() if item[0][0] == "-" and item[1] for word in item
    ]
    package = [f"hydra.sweeper.package={options.package}"] if options.package else []
    return rest, [f"hydra.sweeper.show={options.cfg}", *package]


def refuse_own_folders(arguments: Sequence[str]) -> None:
    for key in {argument.partition("=")[0].lstrip("+") for argument in arguments} & {*FOLDERS}:
        raise _folder_is_ignored(key)


def require_usual_folders(hydra: Any) -> None:
    """Raise if a config file has set one of Hydra's folders."""
    for job in ("run", "sweep"):
        written: Any = OmegaConf.to_container(hydra[job])
        if written["dir"] != _usual()[job]["dir"]:
            raise _folder_is_ignored(f"hydra.{job}.dir")


@cache
def _usual() -> dict[str, Any]:
    return yaml.safe_load((CONF / "config.yaml").read_bytes())["hydra"]


def _folder_is_ignored(key: str) -> UserError:
    return UserError(
        f"{key} would not move the runs: each has a folder that is named by its hash, so that a "
        "command finds it again. Set output_dir=DIR instead."
    )
