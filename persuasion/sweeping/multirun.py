"""What `train -m` does: a grid or a search, here or through a launcher."""

from dataclasses import replace
from functools import partial

from hydra.types import HydraContext
from omegaconf import DictConfig

from persuasion.errors import UserError
from persuasion.orders import EnsembleOptions, Orders
from persuasion.runs.ensembles import check_method, ensemble_in
from persuasion.runs.overview import overview
from persuasion.runs.ranks import rank_and_size
from persuasion.studies.mirror import mirror
from persuasion.sweeping import axes, launching, summary
from persuasion.sweeping.compose import undeferred
from persuasion.sweeping.composer import Composer
from persuasion.sweeping.search import Search
from persuasion.sweeping.space import design
from persuasion.sweeping.sweep import Cell, Sweep


def multirun(context: HydraContext, config: DictConfig, arguments: list[str]) -> None:
    if rank_and_size()[1] > 1:
        raise UserError(
            "A sweep starts its own processes. Run it with plain `python`, and add "
            f"devices={rank_and_size()[1]}. `accelerate launch` is for a single run."
        )
    arguments = list(map(undeferred, arguments))
    composer = Composer(context, config)
    request = axes.read(composer, arguments)
    orders = composer.orders(request.orders)
    if orders.has_budget:
        _search(composer, request, orders)
    else:
        _grid(composer, request, orders.ensemble, arguments)


def _grid(
    composer: Composer, request: axes.Request, ensemble: EnsembleOptions, arguments: list[str]
) -> None:
    # All cells are composed now: a typo fails at once, and a later edit changes nothing.
    every = [overrides for cell in request.cells() for overrides in composer.each_fold(cell)]
    cells = [Cell(overrides, composer.settings(overrides)) for overrides in every]
    if not cells:
        raise UserError("No cell of the sweep has all these values. Narrow it less.")
    if ensemble.method:
        over_folds = len({cell.settings.fold for cell in cells}) > 1
        check_method(ensemble.method, ensemble.votes, len(cells), over_folds)
        if cells[0].settings.keep == "best":  # the ensemble needs every member's weights
            cells = [Cell(cell.overrides, replace(cell.settings, keep="all")) for cell in cells]
    sweep = Sweep(composer.sweep_name or "grid", cells, arguments)
    if sweep.settings.dry_run:
        summary.dry_run(sweep)
        return
    sweep.run(
        None if launching.is_local(composer) else partial(launching.send_cells, composer, sweep)
    )
    summary.conclude(sweep)
    if ensemble.method:
        manifest = sweep.manifest
        runs = [run for cell in manifest.cells if (run := manifest.run_of(cell))]
        made = ensemble_in(
            manifest.output_dir, runs, ensemble.method, ensemble.votes, ensemble.threshold
        )
        sweep.tracker.mirror(made)
        print(overview(made))


def _search(composer: Composer, request: axes.Request, orders: Orders) -> None:
    study, settings = design(request.space(), orders, composer)
    if settings.dry_run:
        summary.dry_search(study)
        return
    composer.freeze(study.output_dir / ".launcher")
    study.write()
    search = Search(study, settings, orders.trials, composer)
    if launching.is_local(composer):
        search.work(wait=True)
    else:
        launching.send_workers(search)
    search.prune()
    mirror(study, study.trials(), search.tracker)
    summary.conclude_search(search)
