"""What a user of Hydra and of Accelerate tries by habit works, or stops."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from helpers import OWN_CONFIGS, cli, finish, refusal, runs, start, write_rows

import persuasion

CONSTANT = ["system=constant", "data=demo", "tracking=false"]


@pytest.mark.parametrize("flags", ["--cfg job --resolve", "--cfg=job", "-c all"])
def test_the_settings_that_are_shown_are_those_that_the_run_takes(flags):
    shown = yaml.safe_load(cli("train", "model=minilm", *flags.split(), "seed=3").out)
    assert [shown[key] for key in ("lr", "epochs", "batch_size", "seed")] == [1e-4, 5, 16, 3]
    assert (shown["recipe"]["name"], shown["data"]["name"], shown["jobs"]) == ("small", "demo", 1)
    assert not Path("runs").exists()


def test_a_sweep_shows_each_cell_and_a_package_only_itself():
    out = cli("train", "sweeps=table5", "model=llama-2-7b,llama-2-13b", "--cfg", "job").out
    cells = [(cell["model"]["alias"], cell["lr"]) for cell in yaml.safe_load_all(out)]
    assert cells == [("llama-2-7b", 5e-4), ("llama-2-13b", 5e-4)]
    flags = ["-cd", OWN_CONFIGS[1], "--cfg", "job", "-p", "head.scale"]
    assert cli("train", "head=scaled", *flags).out == "1.0\n"


def test_hydra_s_own_values_can_be_named_everywhere():
    folder = "output_dir=${hydra:runtime.cwd}/out"
    write_rows("sweeps/mine.yaml", {"set": {"output_dir": "${hydra:runtime.cwd}/out"}})
    cli("train", "-m", *CONSTANT, folder, "seed=0,1")
    cli("train", *CONSTANT, "sweeps=mine", "seed=2")
    assert len(runs("out")) == 3
    assert persuasion.compose(folder).output_folder == Path("out").resolve()


@pytest.mark.parametrize("words", ["hydra.run.dir=out", "-m hydra.sweep.dir=out", "+lab=mine"])
def test_hydra_s_folders_are_refused_with_the_key_that_works(words):
    Path("own/lab").mkdir(parents=True)
    Path("own/lab/mine.yaml").write_text("# @package _global_\nhydra: {run: {dir: elsewhere}}")
    assert "output_dir=" in refusal("train", "--config-dir", "own", *words.split(), *CONSTANT)
    assert not runs() and not Path("out").exists()


@pytest.mark.slow
def test_a_shell_completes_commands_and_settings(program):
    script = """eval "$(persuasion train -sc install=bash)"; complete -p persuasion
        for COMP_LINE in 'persuasion '{tra,'train head=hi','train -m sweeps=dem'}
        do words=($COMP_LINE); COMP_CWORD=$((${#words[@]} - 1)); hydra_bash_completion
        echo "${COMPREPLY[*]}"; done"""
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    out = subprocess.check_output([program("bash"), "-c", script], env=os.environ | path, text=True)
    assert out.splitlines()[1:] == ["train translate", "head=hierarchical", "sweeps=demo"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "advice"),
    [("--num_processes=2", "devices="), ("--mixed_precision=bf16", "precision=")],
)
def test_accelerate_s_launcher_never_silently_does_less_than_it_was_asked(flag, advice):
    launcher = ["-m", "accelerate.commands.launch", "--cpu", flag]
    assert advice in finish(start("train", *CONSTANT, launcher=launcher), code=1).err
    assert not runs()


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_a_program_s_own_accelerator_and_ours_leave_each_other_alone(tiny, order):
    texts = "[f'text {n}' for n in range(20)]"
    steps = [
        "assert accelerate.Accelerator(mixed_precision='bf16').mixed_precision == 'bf16'",
        f"persuasion.Classifier('model.name={tiny()}', epochs=1, tracking=False)"
        f".fit({texts}, ['a', 'b'] * 10).predict(['text'])",
    ]
    script = "; ".join(["import accelerate, persuasion", *steps[::order]])
    subprocess.run([sys.executable, "-c", script], check=True)
    assert runs()[0].result["identity"]["training"]["precision"] == "fp32"
