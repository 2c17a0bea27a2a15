"""Train one run, or a sweep of them.

usage: persuasion train [-m] [key=value ...]

  persuasion train model=minilm recipe=small                      one run
  persuasion train -m model=bert-base,xlm-r-large loss=bce,weighted   a grid
  persuasion train sweeps=table5 seed=0,1,2                       a named sweep, with more seeds
  persuasion train sweeps=search trials=30                        a search, with pruning
  persuasion train model=minilm fold=all ensemble.method=mean     cross-validation, as one predictor

Run a command again to resume it: finished runs are skipped.

{groups}

keys: seed, lr, epochs, batch_size, limit, devices, jobs, keep, output_dir, dry_run, and more.
`--cfg job` prints them all; `--from FILE` reads them from a YAML file, such as a run's config.yaml;
`--config-dir DIR` adds your own configs.
Own data: data=custom data.train=FILE [data.validation=FILE data.test=FILE data.taxonomy=FILE]
"""

import sys
import textwrap
from collections.abc import Sequence
from typing import Any

from persuasion.base import console
from persuasion.base.files import CONF, SWEEPS
from persuasion.config.settings import Settings
from persuasion.execution import hardware, sharing, signals


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if {"-h", "--help"}.intersection(arguments):
        print(_help())
        return
    from persuasion.sweeps import hydra_adapter, settings_file

    signals.stop_like_ctrl_c()
    with console.command():
        hydra_adapter.launch_app(settings_file.expand(arguments), _single_run, _sweep)


def _sweep(hydra_node: Any, arguments: Sequence[str]) -> None:
    from persuasion.sweeps.command import sweep

    sweep(hydra_node, arguments)


def _single_run(settings: Settings) -> None:
    from persuasion.pipeline import scheduler
    from persuasion.runs.overview import overview
    from persuasion.tracking import store

    if settings.dry_run:
        from persuasion.sweeps import dry_run, grid

        return dry_run.of_grid(grid.Grid("run", [{}], [settings]))
    if hardware.rank_and_size()[1] == 1:
        sharing.claim_gpus(settings.devices)
    hardware.require_what_was_launched(settings.precision, "precision" in settings.given)
    if run := scheduler.run(settings):
        print(overview(run.ranked_record, run.path))
        if settings.tracking:
            print(store.where_to_look())


def _help() -> str:
    folders = [*sorted(path for path in CONF.iterdir() if path.is_dir()), SWEEPS]
    groups = {
        folder.name: sorted(path.stem for path in folder.glob("*.yaml")) for folder in folders
    }
    lines = (
        textwrap.fill(f"{group + ':':11}{', '.join(names)}", 100, subsequent_indent=" " * 11)
        for group, names in groups.items()
        if names
    )
    return __doc__.format(groups="\n".join(lines))


if __name__ == "__main__":
    main()
