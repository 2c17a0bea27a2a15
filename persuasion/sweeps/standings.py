"""What MLflow cannot know from one run: its rank, its sweeps, and which it is the best of."""

from collections import defaultdict
from pathlib import Path

from persuasion.runs.folder import whole_runs
from persuasion.runs.groups import FOR_A_STUDENT, grouped
from persuasion.runs.ranking import best_first, complete_rankings, rankings
from persuasion.sweeps import lookup
from persuasion.tracking.tracker import Tracker
from persuasion.tracking.view import Standing

EVERY_RUN = "all runs"


def mirror(tracker: Tracker, output_dir: Path) -> None:
    if tracker.enabled and not tracker.failure:
        tracker.rank(standings(output_dir))


def standings(output_dir: Path) -> dict[str, Standing]:
    """By each run's hash. A sweep's best is the run that `best:SWEEP` names."""
    runs = whole_runs(output_dir)
    sweeps, best = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    named = {
        name: lookup.runs_of_sweep(name, output_dir) or [] for name in lookup.sweeps_in(output_dir)
    }
    for name, own in (named | {EVERY_RUN: runs}).items():
        for run in own if name != EVERY_RUN else ():
            sweeps[run.hash].append(name)
        rivals = (run for run in own if run.readable and run.record.sweep != FOR_A_STUDENT)
        for ranking in complete_rankings(grouped(rivals)):
            for run in lookup.top_runs(ranking[0]):
                best[run.hash].append(name)
    ranks = {
        run.hash: rank
        for ranking in rankings(grouped(runs))
        for rank, run in enumerate((run for one in ranking for run in best_first(one.runs)), 1)
    }
    return {one: Standing(ranks.get(one), sweeps[one], best[one]) for one in {*ranks, *sweeps}}
