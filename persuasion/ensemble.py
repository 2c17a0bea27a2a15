"""Combine finished runs into an ensemble that `predict` and `report` take. No model is loaded.

persuasion ensemble runs/minilm-*seed* -o runs/vote --votes 2
persuasion ensemble RUN RUN RUN -o runs/mean --method mean
"""

from pathlib import Path

from persuasion import arguments, console


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("ensemble", __doc__)
    parser.add_argument("runs", metavar="RUN", nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--method", choices=("vote", "mean"), default="vote")
    parser.add_argument("--votes", type=int, metavar="N", help="default: the best on validation")
    parser.add_argument(
        "--threshold", choices=("global", "per_class"), default="global", help="for --method mean"
    )
    options = parser.parse_args(argv)
    with console.command():
        from persuasion.runs.ensembles import build_ensemble
        from persuasion.runs.folder import Run
        from persuasion.runs.overview import overview

        members = [Run.open(path) for path in options.runs]
        made = build_ensemble(
            members, options.output, options.method, options.votes, options.threshold
        )
        print(f"Ensemble: {made.result['axes']['method']}\n{overview(made)}")


if __name__ == "__main__":
    main()
