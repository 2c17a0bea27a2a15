"""Write a model for other programs. It is first compared with the original on sample texts.

persuasion export MODEL --to onnx -o DIR                  for onnxruntime, `predict` and `serve`
persuasion export MODEL --to onnx --int8 --check validation.csv -o DIR
persuasion export MODEL --to transformers -o DIR          for the stock pipeline
persuasion export MODEL --to mlflow -o DIR --register memes
"""

import argparse
from pathlib import Path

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
from persuasion.scoring import intervals
from persuasion.scoring.objective import OBJECTIVES, title_of
from persuasion.tracking.tracker import Tracker


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("export", __doc__)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--to", required=True, choices=("onnx", "transformers", "mlflow"))
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--int8", action="store_true", help="onnx: faster, and not exact")
    parser.add_argument("--check", metavar="FILE", help="also compare on these, by their labels")
    parser.add_argument("--log", action="store_true", help="mlflow: add it to its run")
    parser.add_argument("--register", metavar="NAME", help="mlflow: log it, and register it")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an export in DIR; your own files stay"
    )
    arguments.add_model(parser)
    arguments.add_layout(parser, "reading FILE")
    options = parser.parse_args(argv)
    with console.command():
        try:
            _export(options)
        except CannotExport as reason:
            raise UserError(f"{options.model} cannot go to {options.to}: {reason}.") from None


def _export(options: argparse.Namespace) -> None:
    output, logged = options.output.expanduser(), options.log or options.register
    for flag, kind in {"int8": "onnx", "log": "mlflow", "register": "mlflow"}.items():
        if getattr(options, flag) and options.to != kind:
            raise UserError(f"--{flag} goes with --to {kind}.")
    model = arguments.model_of(options, options.model, "fp32")
    if output.resolve().is_relative_to(model.folder.resolve()):
        raise UserError(f"{output} lies in the model itself. Give -o a folder elsewhere.")
    run = Run.holding(model.folder)
    if logged and not run:
        raise UserError(
            f"{options.model} is no run, so MLflow has none to add it to. Give the run."
        )
    own = Split.of(())
    if options.check:
        own = Split.of(read_examples(options.check, model.taxonomy, arguments.layout_of(options)))
        if not any(map(str.strip, own.texts)):
            raise UserError(
                f"{options.check} has no texts to compare on. See `persuasion preview`."
            )

    texts = [*own.texts, *exporting.sample_texts()]
    its_card = card.of_saved(model.folder, run.ranked_record if run else None)
    rounded = options.int8 or any(one.description.get("int8") for one in model.singles)
    trained_in = {one.description.get("settings", {}).get("precision") for one in model.singles}
    coarse = " and ".join(sorted(trained_in & {"bf16", "int8"}))
    how = card.AS_TRAINED if options.to == "mlflow" else card.FROM_FP32
    of_precision = [how.format(coarse)] if coarse else []

    def card_of(found: exporting.Comparison) -> str:
        measured = _differences(model, found, own) if options.int8 else []
        remarks = [card.IN_8_BITS, *measured] if rounded else []
        remarks += [card.OTHER_THRESHOLDS] if options.threshold else []
        return card.for_library(its_card, found.library, [*of_precision, *remarks])

    found = exporting.export(
        model, options.to, output, card_of, texts, options.int8, options.overwrite
    )
    print(
        f"Wrote the folder {output}, for {found.library}.",
        *of_precision,
        *_differences(model, found, own),
        sep="\n",
    )
    if options.int8 and not own.labels:
        console.log.info("Add --check FILE, with labels, to see what int8 does to the score.")
    if run and logged:
        print("In MLflow:", Tracker().attach_model(run, output, options.register))


def _differences(model: Model, found: exporting.Comparison, own: Split) -> list[str]:
    rows = slice(len(own) or None)
    original, exported = found.original[rows], found.exported[rows]
    labels = [model.decision(exported), model.decision(original)]
    changed = (labels[0] != labels[1]).any(axis=1).sum()
    gaps = np.abs(exported - original)
    lines = [
        f"On {len(original)} texts, probabilities differ by {gaps.mean():.1g} on average and "
        f"{gaps.max():.1g} at most. Texts whose labels change: {changed}."
    ]
    for objective in (OBJECTIVES["hF1"], OBJECTIVES["micro_f1"]) if own.labels else ():
        gold = own.gold_matrix(model.taxonomy)
        values = [objective.measure(model.taxonomy, gold, one) for one in labels]
        draws = intervals.resampled(objective, model.taxonomy, gold, labels)
        change = "{:+.4f} ({:+.4f} to {:+.4f})".format(*intervals.difference(values, draws)[0])
        lines.append(f"{title_of(objective.name)}: {values[1]:.4f} to {values[0]:.4f}, {change}")
    return lines


if __name__ == "__main__":
    main()
