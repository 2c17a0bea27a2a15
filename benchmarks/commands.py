"""Time every command and Python entry as a whole process, on a small and a large input.

The model is TF-IDF on GoEmotions, so that the time is the command's own.
python -m benchmarks.commands [--only WORD ...] [--folder DIR]
"""

import argparse
import csv
import itertools
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import persuasion
from persuasion.base.console import plain_table


class Size(NamedTuple):
    """An input has this many rows, runs and seeds."""

    rows: int
    runs: int
    seeds: int  # of a dry run, which has four cells for each


SIZES = {"small": Size(200, 4, 1), "large": Size(100_000, 200, 500)}
TRAIN = "persuasion train system=tfidf data=custom data.train={}.csv data.taxonomy=infer"
GRID = "persuasion train -m system=tfidf data=demo seed=range({runs}) output_dir=many"
FINE_TUNING = "model=minilm data=semeval2021 style=all_lower,cleaned head=flat,hierarchical"
TEXTS = "import pandas, persuasion; table = pandas.read_csv('rows.csv', keep_default_na=False)"
# In order, since each may use what an earlier one wrote.
COMMANDS = {
    "preview": "persuasion preview rows.csv --taxonomy infer",
    "train": TRAIN.format("few"),
    "train, finished": TRAIN.format("few"),
    "predict": "persuasion predict best rows.csv -o predicted.csv --overwrite",
    "predict to JSON": "persuasion predict best rows.csv -o predicted.json --overwrite",
    "evaluate a file": "persuasion evaluate -g rows.csv -p predicted.json --taxonomy infer",
    "evaluate a model": "persuasion evaluate -g rows.csv -p best",
    "compare": "persuasion compare best --on rows.csv",
    "review": "persuasion review best rows.csv -o review.csv --overwrite",
    "sample": "persuasion sample rows.csv -n 100 -o sheet.csv --taxonomy best",
    "analyse": "persuasion analyse best rows.csv --by group,date:month -o findings --overwrite",
    "adapt": "persuasion adapt best few.csv -o adapted --no-training --overwrite",
    "export": "persuasion export best --to mlflow -o exported --overwrite",
    "dry run": f"persuasion train -m {FINE_TUNING} seed=range({{seeds}}) dry_run=true",
    "grid": GRID,
    "grid, finished": GRID,
    "ls": "persuasion ls --runs many",
    "report": "persuasion report --runs many -o report --overwrite",
    "ensemble": "persuasion ensemble {members} --runs many -o joined --method mean",
    "sync": "persuasion sync --runs many",
    "clean": "persuasion clean --runs many -y",
    "read_examples": "-c \"import persuasion as p; list(p.read_examples('rows.csv'))\"",
    "Model.predict": f"-c \"{TEXTS}; persuasion.load('best').predict(table).to_frame()\"",
    "Classifier": f'-c "{TEXTS}; some = table[:10_000]; '
    "persuasion.Classifier('system=tfidf').fit(some.text, some.labels).predict(table.text)\"",
    "finished_runs": "-c \"import persuasion as p; [r.metrics for r in p.finished_runs('many')]\"",
}


def write_inputs(folder: Path, size: Size) -> None:
    """Write `rows.csv`, and in `few.csv` a tenth as many other texts to train on."""
    train = persuasion.load_corpus(persuasion.compose("data=goemotions").data).train
    examples = enumerate(itertools.cycle(train))
    for name, count in {"few": max(200, size.rows // 10), "rows": size.rows}.items():
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "text", "labels", "group", "date"])
            for n, example in itertools.islice(examples, count):
                label, date = train.gold[n % len(train)][0], f"2020-{n % 12 + 1:02}-15"
                label = label if label in ("neutral", "admiration", "gratitude") else "other"
                writer.writerow([n, f"{example.text} {n}", label, f"group {n % 5}", date])


def measure(line: str, folder: Path) -> str:
    """Return the seconds and the peak memory of that command."""
    words = shlex.split(line)
    command = [sys.executable, *([] if words[0] == "-c" else ["-m"]), *words]
    environment = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
    environment["PERSUASION_CACHE"] = str(folder / "cache")
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{line}\n{log.read()[-2000:]}")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1000:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(COMMANDS), choices=COMMANDS)
    parser.add_argument("--folder", type=Path, help="keep the inputs and the outputs there")
    options = parser.parse_args()
    rows = [[name] for name in options.only]
    with tempfile.TemporaryDirectory() as scratch:
        for title, size in SIZES.items():
            (folder := (options.folder or Path(scratch)) / title).mkdir(parents=True, exist_ok=True)
            write_inputs(folder, size)
            for row in rows:
                members = shlex.join(map(str, sorted(folder.glob("many/tfidf-*"))))
                line = COMMANDS[row[0]].format(**size._asdict(), members=members)
                row.append(measure(line, folder))
                print(title, row[0], row[-1], file=sys.stderr)
    print(plain_table(["", *SIZES], rows))


if __name__ == "__main__":
    main()
