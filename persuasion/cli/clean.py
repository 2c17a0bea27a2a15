"""Free weights, or remove runs. It shows what would go, and then asks.

persuasion clean                          the weights of all runs but the best
persuasion clean grid head=flat           of some runs of a sweep, filtered as in `ls`
persuasion clean 3f2a 91bc --remove       these runs, with their results
persuasion clean state=unfinished --remove
persuasion clean --cache                  the cached output of frozen layers

Each system's best setting stays, unless you name its run or give --all. So does whatever an
ensemble, a running job, another run or a sweep that you did not name needs.
"""

import argparse
import sys
from pathlib import Path

from persuasion.base import console
from persuasion.base.cache import frozen_dir, frozen_shards
from persuasion.base.console import counted, gigabytes
from persuasion.base.errors import UserError
from persuasion.base.files import disk_use, remove, remove_abandoned
from persuasion.cli import arguments
from persuasion.runs.folder import Run, all_runs
from persuasion.sweeps import cleaning, lookup


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("clean", __doc__)
    parser.add_argument("words", nargs="*", metavar="SWEEP|RUN|key=value")
    parser.add_argument("--remove", action="store_true", help="whole runs, not only their weights")
    parser.add_argument("--all", action="store_true", help="the best too")
    parser.add_argument("--cache", action="store_true", help="that cache, and no run")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    arguments.add_runs(parser)
    options = parser.parse_intermixed_args(argv)
    with console.command():
        if options.cache:
            return _empty_cache(options)
        if options.remove and not options.words:
            raise UserError("Say what to remove: a sweep, runs, or a filter such as state=damaged.")
        going = _shown(options)
        if going and (options.yes or _agreed()):
            _clean(options, going)


def _empty_cache(options: argparse.Namespace) -> None:
    """A running job keeps what it has mapped, and computes the rest again."""
    if options.words or options.remove or options.all:
        raise UserError("--cache holds for all runs, and touches none. Give it alone.")
    shards = frozen_shards()
    print(f"{frozen_dir()} holds {gigabytes(sum(shards.values()))} of frozen layers' output.")
    if shards and (options.yes or _agreed()):
        for path in shards:
            remove(path)
            remove_abandoned(path.parent)
        print("Emptied it. It fills again as it is needed.")


def _shown(options: argparse.Namespace) -> list[Run]:
    runs, best, of_others = _chosen(options)
    if not options.remove:
        runs = [run for run in runs if run.model.is_dir()]
    staying = {
        run: "it is an ensemble" if run.is_ensemble else "it is its system's best on validation"
        for run in runs
        if run in best
    }
    staying = {run: of_others[run] for run in runs if run in of_others} | staying
    rest = [run for run in runs if run not in staying]
    staying |= cleaning.reasons_to_stay(rest, options.runs, options.remove)
    going = [run for run in runs if run not in staying]

    verb = "remove" if options.remove else "free the weights"
    rows = [[run.name, gigabytes(_size([run], options)), verb] for run in going]
    rows += [[run.name, "", f"stays: {why}"] for run, why in staying.items()]
    if rows:
        print(console.plain_table(["run", "size", ""], rows))
    freed = gigabytes(_size(going, options, unshared=True))
    print(f"That frees {freed} of {counted(len(going), 'run')}." if going else "Nothing to clean.")
    return going


def _chosen(options: argparse.Namespace) -> tuple[list[Run], set[Run], dict[Run, str]]:
    """Return the runs, the best of their sweep or folder, and those that are others' too."""
    names, conditions = lookup.names_and_conditions(options.words, options.runs)
    lots = [lookup.runs_called(name, options.runs) for name in names] or [all_runs(options.runs)]
    runs: list[Run] = []
    best: set[Run] = set()
    for name, lot in zip(names or [""], lots, strict=True):
        runs += lot
        if not options.all and (not name or lookup.is_sweep(name, options.runs)):
            best |= cleaning.best_of(lot)
            if not options.remove:
                best.update(run for run in lot if run.readable and run.is_ensemble)
        if name and lookup.is_sweep(name, options.runs):  # one that the user named is no part of it
            best.update(run for run in lot if not run.name.endswith(run.hash))
    if stranger := next((run for run in runs if not run.is_a_run), None):
        raise UserError(f"{stranger.path} is not a run's folder, and is left alone.")
    of_others = cleaning.wanted_by_others(names, options.runs, options.remove)
    return lookup.matching(list(dict.fromkeys(runs)), conditions), best, of_others


def _size(runs: list[Run], options: argparse.Namespace, unshared: bool = False) -> int:
    return disk_use([run.path if options.remove else run.model for run in runs], unshared)


def _agreed() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        print("Nothing was changed. Add --yes to go ahead.")
        return False
    print("Go ahead? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _clean(options: argparse.Namespace, going: list[Run]) -> None:
    staying = cleaning.reasons_to_stay(going, options.runs, options.remove)  # time has passed
    done = [run for run in going if run not in staying and cleaning.clean(run, options.remove)]
    for run in (run for run in going if run not in done):
        print(f"{run.name} stays: it is in use now.")
    if options.remove:
        print(f"Removed {counted(len(done), 'run')}.")
        _take_out_of_mlflow(done, options.runs)
    else:
        print(f"Freed the weights of {counted(len(done), 'run')}. Their scores stay.")


def _take_out_of_mlflow(removed: list[Run], output_dir: Path) -> None:
    from persuasion.sweeps import standings
    from persuasion.tracking import store
    from persuasion.tracking.tracker import Tracker

    tracker = Tracker(enabled=bool(removed) and store.exists())
    for folder in {run.path.parent for run in removed}:
        tracker.drop_gone(folder, only={run.name for run in removed})
    standings.mirror(tracker, output_dir)


if __name__ == "__main__":
    main()
