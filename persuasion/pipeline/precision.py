"""What `precision=auto` means for a run: the precision of its earlier work, or else the quickest.

So a run stays finished on any machine, and a sweep goes on as it began wherever it can.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from persuasion.base.console import log
from persuasion.execution import hardware
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs.folder import Run, all_runs, whole_runs

NOT_BEGUN, BEGUN, TRAINED, FINISHED = range(4)


class PrecisionChoice:
    """Chooses between a plan and its twin. `here` says whether this machine is to train."""

    def __init__(self, output_dir: Path, here: bool = True, preferred: str | None = None) -> None:
        self.output_dir, self.here, self.preferred = output_dir, here, preferred

    @cached_property
    def trainings(self) -> set[str]:
        """The training keys of the runs that were finished when this was first asked."""
        return {run.record.training_key for run in whole_runs(self.output_dir)}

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
        self.preferred = max(begun, key=begun.__getitem__, default=None)
        to_train = {plan.precision for plan in map(self.choose, plans) if not plan.run.finished}
        if to_train and to_train != {self._quickest}:
            log.info("It goes on in fp32, as it began. For all of it in bf16, add precision=bf16.")
        elif to_train and self.preferred not in (None, self._quickest):
            log.warning(
                "It began in bf16, which this machine lacks, so the rest is in fp32. "
                "For all of it in fp32, add precision=fp32."
            )

    @cached_property
    def _in_use(self) -> set[str | None]:
        """The precisions that earlier work in the folder may have."""
        if not self.here or any(run.checkpoint.exists() for run in all_runs(self.output_dir)):
            return {"fp32", "bf16"}
        return {self.preferred, *(run.record.precision for run in whole_runs(self.output_dir))}

    def _twin(self, plan: TrainingPlan) -> TrainingPlan | None:
        """Return the plan's twin if that may have been begun. Else we need not plan it."""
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
        runs = (step.run for step in plan.walk())
        return BEGUN if any(run.finished or run.checkpoint.exists() for run in runs) else NOT_BEGUN


def mixed_precisions(runs: Iterable[Run]) -> str | None:
    """Return a remark for the user, if some of these runs are in bf16 and some in fp32."""
    counts = Counter(run.record.precision for run in runs)
    if not (counts["bf16"] and counts["fp32"]):
        return None
    return (
        f"Precisions are mixed: {counts['bf16']} of these runs are in bf16, and {counts['fp32']} "
        "in fp32. To train the others again in one of them, add precision=bf16 or precision=fp32."
    )
