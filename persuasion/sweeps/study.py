"""A search's record: its description, and its trials in Optuna's journal."""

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
        """After the complete ones come the pruned ones that got furthest."""
        complete = self.state == "complete"
        return complete, 0 if complete else self.epochs, self.score or 0.0


class Attempt:
    """A trial is one run for each fold and seed. Its score is their mean validation score.

    Epochs are counted on through the runs. Those of a run that was already on disk are judged
    like any others, so what is on disk changes a search's cost and never its course.
    """

    def __init__(self, of: "Study", number: int, held: BaseFileLock, resumed: bool) -> None:
        self.number, self.resumed, self._held = number, resumed, held
        self._study = study = of._optuna
        self._score_key = epoch_key(of.objective)
        self._trial = optuna.Trial(study, number)  # with one study in a journal, ids are numbers
        self.overrides = {key: str(value) for key, value in self._trial.params.items()}
        self._reported = study.trials[number].last_step or 0
        self._began = time.monotonic() - self._trial.user_attrs.get("seconds", 0.0)
        self._scores: list[float] = []
        self._earlier_epochs = 0

    def close(self) -> None:
        """A trial that has not ended is left for the next worker to take up."""
        self._held.release()

    def begin(self, run: str) -> None:
        if run not in (known := self._trial.user_attrs.get("runs", [])):
            self._trial.set_user_attr("runs", [*known, run])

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
        """A setting that diverges has not failed: it is a bad one, as the sampler must learn.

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
        return next((one for one in self.ranking() if one.state == "complete"), None)

    def ranking(self) -> list[Trial]:
        """Without those that failed, diverged or have not ended."""
        ended = (one for one in self.trials() if one.state in ("complete", "pruned"))
        return best_first(one for one in ended if not one.reason)

    def finished_runs(self, trial: Trial) -> list[Run]:
        return [run for name in trial.runs if (run := Run(self.output_dir / name)).readable]

    def importances(self) -> dict[str, float]:
        return sampler.importances(self.space, self._optuna.trials)

    def command(self, trial: Trial) -> str:
        """The command that gives this trial's runs, with the evaluation splits scored."""
        chosen = {
            key: value for key, value in self.fixed.items() if key not in ("evaluate", "keep")
        }
        chosen |= trial.overrides
        for key in self.repeats[0]:
            chosen[key] = ",".join(dict.fromkeys(repeat[key] for repeat in self.repeats))
        if "," in chosen.get("fold", ""):
            chosen["ensemble.method"] = "mean"
        flags = ["--config-dir", self.config_dir] if self.config_dir else []
        flags += ["-m"] if len(self.repeats) > 1 else []
        return shlex.join(["persuasion", "train", *flags, *(f"{k}={v}" for k, v in chosen.items())])

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The trials as a header and rows of text."""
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
        """In MLflow it is one parent run, with the runs of its trials nested under it."""
        if not tracker.enabled:
            return
        tags: dict[str, dict[str, str]] = {}
        for trial in (one for one in self.trials() if only in (None, one.number)):
            for run in self.finished_runs(trial):
                tracker.mirror(run)
            state = {"trial": str(trial.number), "trial_state": trial.state}
            tags |= {name.rpartition("-")[2]: state for name in trial.runs}
        best = self.best()
        tracker.nest(
            self.path, tags, {f"validation/{self.objective}": best.score or 0.0} if best else {}
        )

    def claim(self, budget: int | None, retry_before: int = 0) -> Attempt | None:
        """A trial whose worker is gone, or else a new one while the budget and the space last.

        Failed trials do not count against the budget. Their settings may come again if their
        numbers are under `retry_before`.
        """
        with self._lock("study"):
            past = self._optuna.trials
            for trial in past:
                if not trial.state.is_finished() and (held := self._take(trial.number)):
                    if not self._optuna.trials[trial.number].state.is_finished():
                        return Attempt(self, trial.number, held, resumed=True)
                    held.release()  # its worker has just ended it

            if self._is_spent(past, budget):
                return None
            counted = [trial for trial in past if trial.state != TrialState.FAIL]
            tried = {str(trial.params): trial.params for trial in counted + past[retry_before:]}
            point = sampler.propose(self.space, past, list(tried.values()), self.options)
            if point is None:
                return None
            held = self._lock(str(len(past)))
            held.acquire()
            # One line of the journal, so that no kill can leave a trial without its setting.
            self._optuna.add_trial(sampler.as_trial(self.space, point, state=TrialState.RUNNING))
            return Attempt(self, len(past), held, resumed=False)

    def has_work(self, budget: int | None) -> bool:
        past = self._optuna.trials
        return not (self._is_spent(past, budget) and all(one.state.is_finished() for one in past))

    def _is_spent(self, past: list[FrozenTrial], budget: int | None) -> bool:
        counted = sum(trial.state != TrialState.FAIL for trial in past)
        minutes = sum(trial.user_attrs.get("seconds", 0.0) for trial in past) / 60
        spent = ((counted, budget), (minutes, self.options.minutes))
        return any(most is not None and used >= most for used, most in spent)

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
        if state == "running" and (held := self._take(trial.number)):
            state = ENDINGS.get(self._optuna.trials[trial.number].state, "interrupted")
            held.release()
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
        """That of its runs, which is in the journal unless it is from before cross-fitting."""
        if trial.state != TrialState.COMPLETE or trial.user_attrs.get("cross_fitted"):
            return trial.value
        runs = [Run(self.output_dir / name) for name in trial.user_attrs.get("runs", [])]
        whole = runs and all(run.readable for run in runs)
        return mean(run.validation_score for run in runs) if whole else trial.value

    def _take(self, number: int) -> BaseFileLock | None:
        """A worker holds its trial's lock for as long as it lives."""
        held = self._lock(str(number))
        return held if locks.try_to_take(held) else None

    def _lock(self, what: str) -> BaseFileLock:
        return locks.lock(self.output_dir, f"search-{self.path.stem}-{what}")


class WritersLock:
    """Unlike Optuna's own locks, the system frees this one when its holder is killed."""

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
