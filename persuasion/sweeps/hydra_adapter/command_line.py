"""This module reads the command line of `train`, which has Hydra's flags and overrides.

`hydra.main` cannot do that for us: it takes `sys.argv` as it is, so it knows neither `--from`, nor
a file's name without quotes, nor a sweep without `-m`.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hydra.types import RunMode
from omegaconf import DictConfig

from persuasion.base.errors import UserError
from persuasion.base.files import CONF
from persuasion.config.sweep_options import is_sweep_option
from persuasion.sweeps.axes import is_hydra_key
from persuasion.sweeps.hydra_adapter.composer import SEARCH_PATH, Composer, launcher_kind
from persuasion.sweeps.hydra_adapter.values import ALL_FOLDS, in_hydra_syntax, parse_override
from persuasion.sweeps.settings_file import overrides_from_file

SWEEP_OVERRIDES = (f"fold={ALL_FOLDS}", "refit=true", "hydra.mode=MULTIRUN")


class CommandLine(NamedTuple):
    """A command line says what to train, and whether that is one run or a sweep."""

    composer: Composer
    config: DictConfig  # of a sweep, without the keys that it varies
    overrides: list[str]  # without those of Hydra itself, which the composer holds
    is_sweep: bool
    show: str | None  # what `--cfg` asks for in the place of training
    package: str | None  # the part of it that `--package` asks for


def read_command_line(arguments: Sequence[str]) -> CommandLine:
    """Parse the arguments of `train`, and compose the config that they describe."""
    flags = _parse_flags(arguments)
    overrides = flags.overrides
    for path in reversed(flags.settings_files):
        overrides = [*overrides_from_file(path, unless_in=overrides), *overrides]
    is_sweep = flags.multirun or any(map(_asks_for_a_sweep, overrides))
    overrides = [in_hydra_syntax(override, is_sweep) for override in overrides]

    composer = _composer_for(flags, overrides)
    overrides = [override for override in overrides if not is_hydra_key(override)]
    if is_sweep or flags.cfg:
        config = composer.sweep_config(overrides)
    else:
        config = composer.run_config(overrides)
    if "_target_" in config.hydra.sweeper:
        if not any(override.startswith("hydra/sweeper") for override in flags.overrides):
            raise UserError(
                f"{flags.config_name} does not build on persuasion's config.yaml. To take the "
                "settings in a file, such as a run's config.yaml, use --from FILE."
            )
        raise UserError("Leave hydra/sweeper out: -m runs a grid, and trials=N a search.")

    # A launcher takes only a sweep's jobs, so a single run goes to it as a sweep of one cell.
    is_sweep |= config.hydra.mode == RunMode.MULTIRUN or launcher_kind(config) != "none"
    if is_sweep and (params := config.hydra.sweeper.params):
        overrides = [f"{key}={values}" for key, values in params.items()] + overrides
    composer = replace(composer, sweep_name=config.hydra.runtime.choices.get("sweeps"))
    return CommandLine(composer, config, overrides, is_sweep, flags.cfg, flags.package)


def _parse_flags(arguments: Sequence[str]) -> argparse.Namespace:
    usage = "persuasion train [-m] [key=value ...]"
    parser = argparse.ArgumentParser("persuasion train", usage, add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--from", dest="settings_files", type=Path, action="append", default=[])
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--run", "-r", action="store_true")
    mode.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--package", "-p")
    parser.add_argument("--resolve", action="store_true")  # a run's settings always are
    parser.add_argument("--config-path", "-cp", type=Path, default=CONF)
    parser.add_argument("--config-name", "-cn", default="config")
    parser.add_argument("--config-dir", "-cd", type=Path)
    flags = parser.parse_intermixed_args(arguments)
    if (flags.package or flags.resolve) and not flags.cfg:
        parser.error("--package and --resolve need --cfg")
    return flags


def _asks_for_a_sweep(override: str) -> bool:
    """Return whether the override makes no sense for a single run."""
    key, equals, _ = override.partition("=")
    return override in SWEEP_OVERRIDES or bool(equals and (key == "sweeps" or is_sweep_option(key)))


def _composer_for(flags: argparse.Namespace, overrides: Sequence[str]) -> Composer:
    search_path: list[str] = []
    hydra_overrides = []
    for override in filter(is_hydra_key, overrides):
        parsed = parse_override(override)
        if parsed.key_or_group == SEARCH_PATH and isinstance(urls := parsed.value(), list):
            search_path += urls
        else:
            hydra_overrides.append(override)
    config_path = str(flags.config_path.absolute())
    composer = Composer(config_path, flags.config_name, None, search_path, hydra_overrides)
    return composer.with_configs_in(flags.config_dir)
