"""Combine finished runs into an ensemble that `predict` and `report` take. No model is loaded.

persuasion ensemble runs/minilm-*seed* -o runs/vote --votes 2
persuasion ensemble RUN RUN RUN -o runs/mean --method mean
persuasion ensemble runs/*-fold* -o runs/stack --method stack
"""

from pathlib import Path

from persuasion.base import console
from persuasion.cli import arguments
from persuasion.config import parts
from persuasion.config.settings import ENSEMBLE_METHODS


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
        from persuasion.pipeline.ensembles import EnsemblePlan
        from persuasion.pipeline.plan import Request
        from persuasion.pipeline.scheduler import finish
        from persuasion.runs.folder import Run
        from persuasion.runs.overview import overview
        from persuasion.sweeps import standings
        from persuasion.sweeps.lookup import find_folders
        from persuasion.tracking.tracker import Tracker

        folders = (one for name in options.members for one in find_folders(name, options.runs))
        members, rule = list(map(Run.open, folders)), None
        if options.threshold:
            rule = parts.configured("threshold", options.threshold, options.config_dir)
        plan = EnsemblePlan(members, options.method, options.votes, rule, options.output)
        tracker = Tracker(
            any(run.record.settings.tracking for run in members if not run.is_ensemble)
        )
        made = finish(plan, Request(tracker))
        standings.mirror(tracker, made.path.parent)
        print(overview(made.ranked_record, made.path))


if __name__ == "__main__":
    main()
