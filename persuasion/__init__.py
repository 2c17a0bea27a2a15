"""Train, compare and ship hierarchical classifiers of persuasion techniques."""

import pkgutil
from typing import Any

from persuasion import telemetry

__version__ = "0.2.0"

telemetry.turn_off()

# The public Python names. They load on first use, so that importing the package costs nothing.
_PUBLIC = {
    "load": "persuasion.sweeps.lookup:load",
    "find_run": "persuasion.sweeps.lookup:find_run",
    "Prediction": "persuasion.inference.prediction:Prediction",
    "TextCut": "persuasion.inference.prediction:TextCut",
    "Span": "persuasion.data.examples:Span",
    "compose": "persuasion.sweeps.hydra_adapter:compose",
    "run": "persuasion.runs.pipeline:run",
    "Run": "persuasion.runs.folder:Run",
    "finished_runs": "persuasion.runs.folder:finished_runs",
    "mlflow_table": "persuasion.runs.tracking:mlflow_table",
    "load_corpus": "persuasion.data.corpora:load_corpus",
    "read_examples": "persuasion.data.reading:read_examples",
    "Example": "persuasion.data.examples:Example",
    "Settings": "persuasion.config:Settings",
    "FileLayout": "persuasion.config:FileLayout",
    "Taxonomy": "persuasion.taxonomy:Taxonomy",
    "semeval": "persuasion.taxonomy:semeval",
    "System": "persuasion.systems.base:System",
    "Head": "persuasion.models.heads:Head",
    "UserError": "persuasion.errors:UserError",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'persuasion' has no attribute {name!r}")
    return pkgutil.resolve_name(_PUBLIC[name])
