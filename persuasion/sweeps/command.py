"""What `train -m` does: a grid or a search, in this process, in several, or through a launcher."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from persuasion.base.console import log
from persuasion.base.errors import UserError
from persuasion.base.files import digest
from persuasion.config import parts
from persuasion.config.own_code.sources import forget_sources
from persuasion.config.settings import EnsembleOptions, Part, Settings, SweepOptions
from persuasion.execution import hardware, sharing
from persuasion.pipeline.ensembles import EnsemblePlan, check_method
from persuasion.pipeline.plan import Request
from persuasion.pipeline.refitting import fold_settings
from persuasion.pipeline.scheduler import finish
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs.groups import grouped
from persuasion.runs.overview import overview
from persuasion.runs.ranking import best_first
from persuasion.sweeps import dry_run, keep, launcher, print_config, standings, summary
from persuasion.sweeps.axes import Overrides, SweepRequest, asks_for_a_refit
from persuasion.sweeps.grid import Grid
from persuasion.sweeps.hydra_adapter import Composer, Launcher
from persuasion.sweeps.jobs import Job, cell_jobs, offline, worker_jobs
from persuasion.sweeps.manifest import AFTER
from persuasion.sweeps.search import Design, Search, trials_to_keep
from persuasion.sweeps.workers import Workers


def sweep(hydra_node: Any, arguments: Sequence[str]) -> None:
    if (ranks := hardware.rank_and_size()[1]) > 1:
        raise UserError(
            "A sweep starts its own processes. Run it with plain `python`, and add "
            f"devices={ranks}. `accelerate launch` is for a single run."
        )
    forget_sources()
    composer = Composer.of(hydra_node)
    request = composer.request(arguments)
    options, is_shown = composer.options(request.options), hydra_node.sweeper.show
    if options.has_budget and not is_shown:
        return _search(composer, request, options)
    if options.has_budget:
        cells = Design.of(request.space(), composer).probes
    elif not (cells := [one for cell in request.cells() for one in composer.each_fold(cell)]):
        raise UserError("No cell of the sweep has all these values. Narrow it less.")
    if is_shown:
        composed = [(overrides, composer.cell(overrides)[0]) for overrides in cells]
        return print_config.print_settings(composed, options, hydra_node)
    _grid(composer.sweep_name or "grid", cells, composer, request, options)


def _grid(
    name: str,
    cells: Sequence[Overrides],
    composer: Composer,
    request: SweepRequest,
    options: SweepOptions,
    precision: str | None = None,
) -> None:
    """Run these cells. `precision` is that of the search which has chosen them, if one has."""
    # All cells are composed now: a typo fails at once, and a later edit changes nothing.
    composed = [_Cell(overrides, *composer.cell(overrides)) for overrides in cells]
    ensemble = options.ensemble
    rule = _ensemble_rule(composer, ensemble, [cell.settings for cell in composed])

    if refits := [cell for cell in composed if cell.settings.refit]:
        folds = [(cell, fold) for cell in refits for fold in cell.folds()]
        judged = _run_grid(
            f"{name}-folds", [fold for _, fold in folds], request, options, precision
        )
        if judged.settings.dry_run:
            which = "all" if ensemble.method else "only the best on their folds"
            print(f"Then, with refit=true, {which} of these:")
        elif not ensemble.method:  # an ensemble wants them all
            best = [folds[number][0] for number in keep.wanted(judged.manifest, "best")]
            composed = [cell for cell in composed if cell in best or cell not in refits]

    def join(grid: Grid) -> None:
        runs = list(dict.fromkeys(grid.manifest.runs()))  # several cells can be one run
        if ensemble.top:
            best = {run for one in best_first(grouped(runs))[: ensemble.top] for run in one.runs}
            runs = [run for run in runs if run in best]
        made = finish(
            EnsemblePlan(runs, ensemble.method, ensemble.votes, rule), Request(grid.tracker)
        )
        with grid.manifest.editing():
            grid.manifest.ensemble = made.name
        standings.mirror(grid.tracker, grid.manifest.output_dir)
        print(overview(made.ranked_record, made.path))

    if ensemble.method and composed[0].settings.keep == "best":  # it needs every member's weights
        composed = [cell._replace(settings=replace(cell.settings, keep="all")) for cell in composed]
    _run_grid(name, composed, request, options, precision, join if ensemble.method else None)


class _Cell(NamedTuple):
    overrides: Overrides
    settings: Settings
    launcher: Launcher

    def folds(self) -> list["_Cell"]:
        own = {key: value for key, value in self.overrides.items() if key != "refit"}
        each = fold_settings(self.settings)
        return [_Cell(own | {"fold": str(one.fold)}, one, self.launcher) for one in each]


def _ensemble_rule(
    composer: Composer, ensemble: EnsembleOptions, settings: Sequence[Settings]
) -> Part | None:
    """Check that the cells can make the ensemble, and find the threshold rule that it names."""
    if not ensemble.method:
        return None
    over_folds = len({one.fold for one in settings}) > 1
    if len(settings) == 1 and settings[0].refit:
        raise UserError("One refitted setting is one model. Leave ensemble.method out.")
    check_method(ensemble.method, ensemble.votes, len(settings), over_folds)
    if len({digest(one.metric) for one in settings}) > 1:
        raise UserError("An ensemble has one metric. Give metric= one value.")
    if len({one.refit for one in settings}) > 1:
        raise UserError("Refit all members of an ensemble, or none. Give refit= one value.")
    if not (name := ensemble.threshold):
        return None
    own = settings[0].threshold
    rule = own if own["name"] == name else composer.cell({"threshold": name})[0].threshold
    return parts.typed("threshold", rule)


def _run_grid(
    name: str,
    composed: Sequence[_Cell],
    request: SweepRequest,
    options: SweepOptions,
    precision: str | None,
    then: Callable[[Grid], None] | None = None,
) -> Grid:
    cells, settings, launchers = map(list, zip(*composed, strict=True))
    here = _trains_here(launchers, options)
    grid = Grid(name, cells, settings, request.arguments, here, precision)
    if grid.settings.dry_run:
        dry_run.of_grid(grid, options.jobs)
        return grid

    def launch(numbers: list[int]) -> None:
        fetched = grid.download(numbers)
        if jobs := offline(cell_jobs(grid, list(fetched)), fetched):
            launcher.send(jobs, [launchers[job.cells[0]] for job in jobs], ended)

    def ended(job: Job, reason: str) -> None:
        grid.settle(job.cells, reason)

    with _machine(here, min(options.jobs, len(cells)), settings) as workers, grid.in_work:
        if workers:
            grid.run(lambda numbers: workers.run(cell_jobs(grid, numbers), ended))
        else:
            grid.run(None if here else launch)
        standings.mirror(grid.tracker, grid.manifest.output_dir)
        summary.of_grid(grid)
        if then:
            then(grid)
    return grid


def _search(composer: Composer, request: SweepRequest, options: SweepOptions) -> None:
    design = Design.of(request.space(), composer)
    ensemble, refits = options.ensemble, asks_for_a_refit(design.afterwards)
    if goes_on := bool(ensemble.method or refits):  # checked now, as if every trial were the first
        like = [composer.cell(one)[0] for one in design.cells(design.probes[:1])]
        _ensemble_rule(composer, ensemble, like * trials_to_keep(options))
        if refits:
            TrainingPlan(like[0])
    settings, its_launcher = composer.cell(design.probes[0])
    here = _trains_here([its_launcher], options)
    machine = _machine(here and not settings.dry_run, options.jobs, [settings])
    with machine as workers, ExitStack() as in_work:
        study, plans = design.study(options, composer, here)
        if settings.dry_run:
            return dry_run.of_search(study, plans, options, refits)
        frozen = composer.frozen(study.output_dir / ".launcher")
        in_work.enter_context(study.sign())
        study.write()
        search = Search(study, settings, options, frozen)

        def ended(job: Job, reason: str) -> None:
            if any(trial.state == "interrupted" for trial in study.trials()):
                log.error("%s: %s", job.label, reason)

        if workers:
            workers.run(worker_jobs(search, plans, options.jobs, wait=True), ended)
        elif here:
            search.work(wait=True)
        elif study.has_work(options.trials):
            # They do not wait for each other, which would hold a GPU idle.
            jobs = worker_jobs(search, plans, study.options.workers, wait=False)
            jobs = offline(jobs, dict(enumerate(map(TrainingPlan.download, plans))))
            launcher.send(jobs, [its_launcher] * len(jobs), ended)
    search.free_weights()
    study.mirror(search.tracker)
    standings.mirror(search.tracker, study.output_dir)
    summary.of_search(search, goes_on)
    if goes_on:
        cells = design.cells([trial.overrides for trial in search.best_trials()])
        _grid(study.name + AFTER, cells, frozen, request, options, search.precision())
        print(f"The model is called {'' if ensemble.method else 'best:'}{study.name}.")


def _trains_here(launchers: Sequence[Launcher], options: SweepOptions) -> bool:
    if len({one.kind for one in launchers}) > 1:
        raise UserError("hydra/launcher holds for a whole sweep. Put it under `set` in its file.")
    if options.jobs > 1 and launchers[0].kind != "none":
        raise UserError(
            "jobs= is for this machine, and a launcher sends its own. Leave one out; on Slurm, "
            "hydra.launcher.array_parallelism says how many cells run at once."
        )
    return launchers[0].kind == "none"


@contextmanager
def _machine(used: bool, jobs: int, settings: Sequence[Settings]) -> Iterator[Workers | None]:
    """Take this machine's GPUs, before any plan starts CUDA: for us, or for several workers."""
    devices = max(one.devices for one in settings)
    if used and jobs == 1:
        sharing.claim_gpus(devices)
    hardware.require_what_was_launched(settings[0].precision, "precision" in settings[0].given)
    with Workers(jobs, devices) if used and jobs > 1 else nullcontext() as workers:
        yield workers
