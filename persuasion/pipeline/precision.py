"""This module says what `precision=auto` means: that of a run's earlier work, or the quickest.

So a run stays finished on any machine, and a sweep goes on as it began wherever it can.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from persuasion.base.console import log
from persuasion.base.files import digest
from persuasion.execution import hardware
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs.folder import Run
from persuasion.runs.listing import all_runs, readable_runs

NOT_BEGUN, BEGUN, TRAINED, FINISHED = range(4)


class PrecisionChoice:
    """A precision choice picks between a plan and its twin in the other precision.

    `here` says whether this machine is to train.
    """

    def __init__(self, output_dir: Path, here: bool = True, preferred: str | None = None) -> None:
        self.output_dir, self.here, self.preferred = output_dir, here, preferred

    @cached_property
    def trainings(self) -> set[str]:
        """These are the training keys of the runs that were finished when first asked."""
        return {run.record.training_key for run in readable_runs(self.output_dir)}

    def choose(self, plan: TrainingPlan, needs_weights: bool = False) -> TrainingPlan:
        """Return the plan or its twin, whichever has come further, or else the preferred one."""
        if not (twin := self._twin(plan)):
            return plan

        def merit(candidate: TrainingPlan) -> tuple[int, bool, bool, bool]:
            progress, precision = self._progress(candidate, needs_weights), candidate.precision
            is_preferred = precision == self.preferred and (progress > 0 or self._suits(precision))
            settings = candidate.run.settings if progress else None
            was_auto = settings is not None and settings.precision == "auto"
            return progress, is_preferred, was_auto, precision == self._quickest

        return max(plan, twin, key=merit)

    def prefer_begun(self, plans: Iterable[TrainingPlan]) -> None:
        """Prefer the precision in which most of these plans were begun, and say if it costs."""
        plans = [plan for plan in plans if self._twin(plan)]
        begun = Counter(plan.precision for plan in map(self.choose, plans) if self._progress(plan))
        self.preferred = max(begun, key=begun.__getitem__, default=self.preferred)
        to_train = [plan for plan in plans if not self.choose(plan).run.finished]
        if any(self.choose(plan).precision != self._quickest for plan in to_train):
            log.info("It goes on in fp32, as it began. For all of it in bf16, add precision=bf16.")
        elif to_train and not self._suits("bf16"):
            twins = filter(None, (plan.twin for plan in to_train))
            if self.preferred == "bf16" or any(map(self._is_begun, twins)):
                log.warning(
                    "It began in bf16, which this machine lacks, so what is unfinished starts anew "
                    "in fp32. To go on in bf16, use a machine that has it."
                )

    @cached_property
    def _in_use(self) -> set[str | None]:
        """These are the precisions that earlier work in the folder may have."""
        if not self.here or any(run.checkpoint.exists() for run in all_runs(self.output_dir)):
            return {"fp32", "bf16"}
        return {self.preferred, *(run.record.precision for run in readable_runs(self.output_dir))}

    def _twin(self, plan: TrainingPlan) -> TrainingPlan | None:
        """Return the plan's twin if that may have been begun, since planning it takes time."""
        is_open = plan.system.has_precisions and self._in_use & {"fp32", "bf16"} - {plan.precision}
        return plan.twin if is_open else None

    @property
    def _quickest(self) -> str:
        return hardware.real_precision("auto") if self.here else "bf16"

    def _suits(self, precision: str) -> bool:
        return precision in ("fp32", self._quickest)

    def _progress(self, plan: TrainingPlan, needs_weights: bool = False) -> int:
        if not self._suits(plan.precision):  # emulated bf16 is too slow to train in
            return FINISHED if plan.is_done(needs_weights) else NOT_BEGUN
        if plan.run.finished:
            return FINISHED
        if self.trainings and plan.training_key in self.trainings:
            return TRAINED
        return BEGUN if self._is_begun(plan) else NOT_BEGUN

    def _is_begun(self, plan: TrainingPlan) -> bool:
        """Return whether it has a checkpoint, a run that it needs, or a run with another seed."""
        runs = (step.run for step in plan.walk())
        has_files = any(run.finished or run.checkpoint.exists() for run in runs)
        return has_files or _without_seed(plan.identity) in self._settings

    @cached_property
    def _settings(self) -> set[str]:
        return {_without_seed(run.record.identity) for run in readable_runs(self.output_dir)}


def _without_seed(identity: dict[str, Any]) -> str:
    return digest(identity | {"training": identity["training"] | {"seed": None}})


def are_mixed(runs: Iterable[Run]) -> bool:
    """Return whether some of these runs are in bf16 and some in fp32."""
    return {"bf16", "fp32"} <= {run.record.precision for run in runs}
