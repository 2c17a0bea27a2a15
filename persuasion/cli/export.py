"""Write a model for other programs, after comparing the export with it on sample texts.

persuasion export MODEL --to onnx -o DIR                  for onnxruntime, `predict` and `serve`
persuasion export MODEL --to onnx --int8 --check validation.csv -o DIR
persuasion export MODEL --to transformers -o DIR          for the stock pipeline
persuasion export MODEL --to mlflow -o DIR --register memes
"""

import argparse

import numpy as np

from persuasion import exporting
from persuasion.base import console
from persuasion.base.errors import CannotExport, UserError
from persuasion.cli import arguments
from persuasion.data.examples import Split
from persuasion.inference.model import Model
from persuasion.reading import read_examples
from persuasion.runs import card
from persuasion.runs.folder import Run
from persuasion.scoring import differences
from persuasion.scoring.objective import OBJECTIVES, title_of
from persuasion.tracking.tracker import Tracker


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("export", __doc__)
    parser.add("model", "MODEL", arguments.MODEL_HELP)
    libraries = ("onnx", "transformers", "mlflow")
    parser.add("--to", None, "the format to write", choices=libraries, required=True)
    parser.add_output("DIR", "the folder for the export", required=True)
    parser.add_flag("--int8", "for onnx: compute in 8 bits, which is faster and not exact")
    parser.add("--check", "FILE", "also compare on this file's texts, and score by its labels")
    parser.add_flag("--log", "for mlflow: add the export to the files of its MLflow run")
    parser.add("--register", "NAME", "for mlflow: log the export, and register it under this name")
    parser.add_flag("--overwrite", "replace an export in DIR; your own files stay")
    parser.add_model_options()
    parser.add_layout("reading FILE")
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    with console.command():
        try:
            _export(options)
        except CannotExport as reason:
            raise UserError(f"{options.model} cannot go to {options.to}: {reason}.") from None


def _export(options: argparse.Namespace) -> None:
    output, should_log = options.output.expanduser(), options.log or options.register
    for flag, kind in {"int8": "onnx", "log": "mlflow", "register": "mlflow"}.items():
        if getattr(options, flag) and options.to != kind:
            raise UserError(f"--{flag} goes with --to {kind}.")
    model = arguments.model_of(options, options.model, "fp32")
    if output.resolve().is_relative_to(model.folder.resolve()):
        raise UserError(f"{output} lies in the model itself. Give -o a folder elsewhere.")
    run = Run.holding(model.folder)
    if should_log and not run:
        raise UserError(
            f"{options.model} is no run, so MLflow has none to add it to. Give the run."
        )
    checks = Split.of(())
    if options.check:
        layout = arguments.layout_of(options)
        checks = Split.of(read_examples(options.check, model.taxonomy, layout))
        if not any(map(str.strip, checks.texts)):
            raise UserError(
                f"{options.check} has no texts to compare on. See `persuasion preview`."
            )

    texts = [*checks.texts, *exporting.sample_texts()]
    model_card = card.of_saved(model.folder, run.ranked_record if run else None)
    descriptions = [member.description for member in model.singles]
    is_int8 = options.int8 or any(description.get("int8") for description in descriptions)
    precisions = {description.get("settings", {}).get("precision") for description in descriptions}
    coarse = " and ".join(sorted(precisions & {"bf16", "int8"}))
    template = card.AS_TRAINED if options.to == "mlflow" else card.FROM_FP32
    precision_notes = [template.format(coarse)] if coarse else []

    def card_of(comparison: exporting.Comparison) -> str:
        differences = _differences(model, comparison, checks) if options.int8 else []
        remarks = [card.IN_8_BITS, *differences] if is_int8 else []
        remarks += [card.OTHER_THRESHOLDS] if options.threshold else []
        return card.for_library(model_card, comparison.library, [*precision_notes, *remarks])

    comparison = exporting.export(
        model, options.to, output, card_of, texts, options.int8, options.overwrite
    )
    print(f"Wrote the folder {output}, for {comparison.library}.")
    print(*precision_notes, *_differences(model, comparison, checks), sep="\n")
    if options.int8 and not checks.labels:
        console.log.info("Add --check FILE, with labels, to see what int8 does to the score.")
    if run and should_log:
        print("In MLflow:", Tracker().attach_model(run, output, options.register))


def _differences(model: Model, comparison: exporting.Comparison, checks: Split) -> list[str]:
    rows = slice(len(checks) or None)
    original, exported = comparison.original[rows], comparison.exported[rows]
    labels = [model.decision(exported), model.decision(original)]
    changed = (labels[0] != labels[1]).any(axis=1).sum()
    gaps = np.abs(exported - original)
    lines = [
        f"On {len(original)} texts, probabilities differ by {gaps.mean():.1g} on average and "
        f"{gaps.max():.1g} at most. Texts whose labels change: {changed}."
    ]
    for objective in (OBJECTIVES["hF1"], OBJECTIVES["micro_f1"]) if checks.labels else ():
        gold = checks.gold_matrix(model.taxonomy)
        scored = differences.scored_labels(objective, model.taxonomy, gold, labels)
        change = "{:+.4f} ({:+.4f} to {:+.4f})".format(*differences.difference(scored))
        after, before = scored.scores
        lines.append(f"{title_of(objective.name)}: {before:.4f} to {after:.4f}, {change}")
    return lines


if __name__ == "__main__":
    main()
