import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, finish, runs, start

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
