"""This module foresees what a grid's command would do with each cell."""

from collections import defaultdict
from dataclasses import dataclass, field

from persuasion.pipeline.headers import splits_of
from persuasion.pipeline.reuse import Splits, covers, run_to_reuse
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.sweeps import keep
from persuasion.sweeps.grid import Grid

TO_TRAIN, TO_RESUME, TO_REUSE, AGAIN = "to train", "to resume", "to reuse", "to train again"


@dataclass
class Forecast:
    """A forecast has each cell's status, and the trainings that are left to do."""

    statuses: list[str] = field(default_factory=list)  # of each cell
    trainings: list[TrainingPlan] = field(default_factory=list)
    teachers: list[TrainingPlan] = field(default_factory=list)
    without_weights: int = 0  # cells that would be trained again, should they turn out best


def forecast(grid: Grid) -> Forecast:
    """Return the forecast for a grid that has passed its check."""
    manifest, policy, expected = grid.manifest, grid.settings.keep, Forecast()
    is_open = policy == "best" and any(cell.state == "pending" for cell in manifest.cells)
    lacking = keep.lacking_weights(manifest, policy)
    has_rivals = len({keep.setting_of(cell) for cell in manifest.cells}) > 1
    is_sure = policy == "all" or (policy == "best" and not (is_open and has_rivals))
    earlier: dict[str, list[TrainingPlan]] = defaultdict(list)  # by their training keys
    for number, cell in enumerate(manifest.cells):
        status = cell.state
        if status == "pending" or number in lacking:
            plan = grid.plan(number)
            sooner = earlier[plan.training_key]
            if sooner and policy != "none":
                is_spared = has_weights = True
            else:
                is_spared, has_weights = _available_without_training(plan, sooner)
            if has_weights or (is_spared and not is_sure):
                expected.without_weights += policy == "best" and not has_weights
                status = TO_REUSE if has_weights or status == "pending" else status
            else:
                sooner.append(plan)
                expected.trainings.append(plan)
                status = AGAIN if plan.runs_of_same_training() else TO_TRAIN
                status = TO_RESUME if plan.run.checkpoint.exists() else status
        expected.statuses.append(status)
    teachers = (plan.teacher for plan in expected.trainings if plan.teacher)
    untrained = (plan for plan in teachers if not run_to_reuse(plan, None, needs_weights=True))
    expected.teachers = list({plan.training_key: plan for plan in untrained}.values())
    return expected


def _available_without_training(
    plan: TrainingPlan, sooner: list[TrainingPlan]
) -> tuple[bool, bool]:
    """Return whether its scores can be had without training, and whether its weights can."""
    if not (sooner or plan.runs_of_same_training()):
        return False, False
    if run_to_reuse(plan, None, needs_weights=True):
        return True, True
    splits = _splits(plan)
    is_stored = plan.run.finished or run_to_reuse(plan, splits, needs_weights=False) is not None
    return is_stored or any(
        covers(plan, _splits(sooner_plan), splits) for sooner_plan in sooner
    ), False


def _splits(plan: TrainingPlan) -> Splits | None:
    data = plan.data
    return None if data.texts_to_translate() else splits_of(data, data.prepare_held_out())
