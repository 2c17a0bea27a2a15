"""Train, compare and ship hierarchical classifiers of persuasion techniques."""

import pkgutil
from pathlib import Path
from typing import Any

from persuasion.base import telemetry

__version__ = "0.3.0"

telemetry.turn_off()
__path__.append(str(Path(__file__).with_name("cli")))  # for `python -m persuasion.train`

# The public Python names. They load on first use, so that importing the package costs nothing.
_PUBLIC = {
    "Classifier": "persuasion.estimator.classifier:Classifier",
    "hf1_scorer": "persuasion.estimator.classifier:hf1_scorer",
    "hf1": "persuasion.estimator.classifier:hf1",
    "load": "persuasion.sweeps.lookup:load",
    "find_run": "persuasion.sweeps.lookup:find_run",
    "Model": "persuasion.inference.model:Model",
    "Prediction": "persuasion.inference.prediction:Prediction",
    "Predictions": "persuasion.inference.prediction:Predictions",
    "TextCut": "persuasion.inference.prediction:TextCut",
    "Span": "persuasion.data.examples:Span",
    "draw_sample": "persuasion.analysis.sampling:draw_sample",
    "estimate_shares": "persuasion.analysis.analysing:estimate_shares",
    "Findings": "persuasion.analysis.findings:Findings",
    "write_findings": "persuasion.reports.analysis_report:write_findings",
    "compose": "persuasion.sweeps.hydra_adapter:compose",
    "run": "persuasion.pipeline.scheduler:run",
    "Run": "persuasion.runs.folder:Run",
    "finished_runs": "persuasion.runs.folder:finished_runs",
    "mlflow_table": "persuasion.tracking.tracker:mlflow_table",
    "load_corpus": "persuasion.corpora.loading:load_corpus",
    "read_examples": "persuasion.reading:read_examples",
    "Example": "persuasion.data.examples:Example",
    "Settings": "persuasion.config.settings:Settings",
    "FileLayout": "persuasion.config.settings:FileLayout",
    "Taxonomy": "persuasion.data.taxonomy:Taxonomy",
    "semeval": "persuasion.data.taxonomy:semeval",
    "System": "persuasion.systems.base:System",
    "Output": "persuasion.scoring.output:Output",
    "WordScores": "persuasion.scoring.word_scores:WordScores",
    "Head": "persuasion.models.heads:Head",
    "UserError": "persuasion.base.errors:UserError",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'persuasion' has no attribute {name!r}")
    return pkgutil.resolve_name(_PUBLIC[name])


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
