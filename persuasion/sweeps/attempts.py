"""This module hands a search's trials to its workers, and follows each until it ends."""

import time
from collections.abc import Sequence
from statistics import mean
from typing import Any

import optuna
from filelock import BaseFileLock
from optuna.trial import FrozenTrial, TrialState

from persuasion.base.errors import Pruned
from persuasion.catalog.study import Study
from persuasion.runs.folder import Run
from persuasion.scoring.objective import epoch_key
from persuasion.sweeps import sampler


class Attempt:
    """An attempt is a trial in work: a run for each fold and seed, scored by their mean.

    Epochs are counted on through the runs. Those of a run that was already on disk are judged
    like any others, so what is on disk changes a search's cost and never its course.
    """

    def __init__(self, record: Study, number: int, lock: BaseFileLock, resumed: bool) -> None:
        self.number, self.resumed, self._held = number, resumed, lock
        self._study = study = record.journal
        self._score_key = epoch_key(record.objective)
        self._trial = optuna.Trial(study, number)  # with one study in a journal, ids are numbers
        self.overrides = {key: str(value) for key, value in self._trial.params.items()}
        self._reported = study.trials[number].last_step or 0
        self._began = time.monotonic() - self._trial.user_attrs.get("seconds", 0.0)
        self._scores: list[float] = []
        self._earlier_epochs = 0

    def close(self) -> None:
        """Let go of the trial. If it has not ended, the next worker takes it up."""
        self._held.release()

    def begin(self, run: str) -> None:
        if run not in (runs := self._trial.user_attrs.get("runs", [])):
            self._trial.set_user_attr("runs", [*runs, run])

    def follow(self, history: Sequence[dict[str, Any]], spare_last: bool = False) -> None:
        """Take in the current run's epochs so far. Raises `Pruned` if the trial is to stop."""
        scores = [record[self._score_key] for record in history if self._score_key in record]
        for epoch in range(1, len(scores) + 1):
            step = self._earlier_epochs + epoch
            if step > self._reported:
                self._trial.report(mean([*self._scores, max(scores[:epoch])]), step)
                self._reported = step
                self._clock()
            spared = spare_last and epoch == len(scores)
            if step == self._reported and not spared and self._trial.should_prune():
                raise Pruned(f"pruned after epoch {step}")

    def add(self, run: Run, last: bool) -> None:
        """Take in a finished run. The last one completes the trial."""
        self.follow(run.record.history, spare_last=last)
        settings = run.record.settings
        scored = sum(self._score_key in record for record in run.record.history)
        # After an early stop too, the next fold's epochs are compared with other trials' same ones.
        self._earlier_epochs += settings.effective_epochs if settings.patience else scored
        self._scores.append(run.validation_score)
        if last:
            self._trial.set_user_attr("cross_fitted", True)
            self.end(TrialState.COMPLETE)

    def give_up(self, reason: str | None, failed: bool) -> None:
        """End the trial unfinished. One that diverges is bad and not failed, as the sampler learns.

        Call this once its unfinished run is removed: after it, no worker would come back for that.
        """
        if reason:
            self._trial.set_user_attr("reason", reason)
        self.end(TrialState.FAIL if failed else TrialState.PRUNED)

    def end(self, state: TrialState) -> None:
        self._clock()
        value = mean(self._scores) if state == TrialState.COMPLETE else None
        self._study.tell(self.number, value, state)

    def _clock(self) -> None:
        self._trial.set_user_attr("seconds", time.monotonic() - self._began)


def claim(study: Study, budget: int | None, retry_before: int = 0) -> Attempt | None:
    """Take a trial whose worker is gone, or else a new one while the budget and space last.

    Failed trials do not count against the budget. Their settings may come again if their
    numbers are under `retry_before`.
    """
    with study.lock("study"):
        past = study.journal.trials
        for trial in past:
            if not trial.state.is_finished() and (lock := study.take_trial(trial.number)):
                if not study.journal.trials[trial.number].state.is_finished():
                    return Attempt(study, trial.number, lock, resumed=True)
                lock.release()  # its worker has just ended it

        if _is_spent(study, past, budget):
            return None
        counted = [trial for trial in past if trial.state != TrialState.FAIL]
        tried = {str(trial.params): trial.params for trial in counted + past[retry_before:]}
        point = sampler.propose(study.space, past, list(tried.values()), study.options)
        if point is None:
            return None
        lock = study.lock(str(len(past)))
        lock.acquire()
        # One line of the journal, so that no kill can leave a trial without its setting.
        study.journal.add_trial(sampler.as_trial(study.space, point, state=TrialState.RUNNING))
        return Attempt(study, len(past), lock, resumed=False)


def has_work(study: Study, budget: int | None) -> bool:
    """Return whether a trial has not ended, or the budget allows another."""
    past = study.journal.trials
    return not (_is_spent(study, past, budget) and all(trial.state.is_finished() for trial in past))


def _is_spent(study: Study, past: list[FrozenTrial], budget: int | None) -> bool:
    counted = sum(trial.state != TrialState.FAIL for trial in past)
    minutes = sum(trial.user_attrs.get("seconds", 0.0) for trial in past) / 60
    spent = ((counted, budget), (minutes, study.options.minutes))
    return any(limit is not None and used >= limit for used, limit in spent)
