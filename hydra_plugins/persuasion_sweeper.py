"""Hydra takes sweepers from this namespace only, and imports it in every app. Keep it light."""

from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class PersuasionSweeper(Sweeper):
    def __init__(self, params: dict[str, str] | None = None, **_: Any) -> None:
        """The sweep reads any other option from Hydra's config."""
        self.params = params or {}

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self.sweep_config = config

    def sweep(self, arguments: list[str]) -> Any:
        from persuasion.sweeps.command import sweep

        configured = [f"{key}={value}" for key, value in self.params.items()]
        sweep(self.sweep_config.hydra, [*configured, *arguments])
