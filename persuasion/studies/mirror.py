"""A search in MLflow: one parent run, with its trials' runs nested under it."""

from collections.abc import Iterable

from persuasion.runs.tracking import Tracker
from persuasion.studies.study import Study, Trial


def mirror(study: Study, trials: Iterable[Trial], tracker: Tracker) -> None:
    if not tracker.enabled:
        return
    tags = {}
    for trial in trials:
        for run in study.finished_runs(trial):
            tracker.mirror(run)
        for name in trial.runs:
            tags[name.rpartition("-")[2]] = {"trial": str(trial.number), "trial_state": trial.state}
    best = study.best()
    tracker.nest(study.path, tags, best.score if best else None)
