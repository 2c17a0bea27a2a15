"""What `hydra.main` would do for `train`, and the adapter does in its place."""

import os
from pathlib import Path

import pytest
from helpers import OWN_CONFIGS, ROOT, cli, finish, refusal, runs, start

from persuasion.sweeps.hydra_adapter.completion import completions

CONSTANT = ["system=constant", "data=demo", "tracking=false"]
CALLBACK = """
class Printer:
    def __getattr__(self, event):
        if not event.startswith("on_"):
            raise AttributeError(event)
        return lambda config, **_: print(event, config.limit)
"""
LAUNCHER = """
from hydra.core.hydra_config import HydraConfig
from hydra.plugins.launcher import Launcher

class InTurn(Launcher):
    def setup(self, *, hydra_context, task_function, config):
        self.loader, self.task, self.config = hydra_context.config_loader, task_function, config

    def launch(self, job_overrides, initial_job_idx):
        for number, overrides in enumerate(job_overrides):
            config = self.loader.load_sweep_config(self.config, list(overrides))
            config.hydra.job.num = number
            HydraConfig.instance().set_config(config)
            print("launched", number)
            self.task(config)
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def test_the_package_uses_nothing_private_of_hydra():
    for path in (ROOT / "persuasion").rglob("*.py"):
        assert "hydra._internal" not in path.read_text(), path


@pytest.mark.parametrize(
    ("flags", "events"),
    [
        ([], ["run_start", "job_start", "job_end", "run_end"]),
        (["-m"], ["multirun_start", "multirun_end"]),
    ],
)
def test_callbacks_hear_of_the_start_and_the_end(monkeypatch, flags, events):
    write("code/printing_callback.py", CALLBACK)
    monkeypatch.syspath_prepend("code")
    callback = "+hydra.callbacks.mine._target_=printing_callback.Printer"
    lines = cli("train", *CONSTANT, *flags, callback, "limit=9").out.splitlines()
    assert [line for line in lines if line.startswith("on_")] == [f"on_{e} 9" for e in events]


@pytest.mark.parametrize(
    ("overrides", "limit"), [("limit=1 ++limit=2", 2), ("++limit=2 limit=1", 1)]
)
def test_a_cell_takes_its_overrides_in_their_order(overrides, limit):
    arguments = ["-m", *overrides.split(), "--cfg", "job", "-p", "limit"]
    assert cli("train", *arguments).out == f"{limit}\n"


def test_a_config_may_ask_for_a_sweep_and_a_search_path_adds_to_the_config_dir():
    sweep = "hydra: {mode: MULTIRUN, sweeper: {params: {seed: '3,4'}}}"
    write("my configs/lab/seeds.yaml", f"# @package _global_\n{sweep}")
    search_path = "hydra.searchpath=['file://my configs']"
    cli("train", *CONSTANT, *OWN_CONFIGS, search_path, "+lab=seeds", "head=scaled")
    assert len(runs()) == 2


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-m hydra/sweeper=basic", "Leave hydra/sweeper out"),
        ("--config-dir absent", "no folder"),
        ("--config-name absent", "--config-name"),
    ],
)
def test_what_would_be_ignored_or_is_missing_is_refused(arguments, expected):
    assert expected in refusal("train", *CONSTANT, *arguments.split())


@pytest.mark.parametrize(
    ("arguments", "word", "expected"),
    [
        ([], "epo", ["epochs="]),
        ([], "hydra/la", ["hydra/launcher="]),
        (["seed=0,1"], "head=fl", ["head=flat"]),
        ([*OWN_CONFIGS, "head=scaled"], "++head.sc", ["++head.scale="]),
        ([], "data.train=./ro", ["data.train=./rows.csv"]),
        (["--config-dir"], "", []),
    ],
)
def test_a_word_is_completed(arguments, word, expected):
    Path("rows.csv").touch()
    assert completions(arguments, word) == expected


@pytest.mark.slow
def test_any_launcher_plugin_can_train_the_cells():
    write("code/hydra_plugins/in_turn.py", LAUNCHER)
    write("own/hydra/launcher/in_turn.yaml", "_target_: hydra_plugins.in_turn.InTurn")
    environment = os.environ | {"PYTHONPATH": f"code{os.pathsep}{ROOT}"}
    arguments = ["-cd", "own", "-m", *CONSTANT, "hydra/launcher=in_turn", "seed=0,1"]
    assert "launched 1" in finish(start("train", *arguments, env=environment)).out
    assert len(runs()) == 2
