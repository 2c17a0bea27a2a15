"""One run on several processes. Rank 0 goes through the pipeline, and the others only train."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from persuasion.config.parts import require_as_sent
from persuasion.config.settings import Settings
from persuasion.execution import ranks
from persuasion.execution.hardware import rank_and_size
from persuasion.pipeline import training
from persuasion.pipeline.plan import Request
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.tracking.tracker import Tracker


def are_wanted(plan: TrainingPlan) -> bool:
    """Whether `devices` asks for ranks that no launcher has started."""
    return plan.settings.devices > 1 and plan.system.distributed and rank_and_size()[1] == 1


def make(plan: TrainingPlan, request: Request) -> None:
    """As `training.make`, on `devices` new processes of this machine."""
    job = {
        "settings": asdict(plan.settings),
        "remarks": list(plan.remarks),
        "auto_precision": plan.auto_precision,
        "request": [request.needs_weights, request.sweep],
        "tracking": request.tracker.enabled and not request.tracker.failure,
    }
    ranks.spawn(_on_each_rank, job, plan.settings.devices, request.watch)


def follow(plan: TrainingPlan) -> None:
    """All that a rank above 0 does."""
    trainings = {one.hash: one for one in plan.walk() if isinstance(one, TrainingPlan)}
    for invited in map(trainings.__getitem__, ranks.invitations()):
        invited.new_system().fit(*training.arguments_of_fit(invited))
        training.free_memory()


def _on_each_rank(job: dict[str, Any], tell: Callable[[Any], None]) -> None:
    require_as_sent((settings := Settings.from_dict(job["settings"])).parts.values())
    plan = TrainingPlan(settings, remarks=job["remarks"], auto_precision=job["auto_precision"])
    if rank_and_size()[0] > 0:
        return follow(plan)
    with ranks.leading():
        training.make(plan, Request(Tracker(job["tracking"]), *job["request"])._replace(watch=tell))
