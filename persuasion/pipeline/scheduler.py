"""This module finishes a plan: first the runs that it needs, then itself, and each only once."""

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
from persuasion.runs import weights
from persuasion.runs.annotations import annotate
from persuasion.runs.folder import Run
from persuasion.runs.groups import FOR_A_STUDENT
from persuasion.runs.tidying import tidy
from persuasion.tracking.tracker import Tracker


class Busy(Exception):
    """This error means that another command is doing the same training."""


def run(settings: Settings) -> Run | None:
    """Train one run, or find it finished, as `persuasion train` does.

    An interrupted run resumes from its checkpoint, and a finished one is never trained again.

    Args:
        settings: The run's settings, as `compose` gives them.

    Returns:
        The finished run. Under `accelerate launch`, the ranks above 0 get None.

    Raises:
        UserError: A setting or a data file is wrong, or a model cannot be had.

    Examples:
        >>> import persuasion
        >>> run = persuasion.run(persuasion.compose("data=demo", "system=tfidf", "tracking=false"))
        >>> run.name
        'tfidf-...-demo-seed0-...'
        >>> 0 < run.headline["hF1"] <= 1
        True
    """
    corpora, (rank, world_size) = Corpora(), rank_and_size()
    request = Request(Tracker(settings.tracking), needs_weights=settings.keep != "none")
    refuse_idle_settings([settings])
    forget_sources()
    settings = with_recipe(with_stamps(settings), corpora)
    finished = find_finished(settings, corpora) if world_size == 1 else None
    if finished and finished.is_done(request.needs_weights):
        log.info("This run is already finished.")
        annotate(finished, settings)
        request.tracker.mirror(finished)
    else:
        plan = TrainingPlan(settings, corpora)
        precision = PrecisionChoice(settings.output_folder)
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
            finished = finish(plan, request)
    tidy(settings.output_folder)
    if request.needs_weights:
        weights.pin_for_single_run(finished)
    return finished


def finish(plan: Plan, request: Request | None = None) -> Run:
    """Finish what the plan needs, then the plan itself, and return its run.

    Without a request, MLflow is not told.
    """
    request = request or Request(Tracker(enabled=False))
    if not plan.is_done(request.needs_weights):
        for need in plan.needs:
            if not need.plan.is_done(need.is_learnt_from):
                for_need = request._replace(needs_weights=need.is_learnt_from)
                if need.role == "teacher":  # it is no trial, and no rival
                    for_need = for_need._replace(sweep=FOR_A_STUDENT, watch=None)
                finish(need.plan, for_need)
        assert isinstance(plan, TrainingPlan | EnsemblePlan)  # a `Stored` plan is always done
        _make_once(plan, request)
        for need in plan.needs:
            if need.role != "fold":
                with suppress(OSError):  # it lies in another user's folder
                    weights.pin_for_run(need.plan.run, plan.run)
    if isinstance(plan, TrainingPlan):
        annotate(plan.run, plan.settings)
    request.tracker.mirror(plan.run)
    return plan.run


def _make_once(plan: TrainingPlan | EnsemblePlan, request: Request) -> None:
    """Make the plan under its lock, so that two commands never do the same training."""
    if not locks.try_to_take(lock := plan.lock()):
        if not request.waits:
            raise Busy
        log.info("Waiting for another command that trains %s.", plan.run.name)
        lock.acquire()
    try:
        if plan.is_done(request.needs_weights):  # the other command has made it
            return
        if isinstance(plan, EnsemblePlan):
            return plan.make()
        log.info("Run %s", plan.run.name)
        if several_ranks.are_wanted(plan):
            several_ranks.make(plan, request)
        else:
            training.make(plan, request)
    finally:
        lock.release()
