"""Persuasion trains, compares and ships hierarchical classifiers of persuasion techniques."""

from pathlib import Path

import lazy_loader

from persuasion.base import telemetry

__version__ = "0.3.0"

telemetry.turn_off()
__path__.append(str(Path(__file__).with_name("cli")))  # for `python -m persuasion.train`

# The public names are in __init__.pyi. Each loads on first use, so this import costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
