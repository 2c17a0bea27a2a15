"""The settings of a sweep's cells or trials, composed by the Hydra that started it."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import cast

from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from persuasion.config import Settings
from persuasion.files import digest, write_text
from persuasion.orders import Orders
from persuasion.sweeping.compose import ALL_FOLDS, to_settings
from persuasion.sweeping.grid import Overrides

CONFIG_FILES = ("*.yaml", "*/*.yaml", "*/*/*.yaml")


@dataclass(frozen=True)
class Composer:
    context: HydraContext
    config: DictConfig

    @property
    def sweep_name(self) -> str | None:
        return self.config.hydra.runtime.choices.get("sweeps")

    @property
    def config_dir(self) -> str | None:
        """What `--config-dir` named."""
        sources = self.config.hydra.runtime.config_sources
        return next((one.path for one in sources if one.provider == "command-line"), None)

    def settings(self, overrides: Overrides) -> Settings:
        return to_settings(self._load(overrides))

    def orders(self, overrides: Overrides) -> Orders:
        given = OmegaConf.masked_copy(self._load(overrides), [key.name for key in fields(Orders)])
        orders = cast(Orders, OmegaConf.to_object(OmegaConf.merge(Orders, given)))
        orders.check()
        return orders

    def each_fold(self, overrides: Overrides) -> list[Overrides]:
        """Under `fold=all`, one copy for each of the `folds`."""
        if overrides.get("fold") != ALL_FOLDS:
            return [overrides]
        folds = self.settings(overrides | {"fold": "0"}).folds
        return [overrides | {"fold": str(fold)} for fold in range(folds)]

    def freeze(self, folder: Path) -> None:
        """From now on compose from a copy of the configs, so that an edit changes no trial."""
        for source in self.context.config_loader.get_sources():
            if source.scheme() == "file":
                root = Path(source.path)
                paths = (path for pattern in CONFIG_FILES for path in root.glob(pattern))
                texts = {str(p.relative_to(root)): p.read_text("utf-8", "replace") for p in paths}
                copy = folder.resolve() / f"conf-{digest(texts)}"
                for name, text in texts.items():
                    if not (copy / name).exists():
                        write_text(copy / name, text)
                source.path = str(copy)

    def _load(self, overrides: Overrides) -> DictConfig:
        arguments = [f"{key}={value}" for key, value in overrides.items()]
        return self.context.config_loader.load_sweep_config(self.config, arguments)
