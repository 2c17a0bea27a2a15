"""Train one run, or a sweep of them.

usage: persuasion train [-m] [key=value ...]

  persuasion train model=minilm recipe=small                      one run
  persuasion train -m model=bert-base,xlm-r-large loss=bce,weighted   a grid
  persuasion train sweeps=table5 seed=0,1,2                       a named sweep, with more seeds
  persuasion train sweeps=search trials=30                        a search, with pruning
  persuasion train model=minilm fold=all ensemble.method=mean     cross-validation, as one predictor
  persuasion train model=minilm tags=paper note="first try"       a run with a tag and a note

Run a command again to resume it: finished runs are skipped, and only take its tags and note.

{groups}

keys: seed, lr, epochs, batch_size, limit, devices, jobs, keep, output_dir, dry_run, and more.
`--cfg job` prints them all; `--from FILE` reads them from a YAML file, such as a run's config.yaml;
`--config-dir DIR` adds your own configs.
Own data: data=custom data.train=FILE [data.validation=FILE data.test=FILE data.taxonomy=FILE]
"""

import sys
import textwrap

from persuasion.base import console
from persuasion.base.files import CONF, SWEEPS
from persuasion.config.settings import Settings
from persuasion.execution import hardware, sharing, signals


def main(arguments: list[str] | None = None) -> None:
    """Read the command line, and print its settings, run its sweep or train its single run."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if {"-h", "--help"}.intersection(arguments):
        print(_help())
        return
    from persuasion.sweeps.hydra_adapter import completion, hydra_jobs, messages
    from persuasion.sweeps.hydra_adapter.command_line import read_command_line

    signals.stop_like_ctrl_c()
    with console.command(), messages.explained():
        if arguments[:1] in (["-sc"], ["--shell-completion"]):
            return completion.print_shell_script(arguments[-1])
        command = read_command_line(arguments)
        if command.show:
            from persuasion.sweeps.print_config import print_settings

            print_settings(command)
        elif command.is_sweep:
            from persuasion.sweeps.command import run_sweep

            with hydra_jobs.as_multirun(command):
                run_sweep(command.composer, command.overrides)
        else:
            hydra_jobs.run_as_job(command, train_single_run)


def train_single_run(settings: Settings) -> None:
    """Train one run, unless it is finished already, and print its scores."""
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
