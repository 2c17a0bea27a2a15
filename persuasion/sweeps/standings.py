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
    shortest = lookup.sweeps_in(output_dir)
    named = {name: lookup.runs_of_sweep(name, output_dir) or [] for name in shortest}
    for name, own in (named | {EVERY_RUN: runs}).items():
        for run in own if name != EVERY_RUN else ():
            sweeps[run.hash].append(name)
        rivals = (run for run in own if run.readable and run.record.sweep != FOR_A_STUDENT)
        for ranking in (tables := complete_rankings(grouped(rivals))):
            for run in lookup.top_runs(ranking[0]):
                best[run.hash].append("its table" if name == EVERY_RUN and tables[1:] else name)
    largest_first = sorted(rankings(grouped(runs)), key=lambda own: -sum(len(g.runs) for g in own))
    table_of: dict[str, str] = {}  # in the order of their ranks
    for ranking in largest_first:
        hashes = (run.hash for group in ranking for run in best_first(group.runs))
        table_of |= dict.fromkeys(hashes, lookup.described(ranking))
    ranks = {one: rank for rank, one in enumerate(table_of, 1)}
    ended = {run.hash: run.record.finished_at for run in runs}
    aliases = {one: [name for name in own if not shortest[name]] for one, own in sweeps.items()}
    return {
        one: Standing(
            ended.get(one),
            ranks.get(one),
            table_of.get(one, ""),
            sweeps[one],
            best[one],
            aliases.get(one, []),
        )
        for one in {*ranks, *sweeps}
    }
