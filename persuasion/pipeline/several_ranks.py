"""This module trains one run on several ranks. Rank 0 makes the run, and the others only train."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from persuasion.config.parts import require_as_sent
from persuasion.config.settings import Settings
from persuasion.execution import ranks
from persuasion.execution.hardware import rank_and_size
from persuasion.pipeline import training
from persuasion.pipeline.freeing import free_memory
from persuasion.pipeline.plan import Request
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.tracking.tracker import Tracker


def are_wanted(plan: TrainingPlan) -> bool:
    """Return whether `devices` asks for ranks that no launcher has started."""
    return plan.settings.devices > 1 and plan.system.distributed and rank_and_size()[1] == 1


def make(plan: TrainingPlan, request: Request) -> None:
    """Make the run as `training.make` does, but on `devices` new processes of this machine."""
    job = {
        "settings": asdict(plan.settings),
        "remarks": list(plan.remarks),
        "auto_precision": plan.auto_precision,
        "request": [request.needs_weights, request.sweep],
        "tracking": request.tracker.enabled and not request.tracker.failure,
    }
    ranks.spawn(_on_each_rank, job, plan.settings.devices, request.watch)


def follow(plan: TrainingPlan) -> None:
    """Join each training to which rank 0 invites this rank."""
    trainings = {needed.hash: needed for needed in plan.walk() if isinstance(needed, TrainingPlan)}
    for training_plan in map(trainings.__getitem__, ranks.invitations()):
        training_plan.new_system().fit(*training.arguments_of_fit(training_plan))
        free_memory()


def _on_each_rank(job: dict[str, Any], tell: Callable[[Any], None]) -> None:
    require_as_sent((settings := Settings.from_dict(job["settings"])).parts.values())
    plan = TrainingPlan(settings, remarks=job["remarks"], auto_precision=job["auto_precision"])
    if rank_and_size()[0] > 0:
        return follow(plan)
    with ranks.leading():
        training.make(plan, Request(Tracker(job["tracking"]), *job["request"])._replace(watch=tell))
