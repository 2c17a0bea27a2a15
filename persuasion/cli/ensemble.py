"""Combine finished runs into an ensemble that `predict` and `report` take. No model is loaded.

persuasion ensemble runs/minilm-*seed* -o runs/vote --votes 2
persuasion ensemble RUN RUN RUN -o runs/mean --method mean
persuasion ensemble runs/*-fold* -o runs/stack --method stack
"""

from persuasion.base import console
from persuasion.cli import arguments
from persuasion.config import parts
from persuasion.config.sweep_options import ENSEMBLE_METHODS


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("ensemble", __doc__)
    parser.add("members", "RUN", "the finished runs to combine", nargs="+")
    parser.add_output("DIR", "the folder for the ensemble", required=True)
    meaning = "how to combine the runs; default: vote, or mean over folds"
    parser.add("--method", None, meaning, choices=ENSEMBLE_METHODS)
    parser.add("--votes", "N", "the votes that give a label; default: best on validation", type=int)
    parser.add(
        "--threshold", "RULE", "the rule for thresholds, for mean and stack; default: global"
    )
    parser.add_config_dir()
    parser.add_runs()
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    with console.command():
        from persuasion.catalog import standings
        from persuasion.catalog.run_names import find_folders
        from persuasion.pipeline.ensembles import EnsemblePlan
        from persuasion.pipeline.plan import Request
        from persuasion.pipeline.scheduler import finish
        from persuasion.runs.folder import Run
        from persuasion.runs.overview import overview
        from persuasion.tracking.tracker import Tracker

        folders = (path for name in options.members for path in find_folders(name, options.runs))
        members, rule = list(map(Run.open, folders)), None
        if options.threshold:
            rule = parts.read_choice("threshold", options.threshold, options.config_dir)
        plan = EnsemblePlan(members, options.method, options.votes, rule, options.output)
        is_tracked = any(run.record.settings.tracking for run in members if not run.is_ensemble)
        tracker = Tracker(is_tracked)
        ensemble = finish(plan, Request(tracker))
        standings.mirror(tracker, ensemble.path.parent)
        print(overview(ensemble.ranked_record, ensemble.path))


if __name__ == "__main__":
    main()
