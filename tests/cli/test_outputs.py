"""Commands lose nothing that they did not write, and write nothing that they were told not to."""

import shutil
from pathlib import Path

import pytest
from helpers import cli, refusal, runs, train, write_rows

from persuasion.base.files import RESOURCES

TFIDF = ["data=demo", "limit=12", "system=tfidf", "tracking=false"]
SECRET = "The whole zebra office has switched"


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def run():
    shutil.copy(RESOURCES / "demo/test.jsonl", "train.jsonl")
    write_rows("in.json", [{"id": "-8231", "text": SECRET}])
    own = ["data.train=train.jsonl", "threshold=fixed", "threshold.value=0.1"]
    return train(*own, "system=tfidf", "tracking=false")


@pytest.mark.parametrize("command", ["predict", "review", "translate"])
def test_a_command_replaces_only_its_own_unchanged_output(run, api, command):
    line = [command, *(["--translate=openai"] if command == "translate" else [run.path]), "in.json"]
    before = contents()
    for precious in ("train.jsonl", run.model / "persuasion.json"):
        assert "--overwrite" in refusal(*line, "-o", precious)
    assert "is the input" in refusal(*line, "-o", "in.json", "--overwrite")
    assert contents() == before

    for _ in range(2):
        cli(*line, "-o", "out.csv")
    written = Path("out.csv").read_bytes()
    Path("out.csv").write_bytes(written + b"my correction")
    assert "--overwrite" in refusal(*line, "-o", "out.csv")
    cli(*line, "-o", "out.csv", "--overwrite")
    cli(*line, "-o", "out.csv")
    assert Path("out.csv").read_bytes() == written


@pytest.mark.parametrize(
    "output",
    ["o.html", "o.txt --format=semeval2021", "o.csv --spans", "o.csv --sample-submission=s.csv"],
)
def test_no_text_holds_for_every_format(run, output):
    Path("s.csv").write_text("id,text,Doubt\n-8231,,0\n")
    cli("predict", run.path, "in.json", "--no-text", "-o", *output.split())
    written = Path(output.split()[0]).read_text("utf-8")
    assert "-8231" in written and not any(word in written for word in SECRET.split()[1:3])
    assert "switched" not in written and "'-8231" not in written


def test_a_submission_has_the_sample_s_ids_byte_for_byte(run):
    ids = ["-8231", "-dQw4", "=1", " 007", "'-5", "+é"]
    Path("s.csv").write_text(
        "".join(f"{one},0\n" for one in ["id", *ids]).replace("0", "Doubt", 1), "utf-8"
    )
    Path("in.csv").write_text("".join(f"{one},text\n" for one in ["id", *ids[::-1]]), "utf-8")
    out = cli("predict", run.path, "in.csv", "--sample-submission=s.csv").out
    assert [line.partition(",")[0] for line in out.splitlines()] == ["id", *ids]
    own = cli("predict", run.path, "in.csv", "--one-hot").out
    assert "\n-8231," in own and "\n'=1," in own


@pytest.fixture
def reported():
    cli("train", "-m", *TFIDF, "system.c=1,10", "style=raw,cleaned")
    cli("report", "grid", "--no-baselines")
    return contents("reports/grid")


@pytest.mark.slow
def test_a_filtered_report_says_so_and_stands_beside_the_whole_one(reported):
    assert "with style=raw" in cli("report", "grid", "style=raw", "--no-baselines").out
    assert contents("reports/grid") == reported
    assert "style=raw" in Path("reports/grid-style=raw/report.md").read_text().splitlines()[0]


@pytest.mark.slow
def test_a_new_report_leaves_no_stale_table_and_harms_no_file_of_the_user_s(reported):
    assert Path("reports/grid/effects.csv") in reported
    Path("reports/grid/notes.csv").write_text("mine")
    narrow = ["report", "grid", "style=raw", "system.c=1", "--no-baselines", "-o", "reports/grid"]
    Path("reports/grid/results.tex").write_text("edited")
    before = contents("reports")
    assert "results.tex" in refusal(*narrow) and contents("reports") == before

    cli(*narrow, "--overwrite")
    assert not list(Path("reports/grid").glob("effects*"))
    assert Path("reports/grid/notes.csv").read_text() == "mine"


@pytest.mark.slow
def test_the_report_of_a_removed_sweep_stays(reported):
    for run in runs():
        shutil.rmtree(run.path)
    assert "removed" in refusal("report", "grid")
    assert contents("reports/grid") == reported
