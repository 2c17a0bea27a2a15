"""Fit a model to your own texts, from a sample that you have labelled.

persuasion adapt MODEL sheet.csv -o mine
persuasion predict mine posts.csv -o labelled.csv

It is recalibrated and gets new thresholds. Where cross-validation shows a gain, it trains on too.
"""

import argparse
import json
from pathlib import Path

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments
from persuasion.formats.adapted import CROSS_FITTED


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("adapt", __doc__)
    add = parser.add_argument
    add("model", metavar="MODEL")
    add("sheet", metavar="SHEET", help="labelled texts, as from `persuasion sample`")
    add("-o", "--output", type=Path, required=True, metavar="NAME", help="the new model's folder")
    add("--no-training", action="store_true", help="only recalibrate, which takes seconds")
    add("--epochs", type=arguments.count, default=4, metavar="N", help="of training on; default: 4")
    add("--lr", type=rate, metavar="X", help="its learning rate; default: that of recipe=small")
    add("--json", action="store_true", help="print the figures as JSON instead")
    add("--overwrite", action="store_true", help="replace an adapted model; other files stay")
    arguments.add_by_hand(parser)
    arguments.add_seed(parser)
    arguments.add_any_language(parser)
    arguments.add_model(parser)
    arguments.add_layout(parser, "reading SHEET")
    options = parser.parse_intermixed_args(argv)
    with console.command():
        _adapt(options)


def rate(text: str) -> float:
    if not 0 < (number := float(text)) < 1:
        raise argparse.ArgumentTypeError("give a number between 0 and 1, such as 5e-5")
    return number


def _adapt(options: argparse.Namespace) -> None:
    from persuasion.analysis import adapting, guesses
    from persuasion.analysis.score_cache import all_scored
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
    if any(sheet.labelled.texts):
        guesses.refuse_echo(
            sheet, model, all_scored(model, sheet.labelled, options.any_language).scores
        )
    how = adapting.Retraining(
        options.seed, 0 if options.no_training else options.epochs, options.lr
    )
    found = adapting.compare(model, sheet.labelled, how, options.any_language)
    figures = adaptation.figures_of(found)
    adapting.save(found, folder.resolve(), adaptation.for_the_card(figures), how)
    print(json.dumps(figures, indent=2) if options.json else adaptation.for_the_terminal(figures))
    console.log.info("The adapted model is in %s", folder)


if __name__ == "__main__":
    main()
