"""Free weights or remove runs, after showing what would go and asking.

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
from persuasion.base.console import gigabytes, pluralize
from persuasion.base.errors import UserError
from persuasion.base.files import disk_use, remove, remove_abandoned
from persuasion.catalog import cleaning, filters, run_names, sweep_names
from persuasion.cli import arguments
from persuasion.runs import weights
from persuasion.runs.folder import Run
from persuasion.runs.listing import all_runs


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("clean", __doc__)
    meaning = "sweeps or runs to clean, and filters as for `ls`; default: all runs"
    parser.add("words", "SWEEP|RUN|key=value", meaning, nargs="*")
    parser.add_flag("--remove", "remove whole runs, not only their weights")
    parser.add_flag("--all", "also clean each system's best runs")
    parser.add_flag("--cache", "empty the cached output of frozen layers, and touch no run")
    parser.add_flag("-y --yes", "go ahead without asking")
    parser.add_runs()
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_intermixed_args(argv)
    with console.command():
        if options.cache:
            return _empty_cache(options)
        if options.remove and not options.words:
            raise UserError("Say what to remove: a sweep, runs, or a filter such as state=damaged.")
        targets = _show_plan(options)
        if targets and (options.yes or _user_agrees()):
            _clean(options, targets)


def _empty_cache(options: argparse.Namespace) -> None:
    """Remove the frozen layers' output. A running job keeps what it has mapped, and goes on."""
    if options.words or options.remove or options.all:
        raise UserError("--cache holds for all runs, and touches none. Give it alone.")
    shards = frozen_shards()
    print(f"{frozen_dir()} holds {gigabytes(sum(shards.values()))} of frozen layers' output.")
    if shards and (options.yes or _user_agrees()):
        for path in shards:
            remove(path)
            remove_abandoned(path.parent)
        print("Emptied it. It fills again as it is needed.")


def _show_plan(options: argparse.Namespace) -> list[Run]:
    """Print which runs would be cleaned and why the others stay, and return the former."""
    runs, best, needed_by_others = _candidates(options)
    if not options.remove:
        runs = [run for run in runs if run.model.is_dir()]
    staying = {
        run: "it is an ensemble" if run.is_ensemble else "it is its system's best on validation"
        for run in runs
        if run in best
    }
    staying = {run: needed_by_others[run] for run in runs if run in needed_by_others} | staying
    candidates = [run for run in runs if run not in staying]
    staying |= cleaning.reasons_to_stay(candidates, options.runs, options.remove)
    targets = [run for run in runs if run not in staying]

    verb = "remove" if options.remove else "free the weights"
    rows = [[run.name, gigabytes(_size([run], options)), verb] for run in targets]
    rows += [[run.name, "", f"stays: {reason}"] for run, reason in staying.items()]
    if rows:
        print(console.plain_table(["run", "size", ""], rows))
    freed = gigabytes(_size(targets, options, unshared=True))
    count = pluralize(len(targets), "run")
    print(f"That frees {freed} of {count}." if targets else "Nothing to clean.")
    return targets


def _candidates(options: argparse.Namespace) -> tuple[list[Run], set[Run], dict[Run, str]]:
    """Return the named runs, the best among them, and why other sweeps need some of them."""
    names, conditions = filters.names_and_conditions(options.words, options.runs)
    groups = [run_names.runs_called(name, options.runs) for name in names] or [
        all_runs(options.runs)
    ]
    runs: list[Run] = []
    best: set[Run] = set()
    for name, group in zip(names or [""], groups, strict=True):
        runs += group
        is_sweep = name and sweep_names.is_sweep(name, options.runs)
        if not options.all and (is_sweep or not name):
            best |= weights.best_to_keep(group)
            if not options.remove:
                best.update(run for run in group if run.readable and run.is_ensemble)
        if is_sweep:  # a run whose folder the user named is no part of it
            best.update(run for run in group if not run.name.endswith(run.hash))
    if foreign := next((run for run in runs if not run.is_a_run), None):
        raise UserError(f"{foreign.path} is not a run's folder, and is left alone.")
    needed_by_others = cleaning.wanted_by_others(names, options.runs, options.remove)
    return filters.matching(list(dict.fromkeys(runs)), conditions), best, needed_by_others


def _size(runs: list[Run], options: argparse.Namespace, unshared: bool = False) -> int:
    return disk_use([run.path if options.remove else run.model for run in runs], unshared)


def _user_agrees() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        print("Nothing was changed. Add --yes to go ahead.")
        return False
    print("Go ahead? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _clean(options: argparse.Namespace, targets: list[Run]) -> None:
    staying = cleaning.reasons_to_stay(targets, options.runs, options.remove)  # time has passed
    cleaned = [run for run in targets if run not in staying and cleaning.clean(run, options.remove)]
    for run in (run for run in targets if run not in cleaned):
        print(f"{run.name} stays: it is in use now.")
    if options.remove:
        print(f"Removed {pluralize(len(cleaned), 'run')}.")
        _take_out_of_mlflow(cleaned, options.runs)
    else:
        print(f"Freed the weights of {pluralize(len(cleaned), 'run')}. Their scores stay.")


def _take_out_of_mlflow(removed: list[Run], output_dir: Path) -> None:
    from persuasion.catalog import standings
    from persuasion.tracking import store
    from persuasion.tracking.tracker import Tracker

    tracker = Tracker(enabled=bool(removed) and store.exists())
    for folder in {run.path.parent for run in removed}:
        tracker.drop_gone(folder, only={run.name for run in removed})
    standings.mirror(tracker, output_dir)


if __name__ == "__main__":
    main()
