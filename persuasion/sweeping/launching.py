"""Sending a grid's cells, or a search's workers, through a Hydra launcher such as Slurm's."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from omegaconf import DictConfig

from persuasion import console
from persuasion.runs.tracking import has_server
from persuasion.sweeping.composer import Composer
from persuasion.sweeping.grid import Overrides
from persuasion.sweeping.search import Search
from persuasion.sweeping.sweep import Sweep


def is_local(composer: Composer) -> bool:
    return composer.config.hydra.launcher._target_.endswith(".BasicLauncher")


def send_cells(composer: Composer, sweep: Sweep, cells: list[int]) -> None:
    recipe = (sweep.manifest.name, sweep.cells, sweep.manifest.arguments)

    def work(job: int, tracking: bool) -> None:
        own = Sweep(*recipe)
        own.tracker.enabled &= tracking
        own.run_cell(cells[job])
        own.prune()

    reason = _launch(composer, work, [sweep.cells[cell].overrides for cell in cells])
    sweep.fail_pending(cells, reason)


def send_workers(search: Search) -> None:
    # A copy of the study has no open journal, and so can be sent.
    recipe = (replace(search.study), search.settings, search.budget, search.composer)

    def work(_: int, tracking: bool) -> None:
        own = Search(*recipe)
        own.tracker.enabled &= tracking
        own.work(wait=False)  # an idle job would hold its GPU

    jobs = min(search.study.options.workers, search.budget or search.study.options.workers)
    reason = _launch(search.composer, work, [{"devices": str(search.settings.devices)}] * jobs)
    if any(trial.state == "interrupted" for trial in search.study.trials()):
        console.log.error(reason)


def _launch(
    composer: Composer, work: Callable[[int, bool], None], jobs: Sequence[Overrides]
) -> str:
    """Wait for the jobs. Returns what to say of any that did not finish."""
    logs, reason = composer.config.hydra.sweep.dir, "Its job ended early."
    tracking = has_server()  # SQLite on a shared disk is unsafe with several writers

    def job(_: DictConfig) -> None:
        with console.command():
            work(HydraConfig.get().job.num, tracking)

    console.log.info("Launching %d jobs. Their logs go to %s.", len(jobs), logs)
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=composer.context, task_function=job, config=composer.config
    )
    try:
        launcher.launch([[f"{key}={value}" for key, value in one.items()] for one in jobs], 0)
    except Exception as error:  # a job that the cluster killed; the others have left their state
        reason = console.explain(error).partition("\n")[0]
    return f"{reason} See the logs in {logs}."
