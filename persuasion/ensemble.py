"""Combine finished runs into an ensemble that `predict` and `report` take. No model is loaded.

persuasion ensemble runs/minilm-*seed* -o runs/vote --votes 2
persuasion ensemble RUN RUN RUN -o runs/mean --method mean
persuasion ensemble runs/*-fold* -o runs/stack --method stack
"""

from pathlib import Path

from persuasion import arguments, console, parts
from persuasion.config import ENSEMBLE_METHODS


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("ensemble", __doc__)
    parser.add_argument("members", metavar="RUN", nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--method", choices=ENSEMBLE_METHODS, help="default: vote; over folds, mean"
    )
    parser.add_argument("--votes", type=int, metavar="N", help="default: the best on validation")
    parser.add_argument("--threshold", metavar="RULE", help="for mean and stack; default: global")
    arguments.add_config_dir(parser)
    arguments.add_runs(parser)
    options = parser.parse_args(argv)
    with console.command():
        from persuasion.inference.overview import overview
        from persuasion.runs.ensembles import build_ensemble
        from persuasion.runs.folder import Run
        from persuasion.sweeps.lookup import find_folders

        folders = (one for name in options.members for one in find_folders(name, options.runs))
        members, rule = list(map(Run.open, folders)), None
        if options.threshold:
            rule = parts.configured("threshold", options.threshold, options.config_dir)
        made = build_ensemble(members, options.output, options.method, options.votes, rule)
        print(overview(made.ranked_result, made.path))


if __name__ == "__main__":
    main()
