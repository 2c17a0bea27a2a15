"""Finishing a plan: first the runs that it needs, then itself, once, whoever else wants it."""

from contextlib import suppress

from persuasion.base.console import log
from persuasion.config.own_code.sources import forget_sources
from persuasion.config.parts import with_stamps
from persuasion.config.settings import Settings
from persuasion.corpora.loading import Corpora
from persuasion.execution import locks, ranks
from persuasion.execution.hardware import rank_and_size
from persuasion.pipeline import several_ranks, training
from persuasion.pipeline.checks import refuse_idle_settings
from persuasion.pipeline.ensembles import EnsemblePlan
from persuasion.pipeline.identity import find_finished
from persuasion.pipeline.notes import data_report
from persuasion.pipeline.plan import Plan, Request
from persuasion.pipeline.precision import PrecisionChoice
from persuasion.pipeline.recipes import with_recipe
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs.folder import NEEDED_BY, SINGLE_RUN, Run, tidy
from persuasion.runs.groups import FOR_A_STUDENT
from persuasion.tracking.tracker import Tracker


class Busy(Exception):
    """Another command is doing the same training."""


def run(settings: Settings) -> Run | None:
    """Do one run, or find it done. Under `accelerate launch`, ranks above 0 get None."""
    corpora, (rank, size) = Corpora(), rank_and_size()
    request = Request(Tracker(settings.tracking), needs_weights=settings.keep != "none")
    refuse_idle_settings([settings])
    forget_sources()
    settings = with_recipe(with_stamps(settings), corpora)
    found = find_finished(settings, corpora) if size == 1 else None
    if found and found.is_done(request.needs_weights):
        log.info("This run is already finished.")
        request.tracker.mirror(found)
    else:
        precision, plan = PrecisionChoice(settings.output_folder), TrainingPlan(settings, corpora)
        if rank == 0:
            precision.prefer_begun([plan])
        plan = precision.choose(plan, request.needs_weights)
        if rank > 0:
            several_ranks.follow(plan)
            return None
        log.info("\n".join(data_report(plan)))
        if plan.is_done(request.needs_weights):
            log.info("%s has these results already.", plan.run.name)
        with ranks.leading():
            found = finish(plan, request)
    tidy(settings.output_folder)
    if found.record.sweep and request.needs_weights:
        found.pin(SINGLE_RUN)
    return found


def finish(plan: Plan, request: Request | None = None) -> Run:
    """Without a request, MLflow is not told."""
    request = request or Request(Tracker(enabled=False))
    if not plan.is_done(request.needs_weights):
        for need in plan.needs:
            if not need.plan.is_done(need.is_learnt_from):
                own = request._replace(needs_weights=need.is_learnt_from)
                if need.role == "teacher":  # it is no trial, and no rival
                    own = own._replace(sweep=FOR_A_STUDENT, watch=None)
                finish(need.plan, own)
        assert isinstance(plan, TrainingPlan | EnsemblePlan)  # what is stored is done
        _make_once(plan, request)
        for needed in (need.plan.run for need in plan.needs if need.role != "fold"):
            with suppress(OSError):  # another user's
                if needed.finished and needed.has_weights:
                    needed.pin(f"{NEEDED_BY}{plan.run.path.resolve()}")
    request.tracker.mirror(plan.run)
    return plan.run


def _make_once(plan: TrainingPlan | EnsemblePlan, request: Request) -> None:
    if not locks.try_to_take(held := plan.lock()):
        if not request.waits:
            raise Busy
        log.info("Waiting for another command that trains %s.", plan.run.name)
        held.acquire()
    try:
        if plan.is_done(request.needs_weights):  # the other command has made it
            return
        if isinstance(plan, EnsemblePlan):
            return plan.make()
        log.info("Run %s", plan.run.name)
        (several_ranks.make if several_ranks.are_wanted(plan) else training.make)(plan, request)
    finally:
        held.release()
