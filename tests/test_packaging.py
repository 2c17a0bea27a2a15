import os
import subprocess
import sys
from pathlib import Path

from helpers import ROOT, finish, runs, start

import persuasion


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


def test_every_public_name_loads_and_is_in_the_docs():
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for name in persuasion.__all__:
        assert callable(getattr(persuasion, name)) and f"`{name}" in page
