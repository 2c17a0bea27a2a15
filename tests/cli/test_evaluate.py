import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import cli, refusal, write_rows

from persuasion.__main__ import COMMANDS

GOLD = [{"id": "01", "labels": ["Smears"]}, {"id": "2", "labels": ["Slogans", "Doubt"]}]


def test_it_prints_what_the_organisers_scorer_printed(shared):
    gold = shared / "data" / "semeval2021" / "test_set_task1.txt"
    rows = list(csv.DictReader((shared / "scorer" / "expected.csv").read_text().splitlines()))
    assert len(rows) == 8
    for row in rows:
        out = cli(
            "evaluate", "--gold_file_path", gold, "-p", shared / "scorer" / row["predictions"]
        ).out
        assert out.splitlines()[-1] == "f1_h={f1_h}\tprec_h={prec_h}\trec_h={rec_h}".format(**row)


def test_all_figures_of_a_small_case():
    gold = write_rows("gold.json", GOLD)
    pred = write_rows(
        "pred.json", [{"id": "2", "labels": ["Doubt"]}, {"id": "01", "labels": ["Doubt"]}]
    )
    found = json.loads(cli("evaluate", "-g", gold, "-p", pred, "--compare", gold, "--json").out)

    assert (found["hP"], found["hR"]) == (5 / 6, 5 / 9)
    assert (found["micro_f1"], found["macro_f1"]) == pytest.approx((2 / 5, (2 / 3) / 20))
    # A resample holds one example twice, or both: no leaf of the first is right, and of the
    # second, one of two.
    assert found["micro_f1_interval"] == pytest.approx([0, 2 / 3])
    assert found["levels"][0] == {"precision": 1, "recall": 2 / 3, "f1": 0.8}
    assert found["comparison"]["value"] == pytest.approx(2 / 3 - 1)
    assert "paired test" in cli("evaluate", "-g", gold, "-p", pred, "--compare", gold).out


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([GOLD[0], {"id": "3", "labels": []}], "missing ids '2'; extra ids '3'"),
        ([*GOLD, GOLD[1]], "repeated ids '2'"),
        (
            [GOLD[0], {"id": "2", "labels": ["Smear"]}],
            "record 2 (line 1): unknown label 'Smear'. Did you mean 'Smears'?",
        ),
        ([GOLD[0], {"id": "2"}], "record 2"),
        ([], "no examples"),
    ],
)
def test_every_row_is_checked(rows, expected):
    message = refusal(
        "evaluate", "-g", write_rows("gold.json", GOLD), "-p", write_rows("pred.json", rows)
    )
    assert "pred.json" in message and expected in message


@pytest.mark.parametrize("own_column", ["labels", "technique", "Doubt"])
def test_a_served_table_is_scored_by_the_model_s_labels_and_not_the_user_s(own_column):
    gold = {"id": "1", "text": "Who says?", "labels": "Doubt", "spans": '[[0, 3, "Doubt"]]'}
    served = {"id": "1", "text": "Who says?", "spans": gold["spans"]}
    served[own_column] = 1 if own_column == "Doubt" else "Doubt"
    served |= {"Most specific": '["Loaded Language"]', "Highest score": 0.9}
    files = ["-g", write_rows("gold.csv", [gold]), "-p", write_rows("served.csv", [served])]
    scores = json.loads(cli("evaluate", *files, "--json").out)
    assert scores["hF1"] == 0 and not scores.get("span_f1")


@pytest.mark.parametrize("own_column", ["Most specific", "labels "])
def test_no_column_that_predict_passed_on_is_taken_for_its_labels(own_column):
    gold = {"id": "1", "text": "Who says?", "labels": ["Doubt"]}
    predicted = gold | {"labels": ["Loaded Language"], own_column: ["Doubt"]}
    files = ["-g", write_rows("gold.jsonl", [gold]), "-p", write_rows("out.jsonl", [predicted])]
    assert json.loads(cli("evaluate", *files, "--json").out)["hF1"] == 0


def test_own_taxonomies():
    Path("tree.yaml").write_text("animal: [cat, dog]")
    files = [
        "-g",
        write_rows("g.json", [{"labels": ["cat"]}]),
        "-p",
        write_rows("p.json", [{"labels": ["dog"]}]),
    ]
    assert "f1_h=0.50000" in cli("evaluate", *files, "--taxonomy", "tree.yaml").out
    assert "f1_h=0.00000" in cli("evaluate", *files, "--taxonomy", "infer").out


def imported_by(*arguments):
    line = [sys.executable, "-X", "importtime", "-m", "persuasion", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    return done.stdout, {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}


HEAVY = {"torch", "transformers", "mlflow", "pandas", "pyarrow", "sklearn", "hydra"}


def test_evaluate_imports_nothing_heavy():
    gold = write_rows("gold.json", GOLD)
    out, modules = imported_by("evaluate", "-g", gold, "-p", gold)
    assert "f1_h=1.00000" in out and "numpy" in modules and not modules & HEAVY


@pytest.mark.parametrize("command", COMMANDS)
def test_help_imports_nothing_heavy(command):
    out, modules = imported_by(command, "--help")
    assert f"persuasion {command}" in out and not modules & HEAVY


def test_output_is_utf8_in_any_locale():
    gold = write_rows("gold.json", GOLD)
    line = [sys.executable, "-m", "persuasion.evaluate", "-g", gold, "-p", gold]
    out = subprocess.check_output(line, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "cliché" in out.decode()
