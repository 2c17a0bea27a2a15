"""Fill MLflow from the run folders: after cluster jobs, an outage, or the loss of its database."""

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("sync", __doc__)
    parser.add_runs()
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    with console.command():
        from persuasion.catalog import standings
        from persuasion.catalog.study import Study
        from persuasion.runs.listing import finished_runs, runs_to_show
        from persuasion.tracking.tracker import Tracker

        tracker = Tracker()
        runs = runs_to_show(options.runs) if finished_runs(options.runs) else []
        tracker.follow_project()
        for run in runs:
            tracker.mirror(run, thorough=True)
        for study in Study.all_in(options.runs):
            study.mirror(tracker)
        tracker.close_dead_runs()
        tracker.drop_gone(options.runs)
        standings.mirror(tracker, options.runs)
        if tracker.failure:
            raise UserError(
                "MLflow is not up to date. Check MLFLOW_TRACKING_URI and the free space."
            )
        if tracker.dropped:
            gone = console.pluralize(tracker.dropped, "run")
            print(f"Moved {gone} to MLflow's deleted runs, since the folder is gone.")
        elif not runs:
            runs_to_show(options.runs)
        print(f"MLflow has all {len(runs)} finished runs of {options.runs}.")


if __name__ == "__main__":
    main()
