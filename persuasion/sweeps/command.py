"""This module runs a sweep: a grid or a search, here, in workers or through a launcher."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from persuasion.base.console import log
from persuasion.base.errors import UserError
from persuasion.base.files import digest
from persuasion.catalog import standings
from persuasion.catalog.manifest import AFTER
from persuasion.catalog.search_space import Space
from persuasion.config import parts
from persuasion.config.own_code.sources import forget_sources
from persuasion.config.settings import Part, Settings
from persuasion.config.sweep_options import EnsembleOptions, SweepOptions
from persuasion.execution import hardware, sharing
from persuasion.pipeline.ensembles import EnsemblePlan, check_method
from persuasion.pipeline.plan import Request
from persuasion.pipeline.prefetching import prefetch
from persuasion.pipeline.refitting import fold_settings
from persuasion.pipeline.scheduler import finish
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs.annotations import annotate
from persuasion.runs.groups import grouped
from persuasion.runs.overview import overview
from persuasion.runs.ranking import best_first
from persuasion.sweeps import attempts, dry_run, keep, launcher, summary
from persuasion.sweeps.axes import Overrides, asks_for_a_refit
from persuasion.sweeps.grid import Grid
from persuasion.sweeps.hydra_adapter import Composer, Launcher
from persuasion.sweeps.jobs import Job, cell_jobs, offline_where_possible, search_jobs
from persuasion.sweeps.search import Design, Search, trials_to_keep
from persuasion.sweeps.workers import Workers


class _Sweep(NamedTuple):
    name: str
    composer: Composer
    arguments: list[str]
    options: SweepOptions
    precision: str | None = None  # that of the search which has chosen the cells, if one has


class _Cell(NamedTuple):
    overrides: Overrides
    settings: Settings
    launcher: Launcher

    def folds(self) -> list["_Cell"]:
        overrides = {key: value for key, value in self.overrides.items() if key != "refit"}
        return [
            _Cell(overrides | {"fold": str(settings.fold)}, settings, self.launcher)
            for settings in fold_settings(self.settings)
        ]


def run_sweep(composer: Composer, overrides: Sequence[str]) -> None:
    """Run a search if the sweep has a budget of trials or minutes, and else a grid."""
    if (ranks := hardware.rank_and_size()[1]) > 1:
        raise UserError(
            "A sweep starts its own processes. Run it with plain `python`, and add "
            f"devices={ranks}. `accelerate launch` is for a single run."
        )
    forget_sources()
    request = composer.request(overrides)
    options = composer.options(request.options)
    sweep = _Sweep(composer.sweep_name or "grid", composer, request.arguments, options)
    if options.has_budget:
        _run_search(sweep, request.space())
    else:
        _run_grid(sweep, composer.grid_cells(request))


def _run_grid(sweep: _Sweep, cell_overrides: Sequence[Overrides]) -> None:
    # All cells are composed now: a typo fails at once, and a later edit changes nothing.
    cells = [_Cell(overrides, *sweep.composer.cell(overrides)) for overrides in cell_overrides]
    ensemble = sweep.options.ensemble
    threshold_rule = _check_ensemble(sweep, [cell.settings for cell in cells])
    if any(cell.settings.refit for cell in cells):
        cells = _choose_refits_on_folds(sweep, cells)
    if ensemble.method and cells[0].settings.keep == "best":  # it needs every member's weights
        cells = [cell._replace(settings=replace(cell.settings, keep="all")) for cell in cells]

    with _trained_grid(sweep, cells) as grid:
        if ensemble.method and not grid.settings.dry_run:
            _make_ensemble(grid, ensemble, threshold_rule)


@contextmanager
def _trained_grid(sweep: _Sweep, cells: Sequence[_Cell]) -> Iterator[Grid]:
    """Train the cells and print their table. The grid stays in use until the block ends."""
    overrides, settings, launchers = map(list, zip(*cells, strict=True))
    trains_here = _trains_here(launchers, sweep.options)
    grid = Grid(sweep.name, overrides, settings, sweep.arguments, trains_here, sweep.precision)
    if grid.settings.dry_run:
        dry_run.of_grid(grid, sweep.options.jobs)
        yield grid
        return

    job_count = min(sweep.options.jobs, len(cells))
    with _machine(trains_here, job_count, settings) as workers, grid.in_work:
        if workers:
            grid.run(lambda numbers: workers.run(cell_jobs(grid, numbers), partial(_settle, grid)))
        elif trains_here:
            grid.run(None)
        else:
            grid.run(partial(_launch_cells, grid, launchers))
        standings.mirror(grid.tracker, grid.manifest.output_dir)
        summary.of_grid(grid)
        yield grid


def _launch_cells(grid: Grid, launchers: Sequence[Launcher], numbers: list[int]) -> None:
    downloads = grid.download(numbers)
    if jobs := offline_where_possible(cell_jobs(grid, list(downloads)), downloads):
        launcher.send(jobs, [launchers[job.cells[0]] for job in jobs], partial(_settle, grid))


def _settle(grid: Grid, job: Job, reason: str) -> None:
    grid.settle(job.cells, reason)


def _choose_refits_on_folds(sweep: _Sweep, cells: list[_Cell]) -> list[_Cell]:
    """Train the folds of the cells that refit, and return the cells without those that lost."""
    folds = [(cell, fold) for cell in cells if cell.settings.refit for fold in cell.folds()]
    wants_all = bool(sweep.options.ensemble.method)
    fold_sweep = sweep._replace(name=f"{sweep.name}-folds")
    with _trained_grid(fold_sweep, [fold for _, fold in folds]) as grid:
        if grid.settings.dry_run:
            refitted = "all" if wants_all else "only the best on their folds"
            print(f"Then, with refit=true, {refitted} of these:")
        if grid.settings.dry_run or wants_all:
            return cells
        winners = [folds[number][0] for number in keep.wanted(grid.manifest, "best")]
    return [cell for cell in cells if cell in winners or not cell.settings.refit]


def _check_ensemble(sweep: _Sweep, members: Sequence[Settings]) -> Part | None:
    """Raise unless the members can make the ensemble. Return the threshold rule that it names."""
    ensemble = sweep.options.ensemble
    if not ensemble.method:
        return None
    is_over_folds = len({member.fold for member in members}) > 1
    if len(members) == 1 and members[0].refit:
        raise UserError("One refitted setting is one model. Leave ensemble.method out.")
    check_method(ensemble.method, ensemble.votes, len(members), is_over_folds)
    if len({digest(member.metric) for member in members}) > 1:
        raise UserError("An ensemble has one metric. Give metric= one value.")
    if len({member.refit for member in members}) > 1:
        raise UserError("Refit all members of an ensemble, or none. Give refit= one value.")
    if not ensemble.threshold:
        return None
    settings = members[0]
    if settings.threshold["name"] != ensemble.threshold:
        settings, _ = sweep.composer.cell({"threshold": ensemble.threshold})
    return parts.check_options("threshold", settings.threshold)


def _make_ensemble(grid: Grid, options: EnsembleOptions, threshold_rule: Part | None) -> None:
    runs = list(dict.fromkeys(grid.manifest.runs()))  # several cells can be one run
    if options.top:
        top_runs = {run for group in best_first(grouped(runs))[: options.top] for run in group.runs}
        runs = [run for run in runs if run in top_runs]
    plan = EnsemblePlan(runs, options.method, options.votes, threshold_rule)
    ensemble = finish(plan, Request(grid.tracker))
    if len({repr((cell.tags, cell.note)) for cell in grid.all_settings}) == 1:  # the whole sweep's
        annotate(ensemble, grid.settings)
    grid.tracker.mirror(ensemble)
    with grid.manifest.editing():
        grid.manifest.ensemble = ensemble.name
    standings.mirror(grid.tracker, grid.manifest.output_dir)
    print(overview(ensemble.ranked_record, ensemble.path))


def _run_search(sweep: _Sweep, space: Space) -> None:
    composer, options = sweep.composer, sweep.options
    design = Design.of(space, composer)
    refits = asks_for_a_refit(design.afterwards)
    ends_in_a_grid = bool(options.ensemble.method or refits)
    if ends_in_a_grid:  # it is checked now, as if every trial were the first
        members = [composer.cell(cell)[0] for cell in design.cells(design.probes[:1])]
        _check_ensemble(sweep, members * trials_to_keep(options))
        if refits:
            TrainingPlan(members[0])

    settings, trial_launcher = composer.cell(design.probes[0])
    trains_here = _trains_here([trial_launcher], options)
    machine = _machine(trains_here and not settings.dry_run, options.jobs, [settings])
    with machine as workers, ExitStack() as in_use:
        study, plans = design.study(options, composer, trains_here)
        if settings.dry_run:
            return dry_run.of_search(study, plans, options, refits)
        composer = composer.frozen(study.output_dir / ".launcher")
        in_use.enter_context(study.in_use_lock())
        study.write()
        search = Search(study, settings, options, composer)
        for run in search.runs():
            annotate(run, settings)

        def report_interruption(job: Job, reason: str) -> None:
            if any(trial.state == "interrupted" for trial in study.trials()):
                log.error("%s: %s", job.label, reason)

        if workers:
            workers.run(search_jobs(search, plans, options.jobs, wait=True), report_interruption)
        elif trains_here:
            search.work(wait=True)
        elif attempts.has_work(study, options.trials):
            # They do not wait for each other, which would hold a GPU idle.
            jobs = search_jobs(search, plans, study.options.workers, wait=False)
            jobs = offline_where_possible(jobs, dict(enumerate(map(prefetch, plans))))
            launcher.send(jobs, [trial_launcher] * len(jobs), report_interruption)

    search.free_weights()
    study.mirror(search.tracker)
    standings.mirror(search.tracker, study.output_dir)
    summary.of_search(search, ends_in_a_grid)
    if ends_in_a_grid:
        cells = design.cells([trial.overrides for trial in search.best_trials()])
        name, precision = study.name + AFTER, search.precision()
        _run_grid(_Sweep(name, composer, sweep.arguments, options, precision), cells)
        print(f"The model is called {'' if options.ensemble.method else 'best:'}{study.name}.")


def _trains_here(launchers: Sequence[Launcher], options: SweepOptions) -> bool:
    if len({cell_launcher.kind for cell_launcher in launchers}) > 1:
        raise UserError("hydra/launcher holds for a whole sweep. Put it under `set` in its file.")
    if options.jobs > 1 and launchers[0].kind != "none":
        raise UserError(
            "jobs= is for this machine, and a launcher sends its own. Leave one out; on Slurm, "
            "hydra.launcher.array_parallelism says how many cells run at once."
        )
    return launchers[0].kind == "none"


@contextmanager
def _machine(is_used: bool, job_count: int, cells: Sequence[Settings]) -> Iterator[Workers | None]:
    """Take this machine's GPUs, before any plan starts CUDA: for us, or for several workers."""
    devices = max(settings.devices for settings in cells)
    if is_used and job_count == 1:
        sharing.claim_gpus(devices)
    hardware.require_what_was_launched(cells[0].precision, "precision" in cells[0].given)
    with Workers(job_count, devices) if is_used and job_count > 1 else nullcontext() as workers:
        yield workers
