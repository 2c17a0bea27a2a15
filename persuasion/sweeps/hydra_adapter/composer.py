"""This module merges the config files and the overrides of a run, or of each cell of a sweep."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from persuasion.base.errors import UserError
from persuasion.base.files import CONF, SWEEPS, digest, write_text
from persuasion.config.settings import PART_GROUPS, Settings
from persuasion.config.sweep_options import SweepOptions
from persuasion.sweeps.axes import (
    Overrides,
    SweepRequest,
    asks_for_a_refit,
    is_hydra_key,
    value_as_override,
)
from persuasion.sweeps.hydra_adapter.conversion import (
    as_current_config,
    field_values,
    resolved,
    to_settings,
)
from persuasion.sweeps.hydra_adapter.known_keys import Schema
from persuasion.sweeps.hydra_adapter.messages import explained
from persuasion.sweeps.hydra_adapter.values import (
    ALL_FOLDS,
    in_hydra_syntax,
    parse_override,
    parse_space,
)
from persuasion.sweeps.settings_file import read_settings

# Whether such a key exists depends on a choice that may differ from cell to cell.
PART_OPTION = re.compile(rf"(?:{'|'.join(PART_GROUPS)})\.|hydra\.launcher\.\w+=")
CONFIG_FILES = ("*.yaml", "*/*.yaml", "*/*/*.yaml")
LAUNCHER = "hydra/launcher"
SEARCH_PATH = "hydra.searchpath"
LAUNCHER_KINDS = {
    "basic_launcher.BasicLauncher": "none",
    "submitit_launcher.SlurmLauncher": "slurm",
    "submitit_launcher.LocalLauncher": "local",
}


def compose(*overrides: str, config_dir: Path | str | None = None) -> Settings:
    """Return the settings of one run, from overrides as on the command line.

    Nothing is read or trained yet: pass the settings to `persuasion.run`.

    Args:
        *overrides: Each is `key=value`, as for `persuasion train`. It chooses a config, as
            `model=minilm` does, or sets one value, as `lr=1e-4` does. Any other setting keeps its
            default.
        config_dir: A folder with configs of your own, as `--config-dir` takes it.

    Returns:
        The settings. A value that the recipe chooses, such as `lr`, is `None` unless you set it.

    Raises:
        UserError: If a key, a config or the folder does not exist, or a value does not fit its key.

    Examples:
        >>> import persuasion
        >>> settings = persuasion.compose("model=minilm", "head=flat", "epochs=3")
        >>> settings.model.alias, settings.head["name"], settings.epochs
        ('minilm', 'flat', 3)
    """
    with explained():
        quoted_overrides = [in_hydra_syntax(override, is_sweep=False) for override in overrides]
        config = Composer().with_configs_in(config_dir).run_config(quoted_overrides)
        return to_settings(config, overrides)


def launcher_kind(config: DictConfig) -> str:
    """Return "none", "slurm", "local", or "plugin" for any other launcher."""
    module_and_class = config.hydra.launcher["_target_"].split(".")[-2:]
    return LAUNCHER_KINDS.get(".".join(module_and_class), "plugin")


class Launcher:
    """A launcher holds what a cell's config says under `hydra.launcher`."""

    def __init__(self, config: DictConfig, composer: "Composer", overrides: Overrides) -> None:
        self.composer, self.overrides = composer, overrides
        self.kind = launcher_kind(config)
        self.options = resolved(config.hydra.launcher)
        del self.options["_target_"]
        self.logs, self.output_dir = config.hydra.sweep.dir, Path(config.output_dir).expanduser()
        self.gpus_follow_devices = "gpus_per_node" in self.options and OmegaConf.is_interpolation(
            config.hydra.launcher, "gpus_per_node"
        )


@dataclass
class Composer:
    """A composer knows where a command's configs are, and merges them for each of its runs.

    Its fields are plain data, so that it can be sent to a job.
    """

    config_path: str = str(CONF)
    config_name: str = "config"
    config_dir: str | None = None  # what `--config-dir` named
    search_path: Sequence[str] = ()  # the URLs of further configs, with that of `config_dir`
    hydra_overrides: Sequence[str] = ()  # those of the command line that are about Hydra itself
    sweep_name: str | None = None

    def __post_init__(self) -> None:
        self._merged: dict[tuple[str, ...], DictConfig] = {}
        self._copies: dict[object, DictConfig] = {}
        self._times: dict[object, str] = {}  # all cells share it, so that `${now:…}` is one time

    def with_configs_in(self, folder: Path | str | None) -> "Composer":
        """Return a composer that also finds the configs in a user's folder, if one is given."""
        if folder is None:
            return self
        if not (folder := Path(folder).expanduser().absolute()).is_dir():
            raise UserError(f"There is no folder {folder}. Name the one that holds your configs.")
        search_path = [f"file://{folder}", *self.search_path]
        return replace(self, config_dir=str(folder), search_path=search_path)

    def run_config(self, overrides: Sequence[str]) -> DictConfig:
        """Return the config of a single run."""
        return self._load([*overrides, *self.hydra_overrides], RunMode.RUN)

    def sweep_config(self, overrides: Sequence[str]) -> DictConfig:
        """Return the config of a whole sweep, without the keys that it varies.

        The options of parts and launchers are let through here, and checked in each cell.
        """
        lenient_overrides = [
            f"++{override}" if PART_OPTION.match(override) else override
            for override in (*overrides, *self.hydra_overrides)
            if override != f"fold={ALL_FOLDS}"
        ]
        return self._load(lenient_overrides, RunMode.MULTIRUN)

    def cell_config(self, overrides: Overrides, launcher_options: bool = True) -> DictConfig:
        """Return the config of one cell, which the next call may write over.

        The command line's launcher, and its options, win over those of a sweep's file.
        """
        requested = dict(override.partition("=")[::2] for override in self.hydra_overrides)
        if (
            LAUNCHER in requested
            and overrides.get(LAUNCHER, requested[LAUNCHER]) != requested[LAUNCHER]
        ):
            overrides = {key: value for key, value in overrides.items() if not is_hydra_key(key)}
        lines = [f"{key}={value}" for key, value in overrides.items()]
        lines += [
            line
            for line in self.hydra_overrides
            if launcher_options or "hydra.launcher" not in line
        ]

        # Merging the files is slow, and most cells differ only in plain values. Copying is slow
        # too, and a cell that sets the same keys leaves nothing of the cell before it.
        choices, values = self._divide(list(map(parse_override, lines)))
        if choices not in self._merged:
            self._merged[choices] = self._load(choices, RunMode.RUN)
        shape = choices, tuple(override.get_key_element() for override in values)
        if shape not in self._copies:
            self._copies[shape] = copy.deepcopy(self._merged[choices])
            OmegaConf.get_cache(self._copies[shape])["now"] = self._times
        config = self._copies[shape]
        for override in values:
            key, value = override.key_or_group, override.value()
            OmegaConf.update(config, key, value, force_add=override.is_force_add())
        return config

    def cell(self, overrides: Overrides) -> tuple[Settings, Launcher]:
        """Return the settings of one cell, and its launcher."""
        config = self.cell_config(overrides)
        with as_current_config(config):
            return to_settings(config, overrides), Launcher(config, self, overrides)

    def request(self, overrides: Sequence[str]) -> SweepRequest:
        """Return what the sweep's file and these overrides of the command line ask for."""
        choice = {"sweeps": self.sweep_name} if self.sweep_name else {}
        config = self.cell_config(choice, launcher_options=False)  # the file may name the launcher
        with as_current_config(config):
            sweep_file = resolved(config.sweeps)
        parse = partial(parse_space, loader=self.loader)
        return SweepRequest.of(sweep_file, _strict_for_known_parts(overrides), parse)

    def options(self, overrides: Overrides) -> SweepOptions:
        """Return the options that hold for the whole sweep."""
        config = self.cell_config(overrides, launcher_options=False)
        return SweepOptions.of(field_values(config, SweepOptions))

    def each_fold(self, overrides: Overrides) -> list[Overrides]:
        """Return the cell, or under `fold=all` a copy for each fold. A refit has all anyway."""
        if overrides.get("fold") != ALL_FOLDS:
            return [overrides]
        if asks_for_a_refit(overrides):
            return [{key: value for key, value in overrides.items() if key != "fold"}]
        settings, _ = self.cell(overrides | {"fold": "0"})
        return [overrides | {"fold": str(fold)} for fold in range(settings.folds)]

    def grid_cells(self, request: SweepRequest) -> list[Overrides]:
        """Return the overrides of each cell of a grid."""
        cells = [fold for cell in request.cells() for fold in self.each_fold(cell)]
        if not cells:
            raise UserError("No cell of the sweep has all these values. Narrow it less.")
        return cells

    def frozen(self, folder: Path) -> "Composer":
        """Return a composer that reads a copy of the configs, so that an edit changes no trial."""
        config_path = _copy_configs(self.config_path, folder)
        search_path = [
            url if url.startswith("pkg://") else _copy_configs(url.removeprefix("file://"), folder)
            for url in self.search_path
        ]
        return replace(self, config_path=config_path, search_path=search_path, sweep_name=None)

    def names_in(self, group: str, kind: ObjectType) -> list[str]:
        """Return the names of a config group's configs, or of its groups."""
        return self.loader.get_group_options(group, kind, self.config_name, self._path_override)

    @cached_property
    def loader(self) -> ConfigLoader:
        """Hydra's loader reads and merges the config files."""
        _register_configs(self.sweep_name)
        with hydra.initialize_config_dir(self.config_path, version_base="1.3"):
            return GlobalHydra.instance().config_loader()

    def _load(self, overrides: Sequence[str], mode: RunMode) -> DictConfig:
        overrides = [*self._path_override, *overrides]
        return self.loader.load_configuration(self.config_name, overrides, mode)

    def _divide(self, overrides: list[Override]) -> tuple[tuple[str, ...], list[Override]]:
        """Return the overrides that Hydra must apply, and those that only set a plain value."""
        # A plain value stays with Hydra if it is near one that is added or deleted: order matters.
        edited = {_top_key(override) for override in overrides if not _sets_a_value(override)}
        choices, values = [], []
        for override in overrides:
            is_group = override.key_or_group.partition("/")[0] in self._groups
            if is_group or _top_key(override) in edited:
                choices.append(str(override.input_line))
            else:
                values.append(override)
        return tuple(choices), values

    @property
    def _path_override(self) -> list[str]:
        return (
            [f"{SEARCH_PATH}={value_as_override([*self.search_path])}"] if self.search_path else []
        )

    @cached_property
    def _groups(self) -> list[str]:
        return self.names_in("", ObjectType.GROUP)


def _register_configs(sweep_name: str | None) -> None:
    """Tell Hydra of the schema, the sweeper and the sweeps, ours and those in ./sweeps."""
    store = ConfigStore.instance()
    if "schema.yaml" not in store.repo:  # it is slow to build
        store.store("schema", Schema)
    store.store("persuasion", {"params": None}, group="hydra/sweeper")
    for folder in (SWEEPS, Path("sweeps")):
        for path in folder.glob("*.yaml"):
            # Only the chosen one is read, so that a fault in another stops nothing.
            content = read_settings(path) if path.stem == sweep_name else {}
            store.store(path.stem, content, group="sweeps")


def _sets_a_value(override: Override) -> bool:
    is_special = override.is_add() or override.is_delete() or override.is_sweep_override()
    return not (is_special or override.package or isinstance(override.value(), dict))


def _top_key(override: Override) -> str:
    return override.key_or_group.partition(".")[0]


def _strict_for_known_parts(overrides: Sequence[str]) -> list[str]:
    """Spell each option of a part in one way, since the keys enter a search's hash.

    Only a part with another `_target_` may have options that its config lacks, so only those have
    `++`.
    """
    keys = [override.lstrip("+").partition("=")[0] for override in overrides]
    retargeted = tuple(key.removesuffix("_target_") for key in keys if key.endswith("._target_"))
    respelled = []
    for override in overrides:
        if PART_OPTION.match(bare := override.removeprefix("++")):
            override = f"++{bare}" if bare.startswith(retargeted) else bare
        respelled.append(override)
    return respelled


def _copy_configs(source: str, folder: Path) -> str:
    paths = (path for pattern in CONFIG_FILES for path in Path(source).glob(pattern))
    texts = {str(path.relative_to(source)): path.read_text("utf-8", "replace") for path in paths}
    target = folder.resolve() / f"conf-{digest(texts)}"
    for name, text in texts.items():
        if not (target / name).exists():
            write_text(target / name, text)
    return str(target)
