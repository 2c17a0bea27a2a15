# The public Python names. Editors and type checkers read this file, and so does __init__.py.
from .analysis.estimate_shares import estimate_shares as estimate_shares
from .analysis.findings import Findings as Findings
from .analysis.sampling import draw_sample as draw_sample
from .base.errors import UserError as UserError
from .catalog.load_model import load as load
from .catalog.run_names import find_run as find_run
from .config.file_layout import FileLayout as FileLayout
from .config.settings import Settings as Settings
from .corpora.loading import load_corpus as load_corpus
from .data.examples import Example as Example
from .data.examples import Span as Span
from .data.taxonomy import Taxonomy as Taxonomy
from .data.taxonomy import semeval as semeval
from .estimator.classifier import Classifier as Classifier
from .estimator.classifier import hf1 as hf1
from .estimator.classifier import hf1_scorer as hf1_scorer
from .inference.model import Model as Model
from .inference.prediction import Prediction as Prediction
from .inference.prediction import Predictions as Predictions
from .inference.prediction import TextCut as TextCut
from .models.heads import Head as Head
from .pipeline.scheduler import run as run
from .reading import read_examples as read_examples
from .reports.analysis_report import write_findings as write_findings
from .runs.folder import Run as Run
from .runs.listing import finished_runs as finished_runs
from .scoring.output import Output as Output
from .scoring.word_scores import WordScores as WordScores
from .sweeps.hydra_adapter import compose as compose
from .systems.base import System as System
from .tracking.tracker import mlflow_table as mlflow_table

__version__: str
