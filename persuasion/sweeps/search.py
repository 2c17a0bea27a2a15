"""This module designs a search, and runs its trials until none is left."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from typing import NamedTuple

from persuasion.base.console import explain_and_log, log
from persuasion.base.errors import Diverged, Pruned, UserError, is_disk_full
from persuasion.base.files import digest, remove
from persuasion.catalog.search_space import Range, Space
from persuasion.catalog.study import UNENDED, Study, Trial
from persuasion.config.settings import (
    ADDED_DATA_KEYS,
    ARRANGEMENT_KEYS,
    EXECUTION_KEYS,
    REPEATS,
    Settings,
)
from persuasion.config.sweep_options import SweepOptions
from persuasion.corpora.loading import Corpora
from persuasion.execution import locks
from persuasion.formats.hashes import significant
from persuasion.pipeline.checks import refuse_idle_settings
from persuasion.pipeline.freeing import free_memory
from persuasion.pipeline.notes import data_report
from persuasion.pipeline.plan import Request
from persuasion.pipeline.precision import PrecisionChoice
from persuasion.pipeline.scheduler import finish
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs import weights
from persuasion.runs.folder import Run
from persuasion.runs.tidying import tidy
from persuasion.sweeps import axes
from persuasion.sweeps.attempts import Attempt, claim
from persuasion.sweeps.hydra_adapter import ALL_FOLDS, Composer
from persuasion.systems.base import Epoch
from persuasion.tracking.tracker import Tracker

NOT_IN_THE_HASH = ("minutes", "workers")  # more of either goes on with the same study
NOT_SEARCHED = ("data", "metric", *ARRANGEMENT_KEYS, *REPEATS, *EXECUTION_KEYS)
MOST_FAILURES_IN_A_ROW = 3
POLL_SECONDS = 1.0
USUAL_TOP = 3


def trials_to_keep(options: SweepOptions) -> int:
    """Return how many trials keep their weights: the winner, or all that an ensemble takes."""
    return (options.ensemble.top or USUAL_TOP) if options.ensemble.method else 1


class Design(NamedTuple):
    """A design says what a search varies, what it fixes, and what each trial repeats."""

    space: Space
    fixed: axes.Overrides
    repeats: list[axes.Overrides]  # the folds and seeds of a trial
    probes: list[axes.Overrides]  # runs that among them have every value
    afterwards: axes.Overrides  # in the place of `fixed`, for the runs of its best trials

    @classmethod
    def of(cls, requested: Space, composer: Composer) -> "Design":
        space, afterwards, repeated = _divide(requested)
        fixed = {"evaluate": "false"} | afterwards
        if axes.asks_for_a_refit(fixed):
            del fixed["refit"]
        points = list(_each_value(space))
        first_trial = [
            overrides
            for cell in axes.cells([repeated], {})
            for overrides in composer.each_fold(fixed | points[0] | cell)
        ]
        repeats = [{key: overrides[key] for key in repeated} for overrides in first_trial]
        other_probes = [fixed | point | repeats[0] for point in points[1:]]
        return cls(space, fixed, repeats, first_trial + other_probes, afterwards)

    def cells(self, trials: Sequence[axes.Overrides]) -> list[axes.Overrides]:
        """Return the runs of those trials with the evaluation splits. A refit has all the folds."""
        cells = (self.afterwards | trial | repeat for trial in trials for repeat in self.repeats)
        if axes.asks_for_a_refit(self.afterwards):
            cells = ({key: cell[key] for key in cell if key != "fold"} for cell in cells)
        return list({axes.as_command_line(cell): cell for cell in cells}.values())

    def study(
        self, options: SweepOptions, composer: Composer, here: bool
    ) -> tuple[Study, list[TrainingPlan]]:
        """Check every value, and return the study and the probes' plans. Nothing is written."""
        space, fixed, repeats, probes, _ = self
        corpora = Corpora()
        plans = [TrainingPlan(composer.cell(overrides)[0], corpora) for overrides in probes]
        refuse_idle_settings([plan.settings for plan in plans])
        if borrowed := set(plans[0].corpus.trained_on) - {"train", "validation"}:
            raise UserError(
                f"train_on names {min(borrowed)}, and a search may choose nothing on an evaluation "
                "split. Search without it, and add it to the winner's command."
            )
        log.info("\n".join(data_report(plans[0])))

        sampler = {
            key: value
            for key, value in significant(options.search).items()
            if key not in NOT_IN_THE_HASH
        }
        shape = {
            key: values if isinstance(values, list) else asdict(values)
            for key, values in space.items()
        }
        names = (plans[0].output_dir, composer.sweep_name or "search")
        objective = plans[0].settings.objective

        def study_of(probed: Iterable[TrainingPlan]) -> Study:
            study_hash = digest([shape, sampler, sorted(plan.hash for plan in probed)])
            return Study(
                *names,
                study_hash,
                space,
                fixed,
                repeats,
                options.search,
                composer.config_dir,
                objective,
            )

        study, twin = study_of(plans), study_of(plan.twin or plan for plan in plans)
        if twin.path.exists() and not study.path.exists():  # begun in the other precision
            study = twin
        if here and not study.path.exists():
            for plan in plans:
                plan.system.check_machine()
        return study, plans


def _divide(requested: Space) -> tuple[Space, axes.Overrides, axes.Axes]:
    """Return the keys that are searched, those with one value, and the repeats to average."""
    space: Space = {}
    fixed: axes.Overrides = {}
    repeated: axes.Axes = {"fold": [ALL_FOLDS]} if requested.keys() & {"folds", "fold_by"} else {}
    for key, values in requested.items():
        group, _, option = key.lstrip("+").partition(".")
        if isinstance(values, list) and key in REPEATS:
            repeated[key] = values
        elif isinstance(values, list) and len(values) == 1:
            fixed[key] = values[0]
        elif axes.is_hydra_key(key) or (group in NOT_SEARCHED and option not in ADDED_DATA_KEYS):
            fix = "a list of values" if group in REPEATS else "one value"
            raise UserError(f"{key} cannot be searched: it is no choice of model. Give it {fix}.")
        else:
            space[key] = values
    if not space:
        raise UserError(
            "There is nothing to search. Give several values, as in head=flat,dag or "
            "'lr=tag(log,interval(1e-5,1e-3))', or use sweeps=search."
        )
    return dict(sorted(space.items())), fixed, repeated


def _each_value(space: Space) -> Iterator[axes.Overrides]:
    """Yield a first point, then that point with each other value or other end of a range."""
    values_by_key = {
        key: [str(values.low), str(values.high)] if isinstance(values, Range) else values
        for key, values in space.items()
    }
    first_point = {key: values[0] for key, values in values_by_key.items()}
    yield first_point
    yield from (
        first_point | {key: value} for key, values in values_by_key.items() for value in values[1:]
    )


class Search:
    """A search is a worker that runs a study's trials.

    `settings` are any trial's. They say how all are run: `devices`, `keep` and so on.
    """

    def __init__(
        self, study: Study, settings: Settings, options: SweepOptions, composer: Composer
    ) -> None:
        self.study, self.settings, self.options, self.composer = study, settings, options, composer
        self.tracker = Tracker(self.settings.tracking)
        self.earlier_trials = len(study.trials())
        self._corpora = Corpora()

    def work(self, wait: bool) -> None:
        """Run trials until none is left. With `wait`, stay to take over from a worker that dies."""
        tidy(self.study.output_dir)
        self.tracker.close_dead_runs()
        failures = 0
        while failures < MOST_FAILURES_IN_A_ROW:
            if attempt := claim(self.study, self.options.trials, self.earlier_trials):
                with closing(attempt):
                    self._try(attempt)
                free_memory()
                trial = self.study.trials()[attempt.number]
                failures = failures + 1 if trial.state == "failed" else 0
                self.study.mirror(self.tracker, attempt.number)
                self.free_weights()
            elif wait and any(trial.state in UNENDED for trial in self.study.trials()):
                time.sleep(POLL_SECONDS)
            else:
                return
        log.error("Stopping, since %d trials in a row failed.", failures)

    def best_trials(self) -> list[Trial]:
        return self.study.ranking()[: trials_to_keep(self.options)]

    def free_weights(self) -> None:
        """Under `keep=best`, free the weights of all ended trials but the best."""
        if self.settings.keep == "best":
            unended = [trial for trial in self.study.trials() if trial.state in UNENDED]
            wanted = {name for trial in (*unended, *self.best_trials()) for name in trial.runs}
            weights.free((run for run in self.runs() if run.name not in wanted), self.study.hash)

    def _try(self, attempt: Attempt) -> None:
        resumed = ", resumed" if attempt.resumed else ""
        log.info("Trial %d%s: %s", attempt.number, resumed, axes.as_command_line(attempt.overrides))
        try:
            for repeat in self.study.repeats:
                attempt.add(self._run(attempt, repeat), last=repeat is self.study.repeats[-1])
        except Pruned as verdict:
            log.info("Trial %d is %s.", attempt.number, verdict)
            attempt.give_up(None, failed=False)
        except Diverged:
            log.info("Trial %d diverged.", attempt.number)
            attempt.give_up("The loss became NaN or infinite.", failed=False)
        except Exception as error:
            if is_disk_full(error):
                raise  # no fault of the trial's, which the next command takes up
            reason = explain_and_log(
                error, self.study.path.with_suffix(f".trial{attempt.number}.log")
            )
            log.error("Trial %d failed: %s", attempt.number, reason)
            attempt.give_up(reason, failed=True)

    def runs(self) -> Iterator[Run]:
        """Yield the finished runs of all trials, from the first."""
        return (run for trial in self.study.trials() for run in self.study.finished_runs(trial))

    def precision(self) -> str | None:
        """Return the precision in which the search began, if it has a finished run."""
        return next(filter(None, (run.record.precision for run in self.runs())), None)

    def _run(self, attempt: Attempt, repeat: axes.Overrides) -> Run:
        settings, _ = self.composer.cell(self.study.fixed | attempt.overrides | repeat)
        settings.output_dir = str(self.study.output_dir)  # even if it holds `${now:…}`
        plan = TrainingPlan(settings, self._corpora, axes.remarks(attempt.overrides))
        precision = PrecisionChoice(plan.output_dir, preferred=self.precision())
        plan = precision.choose(plan, settings.keep == "all")
        attempt.begin(plan.run.name)
        is_anothers_work = plan.run.checkpoint.exists() and not attempt.resumed

        def watch(history: list[Epoch]) -> None:
            if len(history) == 1:
                self.study.mirror(self.tracker, attempt.number)
            if len(history) < plan.settings.effective_epochs:  # a whole training is stored first
                attempt.follow(history)

        try:
            return finish(
                plan, Request(self.tracker, settings.keep == "all", self.study.hash, watch)
            )
        except (Pruned, Diverged):
            with locks.if_free(plan.output_dir, plan.training_key) as free:
                if free and not is_anothers_work and not plan.run.finished:
                    remove(plan.run.path)
            raise
