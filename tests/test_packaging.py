import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, finish, runs, start

import check_python
import persuasion

# Each public name of the release, and its first parameters in their order.
RELEASED = {
    "load": "path trust_code",
    "Prediction": "labels most_specific probabilities",
    "compose": "overrides",
    "run": "settings",
    "Run": "path",
    "finished_runs": "output_dir",
    "mlflow_table": "",
    "load_corpus": "data",
    "read_examples": "path taxonomy layout",
    "Settings": "",
    "FileLayout": "text_column label_column id_column",
    "Taxonomy": "",
    "semeval": "",
    "System": "settings taxonomy",
    "Head": "",
    "UserError": "",
}


@pytest.mark.slow
def test_a_wheel_trains_a_named_sweep_from_another_folder(small_run):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    alone = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *alone, "-w", "dist", ROOT], check=True)
    subprocess.run(
        [*pip, "install", *alone, "--target", "site", *Path("dist").glob("*.whl")], check=True
    )
    # A change that only the installed copy has shows that it is the one that runs.
    Path("site/persuasion/bundled/sweeps/table2.yaml").write_text("grids: [{seed: 7}]")

    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    finish(start("train", "sweeps=table2", *small_run, env=environment))

    assert [run.result["axes"]["seed"] for run in runs()] == ["7"]


def test_every_public_name_loads():
    assert set(persuasion.__all__) >= set(RELEASED)
    for name in persuasion.__all__:
        assert callable(found := getattr(persuasion, name)) and found.__name__ == name
    for name, parameters in RELEASED.items():
        accepted = (
            list(inspect.signature(getattr(persuasion, name)).parameters) if parameters else []
        )
        assert accepted[: len(parameters.split())] == parameters.split(), name


def made(*words, **options):
    return subprocess.run(["make", "-C", ROOT, *words], capture_output=True, text=True, **options)


def test_make_names_a_python_that_cannot_work_and_keeps_nothing_of_it(program):
    program("make")
    old = "import runpy, sys; sys.version_info = (3, 9); runpy.run_path('$1', run_name='__main__')"
    Path("python").write_text(f'#!/bin/sh\nexec {sys.executable} -c "{old}"\n')
    Path("python").chmod(0o755)
    done = made("setup", f"PYTHON={Path.cwd()}/python", f"VENV={Path.cwd()}/venv")
    assert done.returncode and "needs Python" in done.stderr and not Path("venv").exists()

    oldest, newest = check_python.OLDEST[1], check_python.NEWEST[1]
    assert f'">=3.{oldest},<3.{newest + 1}"' in (ROOT / "pyproject.toml").read_text()
    assert f"Python 3.{oldest} to 3.{newest}" in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize(("version", "machine"), [((3, 14), "x86_64"), ((3, 12), "aarch64")])
def test_a_missing_compiler_is_named_where_one_is_needed(monkeypatch, version, machine):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", version)
        patch.setattr(sys, "platform", "linux")
        patch.setattr("platform.machine", lambda: machine)
        patch.setattr(check_python, "find_spec", lambda name: name != "pycld2")
        patch.setenv("CXX", "no-such-compiler")
        assert "C++ compiler" in check_python.fault()


def test_make_model_exports_only_what_it_trained_and_deletes_nothing(program):
    program("make")
    assert "export" not in made("-n", "model", "ARGS=dry_run=true").stdout
    lines = made("-n", "model", "ARGS=output_dir=elsewhere").stdout
    assert "export general --runs elsewhere" in lines and "rm -" not in lines


@pytest.mark.slow
def test_make_model_keeps_the_export_of_an_earlier_run(program, tiny):
    program("make")
    runs, export = Path("runs").resolve(), Path("export").resolve()
    settings = f"ARGS=data=demo model.name={tiny()} model.layers=2 model.freeze=1 limit=40"
    settings += f" data.translations=unused tracking=false output_dir={runs}"
    export.mkdir()
    (export / "mine.txt").write_text("a note")
    hashes, installed = [], [f"VENV={sys.prefix}", "--old-file", f"{sys.prefix}/.ready"]
    for seed in (0, 1):
        done = made("model", f"{settings} seed={seed}", f"FASTEST={export}", *installed)
        assert not done.returncode, done.stderr
        hashes.append(persuasion.find_run("general").hash)
    assert [path.name for path in Path().glob("export-*")] == [f"export-{hashes[0]}"]
    assert hashes[0] in Path(f"export-{hashes[0]}/README.md").read_text(encoding="utf-8")
    assert hashes[1] in (export / "README.md").read_text(encoding="utf-8")
    assert (export / "mine.txt").exists()


def test_the_public_names_are_listed_before_any_has_loaded():
    script = """import sys, persuasion
assert "Model" in dir(persuasion) and not {"numpy", "yaml"} & set(sys.modules)
from persuasion import Model"""
    subprocess.run([sys.executable, "-c", script], check=True)
