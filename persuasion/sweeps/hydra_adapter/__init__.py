"""All use of Hydra: from a command line to typed settings, for a run or a sweep's cells."""

import copy
import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, fields, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import hydra
from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.hydra import Hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, OverrideType
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from persuasion.base.errors import UserError
from persuasion.base.errors import did_you_mean as did_you_mean
from persuasion.base.files import CONF, SWEEPS, digest, write_text
from persuasion.config.settings import (
    PART_GROUPS,
    Settings,
    SweepOptions,
    flattened,
    is_sweep_option,
)
from persuasion.sweeps.axes import (
    Overrides,
    Range,
    SweepRequest,
    asks_for_a_refit,
    is_hydras,
    written,
)
from persuasion.sweeps.hydra_adapter.habits import (
    refuse_own_folders,
    request_to_show,
    require_usual_folders,
)
from persuasion.sweeps.hydra_adapter.known_keys import ExtraFiles, Schema
from persuasion.sweeps.hydra_adapter.messages import explained, no_such_key
from persuasion.sweeps.hydra_adapter.values import as_passed
from persuasion.sweeps.settings_file import read_settings, with_overrides

LATE_OPTION = re.compile(rf"(?:{'|'.join(PART_GROUPS)})\.|hydra\.launcher\.\w+=")
ALL_FOLDS = "all"
CONFIG_FILES = ("*.yaml", "*/*.yaml", "*/*/*.yaml")
LAUNCHER = "hydra/launcher"
SWEEPER = "hydra_plugins.persuasion_sweeper.PersuasionSweeper"
SWEEPER_KEYS = dict.fromkeys(["params", "show", "package"])
BASIC_LAUNCHER = "hydra._internal.core_plugins.basic_launcher.BasicLauncher"
SUBMITIT = "hydra_plugins.hydra_submitit_launcher.submitit_launcher"
LAUNCHER_KINDS = {
    BASIC_LAUNCHER: "none",
    f"{SUBMITIT}.SlurmLauncher": "slurm",
    f"{SUBMITIT}.LocalLauncher": "local",
}


def launch_app(
    arguments: list[str],
    single_run: Callable[[Settings], None],
    start_sweep: Callable[[Any, Sequence[str]], None],
) -> None:
    """Hand the command line to Hydra. It calls `single_run`, or for a sweep our sweeper plugin."""
    sweep = next((a.partition("=")[2] for a in arguments if a.startswith("sweeps=")), None)
    sweeping = any(map(_asks_for_a_sweep, arguments))
    arguments, showing = request_to_show(list(as_passed(arguments, sweeping)))
    refuse_own_folders(arguments)  # before Hydra makes one
    if showing:  # Hydra would print the settings before a recipe and a sweep have changed them
        arguments = with_overrides(arguments, showing)
    if (sweeping and "--cfg" not in arguments) or showing:
        # Hydra wants its overrides side by side, with no flag between them.
        rest = (argument for argument in arguments if argument not in ("-m", "--multirun"))
        arguments = [*map(_deferred, rest), "--multirun"]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors come to us, rather than to Hydra's printer
    sys.argv = ["persuasion", *arguments]  # the name for which completion is installed
    failures: list[Exception] = []

    def task(config: DictConfig) -> None:
        try:
            require_usual_folders(HydraConfig.get())
            if (own := HydraConfig.get()).launcher._target_ == BASIC_LAUNCHER:
                single_run(to_settings(config, own.overrides.task))
            else:  # Hydra would ignore the launcher
                start_sweep(own, own.overrides.task)
        except Exception as error:  # Hydra would put a line of its own before ours
            failures.append(error)

    # Hydra composes everything a second time only to read `hydra.mode`, which our configs lack.
    may_set_a_mode = any(re.match(r"\+*hydra\.mode|--c|-c", one) for one in arguments)
    in_one_pass = (
        nullcontext() if may_set_a_mode else patch.object(Hydra, "get_mode", lambda *_, **__: None)
    )
    # Python 3.14 checks that each flag's help is a string, and one of Hydra's is not.
    lenient = patch.object(ArgumentParser, "_check_help", lambda *_: None, create=True)
    with explained(), in_one_pass, lenient:
        register(sweep)
        hydra.main(str(CONF), "config", version_base="1.3")(task)()
        if failures:
            raise failures[0]


def register(wanted_sweep: str | None = None) -> None:
    """Tell Hydra of the schema, the sweeper and the sweeps, ours and those in ./sweeps."""
    store = ConfigStore.instance()
    if "schema.yaml" not in store.repo:  # it is slow to build
        store.store("schema", Schema)
    store.store("persuasion", {"_target_": SWEEPER, **SWEEPER_KEYS}, group="hydra/sweeper")
    for folder in (SWEEPS, Path("sweeps")):
        for path in folder.glob("*.yaml"):
            # Only the wanted one is read, so that a fault in another stops nothing.
            content = read_settings(path) if path.stem == wanted_sweep else {}
            store.store(path.stem, content, group="sweeps")


def _asks_for_a_sweep(argument: str) -> bool:
    """`-m`, or something that makes no sense without it."""
    key, equals, _ = argument.partition("=")
    flag = argument in ("-m", "--multirun", f"fold={ALL_FOLDS}", "refit=true")
    return flag or bool(equals and (key == "sweeps" or is_sweep_option(key)))


def _deferred(argument: str) -> str:
    """Hydra first composes a sweep without its axes, where a part's or a launcher's option may
    not exist yet.

    `++` lets it through that, and `_undeferred` makes it strict again for each cell.
    `fold=all` is no number, and gets through as a sweep of one value.
    """
    if argument == f"fold={ALL_FOLDS}":
        return f"fold=choice({ALL_FOLDS})"
    return f"++{argument}" if LATE_OPTION.match(argument) else argument


def _undeferred(arguments: Sequence[str]) -> list[str]:
    """A part with another `_target_` may have options that its config lacks, which keep `++`."""
    keys = [argument.lstrip("+").partition("=")[0] for argument in arguments]
    retargeted = tuple(key.removesuffix("_target_") for key in keys if key.endswith("._target_"))
    return [
        argument.removeprefix("++")
        if LATE_OPTION.match(argument.removeprefix("++")) and not key.startswith(retargeted)
        else argument
        for argument, key in zip(arguments, keys, strict=True)
    ]


def compose(*overrides: str) -> Settings:
    """Settings from overrides as on the command line, such as `compose("model=minilm")`."""
    register()
    with explained(), hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        config = hydra.compose("config", list(as_passed(overrides, sweeping=False)), True)
        require_usual_folders(config.hydra)
        with _as_hydras_job(config):
            return to_settings(config, overrides)


@contextmanager
def _as_hydras_job(config: DictConfig) -> Iterator[None]:
    """Let `${hydra:…}` read this config, as it can in a job that Hydra runs itself."""
    current: Any = HydraConfig.instance()
    before, current.cfg = current.cfg, config
    try:
        yield
    finally:
        current.cfg = before


def to_settings(config: DictConfig, overrides: Iterable[str]) -> Settings:
    values = _plain_fields(config, Settings)
    values["given"] = sorted({one.partition("=")[0].lstrip("+") for one in overrides})
    if values["data"]["extra"]:
        extra = values["data"]["extra"]
        typed = OmegaConf.merge(OmegaConf.structured(ExtraFiles), {"extra": extra})
        values["data"] |= cast(dict[str, Any], OmegaConf.to_container(typed))
    if values["fold_by"] == "corpus":
        from persuasion.corpora.mixture import count_folds

        values["folds"] = count_folds(Settings.from_dict({"data": values["data"]}).data)
    settings = Settings.from_dict(values)
    # `+key=value` gets past the schema, and nothing would read that key.
    known = {*flattened(asdict(settings)), *values, *(key.name for key in fields(Schema)), "hydra"}
    if unknown := [str(key) for key in (*config, *flattened(values)) if key not in known]:
        raise UserError(no_such_key(unknown[0]))
    for key in ("start_from", "teacher"):
        if (name := getattr(settings.model, key)) and not Path(name).expanduser().exists():
            from persuasion.sweeps.lookup import find_earlier

            setattr(settings.model, key, str(find_earlier(key, name, settings.output_folder)))
    return settings


class Launcher:
    """What a cell's config says under `hydra.launcher`."""

    def __init__(self, config: DictConfig, composer: "Composer", overrides: Overrides) -> None:
        self._composer, self._overrides = composer, overrides
        self.options = _plain(config.hydra.launcher)
        self.kind = LAUNCHER_KINDS.get(self.options.pop("_target_"), "plugin")
        self.logs, self.output_dir = config.hydra.sweep.dir, Path(config.output_dir).expanduser()
        self.gpus_follow_devices = "gpus_per_node" in self.options and OmegaConf.is_interpolation(
            config.hydra.launcher, "gpus_per_node"
        )

    def call(self, task: Callable[[int], None], times: int) -> None:
        """Have Hydra's plugin run the task with each number."""
        config = copy.deepcopy(self._composer.compose(self._overrides))
        plugin = Plugins.instance().instantiate_launcher(
            hydra_context=HydraContext(self._composer.loader, Callbacks(config)),
            task_function=lambda _: task(HydraConfig.get().job.num),
            config=config,
        )
        plugin.launch([[f"output_dir={written(str(self.output_dir))}"]] * times, 0)


@dataclass(frozen=True)
class Composer:
    """Plain data, so that it can be sent to a job."""

    sources: list[list[str]]  # each one's provider and URL
    config_name: str
    hydra_overrides: list[str]  # of the command line
    sweep_name: str | None
    config_dir: str | None  # what `--config-dir` named

    @classmethod
    def of(cls, hydra: Any) -> "Composer":
        """From the `hydra` node of the command's config."""
        found = hydra.runtime.config_sources
        return cls(
            [[source.provider, f"{source.schema}://{source.path}"] for source in found],
            hydra.job.config_name,
            _undeferred(hydra.overrides.hydra),
            hydra.runtime.choices.get("sweeps"),
            next((source.path for source in found if source.provider == "command-line"), None),
        )

    @cached_property
    def loader(self) -> ConfigLoaderImpl:
        version.setbase("1.3")
        setup_globals()
        Plugins.instance()  # it registers the kinds of source
        register(self.sweep_name)
        search_path = ConfigSearchPathImpl()
        for provider, url in self.sources:
            if "searchpath" not in provider:  # Hydra adds those itself
                search_path.append(provider, url)
        return ConfigLoaderImpl(search_path)

    def compose(self, overrides: Overrides, launcher_options: bool = True) -> DictConfig:
        """Return the config with these overrides, which the next call may write over.

        The command line's launcher, and its options, win over those of a sweep's file.
        """
        given = dict(one.partition("=")[::2] for one in self.hydra_overrides)
        if LAUNCHER in given and overrides.get(LAUNCHER, given[LAUNCHER]) != given[LAUNCHER]:
            overrides = {key: value for key, value in overrides.items() if not is_hydras(key)}
        arguments = [f"{key}={value}" for key, value in overrides.items()]
        refuse_own_folders(arguments)
        arguments += [
            a for a in self.hydra_overrides if launcher_options or "hydra.launcher" not in a
        ]
        parsed = list(map(_parsed, arguments))
        # Reading and merging the files is the slow part, and most cells differ only in values.
        choices = tuple(str(one.input_line) for one in parsed if self._picks_files(one))
        if choices not in self._merged:
            load = self.loader.load_configuration
            self._merged[choices] = load(self.config_name, list(choices), RunMode.RUN)
        values = [one for one in parsed if not self._picks_files(one)]
        # Copying is slow too, and a cell that sets the same keys leaves nothing of the one before.
        keys = choices, tuple(override.key_or_group for override in values)
        copies = self._copies if all(map(_replaces_a_value, values)) else {}
        if keys not in copies:
            copies[keys] = copy.deepcopy(self._merged[choices])
        config = copies[keys]
        config._metadata.resolver_cache = self._resolved
        self.loader._apply_overrides_to_config(values, config)
        return config

    def cell(self, overrides: Overrides) -> tuple[Settings, Launcher]:
        config = self.compose(overrides)
        with _as_hydras_job(config):
            return to_settings(config, overrides), Launcher(config, self, overrides)

    def request(self, arguments: Sequence[str]) -> SweepRequest:
        chosen = {"sweeps": self.sweep_name} if self.sweep_name else {}
        config = self.compose(chosen, launcher_options=False)  # the file may name their launcher
        parse = OverridesParser.create(self.loader).parse_overrides
        require_usual_folders(config.hydra)
        with _as_hydras_job(config):
            file = _plain(config.sweeps)
        return SweepRequest.of(
            file,
            _undeferred(arguments),
            lambda texts: {one.get_key_element(): _values(one) for one in parse(list(texts))},
        )

    def options(self, overrides: Overrides) -> SweepOptions:
        config = self.compose(overrides, launcher_options=False)
        return SweepOptions.of(_plain_fields(config, SweepOptions))

    def each_fold(self, overrides: Overrides) -> list[Overrides]:
        """Under `fold=all`, one copy for each of the `folds`. A refit has them all anyway."""
        if overrides.get("fold") != ALL_FOLDS:
            return [overrides]
        if asks_for_a_refit(overrides):
            return [{key: value for key, value in overrides.items() if key != "fold"}]
        folds = self.cell(overrides | {"fold": "0"})[0].folds
        return [overrides | {"fold": str(fold)} for fold in range(folds)]

    def frozen(self, folder: Path) -> "Composer":
        """One that reads a copy of the configs, so that an edit changes no trial."""
        sources = [[provider, _copied(url, folder)] for provider, url in self.sources]
        return replace(self, sources=sources, sweep_name=None)

    def _picks_files(self, override: Override) -> bool:
        """With a `hydra.searchpath`, only Hydra knows which groups there are."""
        if len(self.sources) > len(self.loader.get_sources()):
            return True
        return self._is_a_group(override.key_or_group)

    @cached_property
    def _is_a_group(self) -> Callable[[str], bool]:
        return cache(self.loader.repository.group_exists)

    @cached_property
    def _merged(self) -> dict[tuple[str, ...], DictConfig]:
        return {}

    @cached_property
    def _copies(self) -> dict[object, DictConfig]:
        return {}

    @cached_property
    def _resolved(self) -> Any:
        """Shared by all configs, so that `${now:…}` is one time."""
        return OmegaConf.get_cache(OmegaConf.create())


def _replaces_a_value(override: Override) -> bool:
    return override.type == OverrideType.CHANGE and not isinstance(override.value(), dict)


def _plain(config: Any) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))


def _plain_fields(config: DictConfig, kind: type) -> dict[str, Any]:
    nodes = {key.name: config[key.name] for key in fields(kind) if key.name in config.keys()}  # noqa: SIM118
    return {key: _plain(node) if OmegaConf.is_config(node) else node for key, node in nodes.items()}


@lru_cache(maxsize=4096)
def _parsed(argument: str) -> Override:
    return OverridesParser.create().parse_overrides([argument])[0]


def _values(override: Override) -> list[str] | Range:
    if not override.is_sweep_override():
        return [override.get_value_element_as_str()]
    if override.is_discrete_sweep():
        return list(dict.fromkeys(map(str, override.sweep_string_iterator())))
    interval = cast(IntervalSweep, override.value())
    span = Range(cast(float, interval.start), cast(float, interval.end), "log" in interval.tags)
    if interval.tags - {"log"} or not (0 if span.log else -1e300) < span.low < span.high < 1e300:
        raise UserError(
            f"{override.input_line}: write interval(LOW, HIGH) with the lower number first, "
            "or tag(log, interval(LOW, HIGH)) with both above 0."
        )
    return span


def _copied(url: str, folder: Path) -> str:
    if not url.startswith("file://"):
        return url
    root = Path(url.removeprefix("file://"))
    paths = (path for pattern in CONFIG_FILES for path in root.glob(pattern))
    texts = {str(path.relative_to(root)): path.read_text("utf-8", "replace") for path in paths}
    target = folder.resolve() / f"conf-{digest(texts)}"
    for name, text in texts.items():
        if not (target / name).exists():
            write_text(target / name, text)
    return f"file://{target}"
