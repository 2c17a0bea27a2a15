"""Fit a model to your own texts, from a sample that you have labelled.

persuasion adapt MODEL sheet.csv -o adapted
persuasion predict adapted posts.csv -o labelled.csv

The model is recalibrated and gets new thresholds. It is also trained further, if cross-validation
shows a gain.
"""

import argparse
import json

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments
from persuasion.formats.adapted import CROSS_FITTED


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("adapt", __doc__)
    parser.add("model", "MODEL", arguments.MODEL_HELP)
    parser.add("sheet", "SHEET", "texts that you have labelled, as from `persuasion sample`")
    parser.add_output("DIR", "the folder for the new model", required=True)
    parser.add_flag("--no-training", "only recalibrate, which takes seconds")
    parser.add_count("--epochs", "the epochs of further training", default=4)
    parser.add("--lr", "X", "the learning rate; default: that of `recipe=small`", type=rate)
    parser.add_json()
    parser.add_flag("--overwrite", "replace an adapted model in DIR; other files stay")
    parser.add_by_hand()
    parser.add("--seed", "N", "the seed of the folds and training", type=arguments.seed, default=0)
    parser.add_any_language()
    parser.add_model_options()
    parser.add_layout("reading SHEET")
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_intermixed_args(argv)
    with console.command():
        _adapt(options)


def rate(text: str) -> float:
    if not 0 < (number := float(text)) < 1:
        raise argparse.ArgumentTypeError("give a number between 0 and 1, such as 5e-5")
    return number


def _adapt(options: argparse.Namespace) -> None:
    from persuasion.analysis import adapting, guesses
    from persuasion.analysis.score_cache import score_all
    from persuasion.reports import adaptation

    folder = options.output.expanduser()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        if not (folder / CROSS_FITTED).exists():
            raise UserError(f"{folder} holds something else. Give -o a new name.")
        if not options.overwrite:
            raise UserError(
                f"{folder} is an adapted model. Give -o a new name, or add --overwrite."
            )
    model = arguments.model_of(options, options.model)
    if folder.resolve().parent.is_relative_to(model.folder.resolve()):
        raise UserError(f"{folder} lies in the model itself. Give -o a folder elsewhere.")
    layout = arguments.layout_of(options)
    sheet = guesses.read_persons_sheet(options.sheet, model, layout, options.by_hand)
    scored = None
    if any(sheet.labelled.texts):
        scored = score_all(model, sheet.labelled, options.any_language)
        guesses.refuse_echo(sheet, model, scored.scores)
    epochs = 0 if options.no_training else options.epochs
    retraining = adapting.Retraining(options.seed, epochs, options.lr)
    comparison = adapting.compare(model, sheet.labelled, retraining, options.any_language, scored)
    figures = adaptation.figures_of(comparison)
    adapting.save(comparison, folder.resolve(), adaptation.for_the_card(figures), retraining)
    print(json.dumps(figures, indent=2) if options.json else adaptation.for_the_terminal(figures))
    console.log.info("The adapted model is in %s", folder)


if __name__ == "__main__":
    main()
