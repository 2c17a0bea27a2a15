"""This module declares every key that a command line may set."""

from dataclasses import dataclass, field
from typing import Any

from persuasion.config.settings import DataConfig, EvaluationFile, Part, Settings
from persuasion.config.sweep_options import SweepOptions


@dataclass
class SweepFile:
    """A sweep's file has values for all cells, a space to vary, and grids."""

    set: dict[str, Any] = field(default_factory=dict)  # for every cell
    space: dict[str, Any] = field(default_factory=dict)  # a list, or Hydra's syntax, for each key
    grids: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class DataSchema(DataConfig):
    """The schema of `data` loosens the keys that Hydra cannot type."""

    train: Any = None
    # Hydra cannot add a typed entry from the command line. `to_settings` checks these.
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass
class ExtraFiles:
    """The schema of `data.extra` checks it once Hydra has composed it."""

    extra: dict[str, EvaluationFile] = field(default_factory=dict)


@dataclass(kw_only=True)
class Schema(SweepOptions, Settings):
    """The schema holds every top-level key, with its default."""

    data: DataSchema = field(default_factory=DataSchema)
    optimizer: Part = field(default_factory=dict)  # else every choice would get AdamW's options
    tags: Any = None  # one word, or a list
    sweeps: SweepFile = field(default_factory=SweepFile)
