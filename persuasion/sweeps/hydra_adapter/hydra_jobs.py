"""This module runs our work as Hydra's jobs, so that its callbacks and launcher plugins work."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partialmethod
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import configure_log, run_job
from hydra.types import HydraContext
from hydra.utils import instantiate
from omegaconf import DictConfig

from persuasion.config.settings import Settings
from persuasion.sweeps.axes import value_as_override
from persuasion.sweeps.hydra_adapter.command_line import CommandLine
from persuasion.sweeps.hydra_adapter.composer import Launcher
from persuasion.sweeps.hydra_adapter.conversion import require_default_folders, to_settings


class Callbacks:
    """The user's `hydra.callbacks` are told of each event, and one that fails stops nothing."""

    def __init__(self, config: DictConfig) -> None:
        self.callbacks = list(map(instantiate, config.hydra.callbacks.values()))

    def notify(self, event: str, **details: Any) -> None:
        for callback in reversed(self.callbacks) if event.endswith("_end") else self.callbacks:
            try:
                getattr(callback, event)(**details)
            except Exception as error:
                warnings.warn(f"{type(callback).__name__}.{event} raised {error!r}", stacklevel=1)

    on_job_start = partialmethod(notify, "on_job_start")
    on_job_end = partialmethod(notify, "on_job_end")


def run_as_job(command: CommandLine, train: Callable[[Settings], None]) -> None:
    """Call `train` with the settings of the command's single run."""
    config, name = command.config, command.composer.config_name
    require_default_folders(config)  # before Hydra makes one
    failures: list[Exception] = []

    def task(_: DictConfig) -> None:
        try:
            train(to_settings(config, command.overrides))
        except Exception as error:
            failures.append(error)  # Hydra's record of it would print a line before ours
            raise

    callbacks = Callbacks(config)
    callbacks.notify("on_run_start", config=config, config_name=name)
    context = HydraContext(command.composer.loader, cast(Any, callbacks))
    outcome = run_job(task, config, "hydra.run.dir", None, context)
    callbacks.notify("on_run_end", config=config, config_name=name, job_return=outcome)
    if failures:
        raise failures[0]


@contextmanager
def as_multirun(command: CommandLine) -> Iterator[None]:
    """Tell the callbacks of the start and the end of the command's sweep."""
    config, name = command.config, command.composer.config_name
    configure_log(config.hydra.hydra_logging, config.hydra.verbose)
    callbacks = Callbacks(config)
    callbacks.notify("on_multirun_start", config=config, config_name=name)
    yield
    callbacks.notify("on_multirun_end", config=config, config_name=name)


def launch_with_plugin(launcher: Launcher, task: Callable[[int], None], count: int) -> None:
    """Have a launcher plugin, such as joblib's, call the task with each number below `count`."""
    config = copy.deepcopy(launcher.composer.cell_config(launcher.overrides))
    plugin = Plugins.instance().instantiate_launcher(
        hydra_context=HydraContext(launcher.composer.loader, cast(Any, Callbacks(config))),
        task_function=lambda _: task(HydraConfig.get().job.num),
        config=config,
    )
    plugin.launch([[f"output_dir={value_as_override(str(launcher.output_dir))}"]] * count, 0)
