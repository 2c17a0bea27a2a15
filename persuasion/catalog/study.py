"""This module keeps a search's record: its description, and its trials in Optuna's journal."""

import os
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import optuna
from filelock import BaseFileLock
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from persuasion.base.errors import UserError
from persuasion.catalog.manifest import SweepRecord
from persuasion.catalog.search_space import Space
from persuasion.config.settings import ANNOTATION_KEYS
from persuasion.config.sweep_options import SearchOptions
from persuasion.execution import locks
from persuasion.runs.folder import Run
from persuasion.runs.ranking import best_first
from persuasion.scoring.objective import HF1, title_of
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
    def sort_key(self) -> tuple[bool, int, float]:
        """Trials are ordered by this: the complete ones, then the pruned that got furthest."""
        complete = self.state == "complete"
        return complete, 0 if complete else self.epochs, self.score or 0.0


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
        with self.lock("study"):  # so that no worker takes our look at a lock for a claim
            return [self._as_trial(trial) for trial in self.journal.trials]

    def best(self) -> Trial | None:
        return next((trial for trial in self.ranking() if trial.state == "complete"), None)

    def ranking(self) -> list[Trial]:
        """Return the trials best first, without those that failed, diverged or have not ended."""
        ended = (trial for trial in self.trials() if trial.state in ("complete", "pruned"))
        return best_first(trial for trial in ended if not trial.reason)

    def finished_runs(self, trial: Trial) -> list[Run]:
        return [run for name in trial.runs if (run := Run(self.output_dir / name)).readable]

    def command(self, trial: Trial) -> str:
        """Return the command that gives this trial's runs, with the evaluation splits scored."""
        only_for_trials = ("evaluate", "keep", *ANNOTATION_KEYS)
        overrides = {key: value for key, value in self.fixed.items() if key not in only_for_trials}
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

    @cached_property
    def journal(self) -> optuna.Study:
        """The journal is Optuna's record of the trials, which all workers share."""
        options = self.options
        halving = optuna.pruners.SuccessiveHalvingPruner(options.min_epochs, options.reduction)
        return optuna.create_study(
            storage=open_journal(self.path.with_suffix(".journal"), self.lock("journal")),
            pruner=halving if options.prune else optuna.pruners.NopPruner(),
            study_name=self.path.stem,
            direction="maximize",
            load_if_exists=True,
        )

    def _as_trial(self, trial: FrozenTrial) -> Trial:
        state, notes = ENDINGS.get(trial.state, "running"), trial.user_attrs
        if state == "running" and (lock := self.take_trial(trial.number)):
            state = ENDINGS.get(self.journal.trials[trial.number].state, "interrupted")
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

    def take_trial(self, number: int) -> BaseFileLock | None:
        """Take a trial's lock if it is free. A worker holds it for as long as it lives."""
        lock = self.lock(str(number))
        return lock if locks.try_to_take(lock) else None

    def lock(self, part: str) -> BaseFileLock:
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
