"""This test runs the tutorial's own commands, as a reader would type them."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, runs
from servers import server

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
ADDRESS = "http://127.0.0.1:8000"


def commands(heading) -> list[str]:
    """Return the shell blocks of one section."""
    section = TUTORIAL.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"^```sh\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


def shell(block) -> str:
    process = subprocess.run(
        ["bash", "-e", "-c", block],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=900,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def row(table, word) -> list[str]:
    """Return the cells of the one row of scores that has this word."""
    rows = [line.split() for line in table.splitlines() if re.search(r" 0\.\d{3} ", line)]
    (matching_row,) = [cells for cells in rows if word in cells]
    return matching_row


def scores(table, word) -> list[float]:
    return [float(cell) for cell in row(table, word) if re.fullmatch(r"0\.\d{3}", cell)]


@pytest.fixture
def installed(tmp_path_factory, monkeypatch):
    """Put a `persuasion` command that runs this checkout in place of the installation."""
    command = tmp_path_factory.mktemp("bin") / "persuasion"
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m persuasion "$@"\n')
    command.chmod(0o755)
    monkeypatch.setenv("PATH", f"{command.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', '')}")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="the tutorial needs curl")
def test_the_tutorial_works_as_written(installed):
    headings = re.findall(r"^## (.*)", TUTORIAL, re.MULTILINE)
    blocks = [block for heading in headings if heading != "Install" for block in commands(heading)]
    assert len(blocks) + len(commands("Install")) == TUTORIAL.count("```sh\n")
    baselines, grid, ls, report, one_text, a_file, serve, curl = blocks

    table = shell(baselines)
    tutorial_table = TUTORIAL.partition(baselines)[2].partition("\n## ")[0]
    for system in ("constant", "tfidf"):
        assert scores(table, system) == pytest.approx(scores(tutorial_table, system), abs=0.01)
    tfidf = scores(table, "tfidf")[-1]

    table = shell(grid)
    heads = ("flat", "hierarchical")
    assert all(scores(table, head)[-1] > tfidf for head in heads)
    (winner,) = [head for head in heads if "weights" in row(table, head)]
    assert scores(table, winner)[0] == max(scores(table, head)[0] for head in heads)
    assert len(runs()) == 4

    assert winner in row(shell(ls), "*")

    table = shell(report)
    assert winner in row(table, "best") and row(table, "constant") and row(table, "tfidf")
    assert "95% interval" in table and "reports/grid/report.html" in TUTORIAL
    assert "Paired effects" in Path("reports/grid/report.html").read_text(encoding="utf-8")

    tree = shell(one_text)
    assert "Name calling/Labeling" in tree and "Loaded Language" in tree

    shell(a_file)
    with Path("labelled.csv").open(encoding="utf-8-sig", newline="") as file:
        insult, neutral, german = csv.DictReader(file)
    assert json.loads(insult["labels"]) and not insult["skipped"]
    assert neutral["labels"] == "[]" and not neutral["skipped"]
    assert german["labels"] == "[]" and "German" in german["skipped"]

    program, command, *arguments = shlex.split(serve.replace("--port 8000", "--port 0"))
    assert (program, command) == ("persuasion", "serve") and ADDRESS in curl
    with server(*arguments) as running:
        assert running.url.startswith("http://127.0.0.1:")
        (prediction,) = json.loads(shell(curl.replace(ADDRESS, running.url)))["predictions"]
    assert "Name calling/Labeling" in prediction["most_specific"]
    assert all(label in tree for label in prediction["labels"])
    assert len(prediction["probabilities"]) == 28 and prediction["skipped"] is None
