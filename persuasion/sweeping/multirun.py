"""What `train -m` does: compose every cell, then run them here or through a launcher."""

from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from persuasion.console import explain, log
from persuasion.errors import UserError
from persuasion.runs.ranks import rank_and_size
from persuasion.runs.tracking import has_server
from persuasion.sweeping import grid, summary
from persuasion.sweeping.compose import to_settings, undeferred
from persuasion.sweeping.sweep import Cell, Sweep


def multirun(context: HydraContext, config: DictConfig, arguments: list[str]) -> None:
    if rank_and_size()[1] > 1:
        raise UserError(
            "A sweep starts its own processes. Run it with plain `python`, and add "
            f"devices={rank_and_size()[1]}. `accelerate launch` is for a single run."
        )
    arguments = list(map(undeferred, arguments))
    # All cells are composed now: a typo fails at once, and a later edit changes nothing.
    cells = [
        Cell(
            overrides,
            to_settings(context.config_loader.load_sweep_config(config, _list(overrides))),
        )
        for overrides in _overrides(context, config, arguments)
    ]
    if not cells:
        raise UserError("No cell of the sweep has all these values. Narrow it less.")
    sweep = Sweep(config.hydra.runtime.choices.get("sweeps") or "grid", cells, arguments)
    if sweep.settings.dry_run:
        summary.dry_run(sweep)
        return
    if config.hydra.launcher._target_.endswith(".BasicLauncher"):
        sweep.run()
    else:
        _launch(context, config, sweep)
    summary.conclude(sweep)


class Job:
    """What a launcher sends to each of its jobs: the sweep, with its settings frozen."""

    def __init__(self, sweep: Sweep, cells: list[int]) -> None:
        self.recipe = (sweep.manifest.name, sweep.cells, sweep.manifest.arguments)
        self.cells = cells
        self.tracking = has_server()  # SQLite on a shared disk is unsafe with several writers

    def __call__(self, _: DictConfig) -> None:
        from persuasion import console

        with console.command():
            sweep = Sweep(*self.recipe)
            sweep.tracker.enabled &= self.tracking
            sweep.run_cell(self.cells[HydraConfig.get().job.num])
            sweep.prune()


def _launch(context: HydraContext, config: DictConfig, sweep: Sweep) -> None:
    def send(cells: list[int]) -> None:
        log.info("Launching %d jobs. Their logs go to %s.", len(cells), config.hydra.sweep.dir)
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=context, task_function=Job(sweep, cells), config=config
        )
        reason = "Its job ended early."
        try:
            launcher.launch([_list(sweep.cells[cell].overrides) for cell in cells], 0)
        except (
            Exception
        ) as error:  # a job that the cluster killed; the others have left their state
            reason = explain(error).partition("\n")[0]
        sweep.fail_pending(cells, f"{reason} See the logs in {config.hydra.sweep.dir}.")

    sweep.run(send)


def _overrides(
    context: HydraContext, config: DictConfig, arguments: list[str]
) -> list[grid.Overrides]:
    command_line: grid.Axes = {}
    for override in OverridesParser.create(context.config_loader).parse_overrides(arguments):
        if override.is_sweep_override() and not override.is_discrete_sweep():
            raise UserError(
                f"{override.input_line}: a grid needs a list of values, as in lr=1e-5,1e-4."
            )
        command_line[override.get_key_element()] = (
            list(map(str, override.sweep_string_iterator()))
            if override.is_sweep_override()
            else [override.get_value_element_as_str()]
        )
    if len(command_line.pop("sweeps", [])) > 1:
        raise UserError("Give one sweep at a time.")
    file = cast(dict[str, Any], OmegaConf.to_container(config.sweeps, resolve=True))
    shared = grid.axes_of({key: [value] for key, value in file["set"].items()})
    return grid.cells([shared | grid.axes_of(one) for one in file["grids"] or [{}]], command_line)


def _list(overrides: grid.Overrides) -> list[str]:
    return [f"{key}={value}" for key, value in overrides.items()]
