"""This module tells MLflow what no single run knows: its rank, its sweeps, and where it is best."""

from collections import defaultdict
from pathlib import Path

from persuasion.catalog import run_names, sweep_names
from persuasion.runs.groups import FOR_A_STUDENT, grouped
from persuasion.runs.listing import readable_runs
from persuasion.runs.ranking import best_first, complete_rankings, rankings
from persuasion.tracking.tracker import Tracker
from persuasion.tracking.view import Standing

EVERY_RUN = "all runs"


def mirror(tracker: Tracker, output_dir: Path) -> None:
    """Bring the standings of the folder's runs up to date in MLflow."""
    if tracker.enabled and not tracker.failure:
        tracker.rank(standings(output_dir))


def standings(output_dir: Path) -> dict[str, Standing]:
    """Return each run's standing by its hash. A sweep's best is what `best:SWEEP` names."""
    runs = readable_runs(output_dir)
    sweeps, best = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    shortest = sweep_names.sweeps_in(output_dir)
    runs_by_sweep = {name: sweep_names.runs_of_sweep(name, output_dir) or [] for name in shortest}
    for name, sweep_runs in (runs_by_sweep | {EVERY_RUN: runs}).items():
        for run in sweep_runs if name != EVERY_RUN else ():
            sweeps[run.hash].append(name)
        rivals = (run for run in sweep_runs if run.readable and run.record.sweep != FOR_A_STUDENT)
        for ranking in (tables := complete_rankings(grouped(rivals))):
            for run in run_names.top_runs(ranking[0]):
                best[run.hash].append("its table" if name == EVERY_RUN and tables[1:] else name)
    largest_first = sorted(
        rankings(grouped(runs)), key=lambda ranking: -sum(len(group.runs) for group in ranking)
    )
    table_of: dict[str, str] = {}  # in the order of their ranks
    for ranking in largest_first:
        hashes = (run.hash for group in ranking for run in best_first(group.runs))
        table_of |= dict.fromkeys(hashes, run_names.described(ranking))
    ranks = {run_hash: rank for rank, run_hash in enumerate(table_of, 1)}
    ended = {run.hash: run.record.finished_at for run in runs}
    aliases = {
        run_hash: [name for name in names if not shortest[name]]
        for run_hash, names in sweeps.items()
    }
    return {
        run_hash: Standing(
            ended.get(run_hash),
            ranks.get(run_hash),
            table_of.get(run_hash, ""),
            sweeps[run_hash],
            best[run_hash],
            aliases.get(run_hash, []),
        )
        for run_hash in {*ranks, *sweeps}
    }
