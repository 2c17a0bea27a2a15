"""This package holds all use of Hydra, through its public API alone.

`command_line` reads the arguments of `train`, `composer` merges the config files of each run, and
`conversion` turns the merged config into `Settings`.
"""

from persuasion.sweeps.hydra_adapter.composer import Composer, Launcher, compose
from persuasion.sweeps.hydra_adapter.values import ALL_FOLDS

__all__ = ["ALL_FOLDS", "Composer", "Launcher", "compose"]
