"""Time four MiniLM cells: one after another, under `jobs=2`, and by two copies of the command."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

from persuasion import hub
from persuasion.base.console import plain_table

GRID = ["data=demo", "model=minilm", "recipe=small", "loss=bce,weighted", "head=hierarchical,flat"]
WAYS = {"one job": (1, []), "jobs=2": (1, ["jobs=2"]), "two copies": (2, [])}


def seconds(copies: int, overrides: list[str]) -> float:
    """Time whole processes, with a new folder and a new MLflow store."""
    line = [sys.executable, "-m", "persuasion.train", "-m", *GRID, *overrides]
    environment = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        started = [
            subprocess.Popen(line, cwd=folder, env=environment, stdout=log, stderr=log)
            for _ in range(copies)
        ]
        if any([process.wait() for process in started]):  # noqa: C419 (all must end)
            log.seek(0)
            sys.exit(log.read())
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    repeats = parser.parse_args().repeats
    hub.download(hub.locate("sentence-transformers/all-MiniLM-L6-v2"))
    rounds = [{name: seconds(*way) for name, way in WAYS.items()} for _ in range(repeats)]
    times = {name: [timing[name] for timing in rounds] for name in WAYS}
    rows = [
        [
            name,
            ", ".join(f"{duration:.0f}" for duration in durations),
            f"{median(times['one job']) / median(durations):.2f}",
        ]
        for name, durations in times.items()
    ]
    print(plain_table(["way", "seconds", "times as fast as one job"], rows))


if __name__ == "__main__":
    main()
