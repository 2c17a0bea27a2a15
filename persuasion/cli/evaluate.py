"""Score a prediction file or a model, with the flags and the last line of SemEval's scorer.

persuasion evaluate -g gold.json -p predictions.json
persuasion evaluate -g gold.json -p predictions.json --compare other.json
persuasion evaluate -g sheet.csv -p MODEL --partial
"""

import argparse
import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments
from persuasion.config import parts
from persuasion.reading.label_files import read_matched
from persuasion.reports import evaluation


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("evaluate", __doc__)
    parser.add(
        "-g --gold_file_path --gold", "GOLD", "the file with the right labels", required=True
    )
    meaning = "a file of predictions, or a model to predict with"
    parser.add("-p --pred_file_path --pred --model", "PRED", meaning, required=True)
    parser.add("--compare", "OTHER", "a second file or model, for a paired test against PRED")
    parser.add_flag("--partial", "allow GOLD to have labels for only some of the ids")
    parser.add("--taxonomy", "FILE", "the labels: a file, a run, or `infer`; default: SemEval's")
    parser.add("--metric", "NAME", "the metric for `--compare` and for groups", default="hF1")
    parser.add_config_dir()
    parser.add_any_language()
    parser.add_model_options()
    parser.add_json()
    parser.add_layout("reading GOLD")
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    with console.command():
        figures = _evaluate(options)
        print(json.dumps(figures, indent=2) if options.json else evaluation.as_text(figures))


def _evaluate(options: argparse.Namespace) -> dict[str, Any]:
    metric = parts.read_choice("metric", options.metric, options.config_dir)
    names = [options.pred_file_path, *filter(None, [options.compare])]
    models = {name: arguments.model_of(options, name) for name in names if _is_a_model(name)}
    if len(taxonomies := {model.taxonomy for model in models.values()}) > 1:
        raise UserError("These models have different labels. Evaluate them one at a time.")
    if options.threshold and not models:
        raise UserError("--threshold is for a model. A prediction file has its labels already.")
    taxonomy = taxonomies.pop() if models else arguments.taxonomy_of(options)
    predictors = {
        name: partial(evaluation.predict_split, model, name, options.any_language)
        for name, model in models.items()
    }
    sources, layout = [predictors.get(name, name) for name in names], arguments.layout_of(options)
    matched = read_matched(options.gold_file_path, sources, taxonomy, layout, options.partial)
    for name, model in models.items():
        matched = evaluation.without_training_texts(matched, model, name)
    return evaluation.figures_of(matched, names, metric)


def _is_a_model(name: str) -> bool:
    """Return whether a name is a model's. One with a file's ending is not, even if it is absent."""
    path = Path(name).expanduser()
    is_a_file = name == "-" or path.exists() or re.fullmatch(r"\.[a-z]{2,7}", path.suffix.lower())
    return path.is_dir() or not is_a_file


if __name__ == "__main__":
    main()
