"""This module keeps a search's record: its description, and its trials in Optuna's journal."""

import os
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import optuna
from filelock import BaseFileLock
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from persuasion.base.errors import Pruned, UserError
from persuasion.config.settings import SearchOptions
from persuasion.execution import locks
from persuasion.runs.folder import Run
from persuasion.runs.ranking import best_first
from persuasion.scoring.objective import HF1, epoch_key, title_of
from persuasion.sweeps import sampler
from persuasion.sweeps.axes import Space
from persuasion.sweeps.manifest import SweepRecord
from persuasion.tracking.tracker import Tracker

UNENDED = ("running", "interrupted")
ENDINGS = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}


class Trial(NamedTuple):
    """A trial is one setting that a search has tried, as plain values."""

    number: int
    state: str  # complete, pruned, failed, running, or interrupted if its worker is gone
    overrides: dict[str, str]
    score: float | None  # a pruned trial's is that of its last epoch
    epochs: int
    seconds: float
    runs: list[str]  # folder names, of the unfinished run too
    reason: str | None

    @property
    def rank(self) -> tuple[bool, int, float]:
        """Trials are ordered by this: the complete ones, then the pruned that got furthest."""
        complete = self.state == "complete"
        return complete, 0 if complete else self.epochs, self.score or 0.0


class Attempt:
    """An attempt is a trial in work: a run for each fold and seed, scored by their mean.

    Epochs are counted on through the runs. Those of a run that was already on disk are judged
    like any others, so what is on disk changes a search's cost and never its course.
    """

    def __init__(self, record: "Study", number: int, lock: BaseFileLock, resumed: bool) -> None:
        self.number, self.resumed, self._held = number, resumed, lock
        self._study = study = record._optuna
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
        self._earlier_epochs += sum(self._score_key in record for record in run.record.history)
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


@dataclass
class Study(SweepRecord):
    """A study describes a search, and reads and writes its trials."""

    FOLDER = "searches"
    space: Space
    fixed: dict[str, str]  # the overrides of every trial
    repeats: list[dict[str, str]]  # the folds and seeds of every trial
    options: SearchOptions
    config_dir: str | None = None
    objective: str = HF1.name

    def trials(self) -> list[Trial]:
        with self._lock("study"):  # so that no worker takes our look at a lock for a claim
            return [self._plain(trial) for trial in self._optuna.trials]

    def best(self) -> Trial | None:
        return next((trial for trial in self.ranking() if trial.state == "complete"), None)

    def ranking(self) -> list[Trial]:
        """Return the trials best first, without those that failed, diverged or have not ended."""
        ended = (trial for trial in self.trials() if trial.state in ("complete", "pruned"))
        return best_first(trial for trial in ended if not trial.reason)

    def finished_runs(self, trial: Trial) -> list[Run]:
        return [run for name in trial.runs if (run := Run(self.output_dir / name)).readable]

    def importances(self) -> dict[str, float]:
        return sampler.importances(self.space, self._optuna.trials)

    def command(self, trial: Trial) -> str:
        """Return the command that gives this trial's runs, with the evaluation splits scored."""
        overrides = {
            key: value for key, value in self.fixed.items() if key not in ("evaluate", "keep")
        }
        overrides |= trial.overrides
        for key in self.repeats[0]:
            overrides[key] = ",".join(dict.fromkeys(repeat[key] for repeat in self.repeats))
        if "," in overrides.get("fold", ""):
            overrides["ensemble.method"] = "mean"
        flags = ["--config-dir", self.config_dir] if self.config_dir else []
        flags += ["-m"] if len(self.repeats) > 1 else []
        return shlex.join(
            ["persuasion", "train", *flags, *(f"{key}={value}" for key, value in overrides.items())]
        )

    def table(self) -> tuple[list[str], list[list[str]]]:
        """Return the trials as a header and rows of text."""
        best = self.best()
        rows = []
        for trial in self.trials():
            score = "-" if trial.score is None else f"{trial.score:.3f}"
            state = "best" if trial == best else trial.state
            rows.append(
                [str(trial.number), *trial.overrides.values(), score, str(trial.epochs), state]
            )
        score = f"validation {title_of(self.objective)}"
        return ["trial", *self.space, score, "epochs", "state"], rows

    def mirror(self, tracker: Tracker, only: int | None = None) -> None:
        """Show the search in MLflow as one parent run, with its trials' runs nested under it."""
        if not tracker.enabled:
            return
        tags: dict[str, dict[str, str]] = {}
        for trial in (trial for trial in self.trials() if only in (None, trial.number)):
            for run in self.finished_runs(trial):
                tracker.mirror(run)
            state = {"trial": str(trial.number), "trial_state": trial.state}
            tags |= {name.rpartition("-")[2]: state for name in trial.runs}
        best = self.best()
        tracker.nest(
            self.path, tags, {f"validation/{self.objective}": best.score or 0.0} if best else {}
        )

    def claim(self, budget: int | None, retry_before: int = 0) -> Attempt | None:
        """Take a trial whose worker is gone, or else a new one while the budget and space last.

        Failed trials do not count against the budget. Their settings may come again if their
        numbers are under `retry_before`.
        """
        with self._lock("study"):
            past = self._optuna.trials
            for trial in past:
                if not trial.state.is_finished() and (lock := self._take(trial.number)):
                    if not self._optuna.trials[trial.number].state.is_finished():
                        return Attempt(self, trial.number, lock, resumed=True)
                    lock.release()  # its worker has just ended it

            if self._is_spent(past, budget):
                return None
            counted = [trial for trial in past if trial.state != TrialState.FAIL]
            tried = {str(trial.params): trial.params for trial in counted + past[retry_before:]}
            point = sampler.propose(self.space, past, list(tried.values()), self.options)
            if point is None:
                return None
            lock = self._lock(str(len(past)))
            lock.acquire()
            # One line of the journal, so that no kill can leave a trial without its setting.
            self._optuna.add_trial(sampler.as_trial(self.space, point, state=TrialState.RUNNING))
            return Attempt(self, len(past), lock, resumed=False)

    def has_work(self, budget: int | None) -> bool:
        past = self._optuna.trials
        return not (
            self._is_spent(past, budget) and all(trial.state.is_finished() for trial in past)
        )

    def _is_spent(self, past: list[FrozenTrial], budget: int | None) -> bool:
        counted = sum(trial.state != TrialState.FAIL for trial in past)
        minutes = sum(trial.user_attrs.get("seconds", 0.0) for trial in past) / 60
        spent = ((counted, budget), (minutes, self.options.minutes))
        return any(limit is not None and used >= limit for used, limit in spent)

    @cached_property
    def _optuna(self) -> optuna.Study:
        options = self.options
        halving = optuna.pruners.SuccessiveHalvingPruner(options.min_epochs, options.reduction)
        return optuna.create_study(
            storage=open_journal(self.path.with_suffix(".journal"), self._lock("journal")),
            pruner=halving if options.prune else optuna.pruners.NopPruner(),
            study_name=self.path.stem,
            direction="maximize",
            load_if_exists=True,
        )

    def _plain(self, trial: FrozenTrial) -> Trial:
        state, notes = ENDINGS.get(trial.state, "running"), trial.user_attrs
        if state == "running" and (lock := self._take(trial.number)):
            state = ENDINGS.get(self._optuna.trials[trial.number].state, "interrupted")
            lock.release()
        return Trial(
            trial.number,
            state,
            {key: str(trial.params[key]) for key in self.space},
            self._score(trial),
            trial.last_step or 0,
            notes.get("seconds", 0.0),
            notes.get("runs", []),
            notes.get("reason"),
        )

    def _score(self, trial: FrozenTrial) -> float | None:
        """Return the trial's cross-fitted score, from its runs if the journal lacks it."""
        if trial.state != TrialState.COMPLETE or trial.user_attrs.get("cross_fitted"):
            return trial.value
        runs = [Run(self.output_dir / name) for name in trial.user_attrs.get("runs", [])]
        are_readable = runs and all(run.readable for run in runs)
        return mean(run.validation_score for run in runs) if are_readable else trial.value

    def _take(self, number: int) -> BaseFileLock | None:
        """Take a trial's lock if it is free. A worker holds it for as long as it lives."""
        lock = self._lock(str(number))
        return lock if locks.try_to_take(lock) else None

    def _lock(self, part: str) -> BaseFileLock:
        return locks.lock(self.output_dir, f"search-{self.path.stem}-{part}")


class WritersLock:
    """This lock guards the journal, and unlike Optuna's is freed when its holder is killed."""

    def __init__(self, path: Path, lock: BaseFileLock) -> None:
        self.path, self.lock = path, lock

    def acquire(self) -> bool:
        self.lock.acquire()
        # A crash or a full disk may leave half a line, which would spoil the next one.
        with self.path.open("rb+") as journal:
            journal.seek(max(0, journal.seek(0, os.SEEK_END) - 1))
            if journal.read() not in (b"", b"\n"):
                journal.truncate(self.path.read_bytes().rfind(b"\n") + 1)
        return True

    def release(self) -> None:
        self.lock.release()


def open_journal(path: Path, lock: BaseFileLock) -> JournalStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        return JournalStorage(JournalFileBackend(str(path), WritersLock(path, lock)))  # type: ignore[arg-type]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} is damaged. Restore it, or remove it to search again. Finished runs stay."
        ) from error
