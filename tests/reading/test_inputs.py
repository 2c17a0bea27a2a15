"""Files that are easily misread, through the commands."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from helpers import TESTS, cli, refusal, runs, train

import persuasion

CONSTANT = ["system=constant", "data.taxonomy=infer", "tracking=false"]
CONTROL = {"delivery": 10, "price": 10, "quality": 10}
FIVE_NODES = {"billing": ["billing > other", "billing > refund"], "shipping": ["shipping > other"]}


@pytest.fixture(autouse=True)
def inputs(own_folder):
    shutil.copytree(TESTS / "inputs", ".", dirs_exist_ok=True)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return train(*CONSTANT, f"data.train={TESTS / 'inputs/plain.csv'}", f"output_dir={folder}").path


def preview(*arguments):
    return json.loads(cli("preview", *arguments, "--json").out)


def trained(file, *options):
    log = cli("train", *CONSTANT, f"data.train={file}", *options).err
    (run,) = runs()
    return run, log


def predicted(model, file):
    return [json.loads(line) for line in cli("predict", model, file).out.splitlines()]


@pytest.mark.parametrize(
    "arguments",
    [
        "multihot.csv data.label_names=names.txt",
        "classlabel.parquet",
        "fasttext.txt",
        "pandas_twice.csv",
        "plain.csv.gz",
        "label_studio.json",
        "span_objects.jsonl",
        "votes.csv data.label_threshold=1",
        "fractions.csv data.label_threshold=0.5",
        "many_columns.csv data.text_column=article data.label_column=fallacy",
    ],
)
def test_a_file_of_another_shape_trains_as_the_control(model, arguments):
    file, *options = arguments.split()
    layout = [f"--{option[5:].replace('_', '-', 1)}" for option in options]
    assert preview(file, *layout)["labels"] == CONTROL

    run, log = trained(file, *options)
    control = persuasion.Run.open(model)
    assert run.taxonomy == control.taxonomy and run.metrics == control.metrics
    assert "Inferred labels: 'delivery', 'price', 'quality'" in log


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("multihot.csv", ["vectors of 3 numbers", "`label_names`"]),
        ("votes.csv", ["line 3", "'price'", "`label_threshold`"]),
        ("fractions.csv", ["line 2", "`label_threshold`"]),
        ("comma_label.csv", ["never stand apart", "`label_separator`"]),
        ("hash_joined.csv", ["'delivery#price' may be several", "`label_separator` to '#'"]),
        ("two_label_columns.csv data.taxonomy=topics.yaml", ["'label 2'", "`label_column`"]),
        ("levels.csv", ["'l1', 'l2'", "`level_columns`"]),
        ("many_columns.csv", ["'article', 'fallacy'", "`text_column`"]),
        ("plain.csv data.taxonomy=children_with_commas.yaml", ["line 1", "[taste, portion]"]),
        ("plain.csv data.taxonomy=aliases.yaml", ["aliases.yaml: its aliases"]),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause_and_the_option(arguments, expected):
    file, *options = arguments.split()
    message = refusal("train", *CONSTANT, f"data.train={file}", *options)
    assert all(words in message for words in expected), message


@pytest.mark.parametrize(
    ("arguments", "rows", "labels", "note"),
    [
        ("prodigy_binary.jsonl", 30, {"delivery": 10}, ""),
        ("prodigy_choice.jsonl", 24, dict.fromkeys(CONTROL, 8), "leaving out 6 rows"),
        ("hash_joined.csv --label-separator=#", 30, CONTROL | {"price": 20}, ""),
        ("votes.csv --label-threshold=2", 30, {"price": 5}, "5 labels reach it, and 25 do not"),
        (
            "comma_label.csv --label-separator=none",
            30,
            {"delivery": 10, "price, fees, and tax": 10, "quality": 10},
            "",
        ),
    ],
)
def test_rows_and_labels_are_counted_rightly(arguments, rows, labels, note):
    report = preview(*arguments.split())
    assert (report["rows"], report["labels"]) == (rows, labels)
    assert note in " ".join(report["notes"]) and bool(note) == bool(report["notes"])


def test_a_constant_no_longer_solves_a_yes_or_no_export():
    assert trained("prodigy_binary.jsonl")[0].headline["hF1"] < 0.6


def test_several_label_columns():
    report = preview("two_label_columns.csv", "--taxonomy=topics.yaml", "--label-column=label*")
    assert report["first_rows"][0]["labels"] == ["taste", "price"]


@pytest.mark.parametrize("arguments", ["paths.csv", "levels.csv data.level_columns=l1,l2"])
def test_a_tree_is_inferred_from_paths_or_levels(arguments):
    run, _ = trained(*arguments.split())
    assert run.taxonomy.to_dict() == FIVE_NODES

    cli("predict", run.path, "paths.csv", "-o", "out.csv")
    assert "f1_h=" in cli("evaluate", "-g", "paths.csv", "-p", "out.csv", "--taxonomy=infer").out


@pytest.mark.parametrize("taxonomy", ["tree_paths.txt", "tree.taxonomy", "tree_table.tsv"])
@pytest.mark.parametrize("file", ["paths2.csv", "plain.csv"])
def test_a_taxonomy_as_people_write_it(file, taxonomy):
    report = preview(file, "--taxonomy", taxonomy)
    assert report["taxonomy"] == {"service": ["delivery", "price"], "quality": []}
    assert report["labels"] == CONTROL


def test_an_indented_taxonomy_is_a_tree():
    Path("d.csv").write_text("text,label\na,taste\nb,price\nc,taste\n")
    tree = cli("preview", "d.csv", "--taxonomy", "indented.txt").out.split("\n\n")[-1]
    assert [line.split() for line in tree.splitlines()[1:]] == [
        ["food", "0"],
        ["├─", "portion", "0"],
        ["└─", "taste", "2"],
        ["price", "1"],
    ]


def test_a_child_that_two_parents_share_is_warned_of():
    _, log = trained("shared_child.csv", "data.taxonomy=shared_child.yaml")
    assert "'other' has the parents 'billing', 'shipping'" in log
    assert "every row has 'billing'" in log


def test_pandas_index_gives_the_ids():
    assert [row["id"] for row in preview("pandas_columns.json")["first_rows"]] == ["x1", "x2"]


def test_every_line_of_a_list_of_sentences_is_labelled(model):
    lines = Path("lines.txt").read_text().splitlines()
    assert [row["text"] for row in predicted(model, "lines.txt")] == lines and len(lines) == 6


def test_empty_texts_keep_their_places(model):
    rows = predicted(model, "empty_texts.csv")
    assert [row["id"] for row in rows] == list("12345")
    assert Counter(bool(row["text"]) for row in rows) == {True: 3, False: 2}


def test_a_few_polish_words_are_shown_in_their_likely_code_pages(model):
    assert "źle' as cp1250" in refusal("predict", model, "polish.csv")
    assert "Zupa była świetna" in cli("preview", "polish.csv", "--encoding=cp1250").out


def test_fasttext_s_labels_are_not_classified(model):
    texts = [row["text"] for row in predicted(model, "fasttext.txt")]
    assert texts == [row["text"] for row in predicted(model, "plain.csv")]


@pytest.mark.slow
def test_a_sweep_file_s_launcher_is_used():
    cli("train", "sweeps=launched")
    assert len(runs()) == 1 and list(Path("runs/.launcher").rglob("*_log.out"))


def test_preview_needs_no_torch():
    line = [sys.executable, "-X", "importtime", "-m", "persuasion", "preview", "label_studio.json"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "Label Studio" in done.stdout and "torch" not in done.stderr


@pytest.mark.parametrize("sweep", [[], ["-m"]])
@pytest.mark.parametrize(
    "name",
    ["données.csv", "reviews (1).csv", "数据.csv", "a,b.csv", "it's=[1] ${x}\\", "007", "1e3"],
)
def test_any_file_name_works_as_the_shell_passed_it(name, sweep):
    shutil.copy("plain.csv", name)
    extra = [f"+data.extra.more.path={name}", "data.keep_copies=true"]
    cli("train", *sweep, *CONSTANT, f"data.train={name}", *extra, "output_dir=résultats (1)")

    (run,) = runs("résultats (1)")
    assert run.result["settings"]["data"]["train"] == name
    assert run.metrics["more"]["examples"] == 30
    assert "Training on" not in cli("train", "--from", run.path / "config.yaml").err


@pytest.mark.parametrize("separator", [*";,|#/ \t'\"\\=:[&", "||", ", ", " > "])
def test_any_separator_works_as_the_shell_passed_it(separator):
    assert persuasion.compose(f"data.label_separator={separator}").data.label_separator == separator


def test_hydra_s_syntax_keeps_its_meaning(monkeypatch):
    monkeypatch.setenv("FOLDER", "here")
    data = persuasion.compose(
        "data.train=${oc.env:FOLDER}/é.csv", "data.sheet=null", "data.test='a b'"
    ).data
    assert (data.train, data.sheet, data.test) == ("here/é.csv", None, "a b")

    shutil.copy("paths2.csv", "é (1).csv")
    cli("train", *CONSTANT, "-m", "data.train=plain.csv,é (1).csv", "seed=range(2)")
    assert len(runs()) == 4
    assert "Add -m" in refusal("train", *CONSTANT, "data.train=plain.csv", "seed=0,1")


def test_training_goes_on_from_one_of_our_own_folders(small_run):
    cli("train", "-m", *small_run, "epochs=1", "model.max_length=16,32", "keep=all")
    first = runs()[0].path
    assert "=" in first.name
    assert train(*small_run, f"model.start_from={first}").result["history"]


def test_the_style_for_paths_and_code():
    from persuasion.config import parts

    style = parts.bind_options(persuasion.compose("style=spaces").style)
    assert style(" Open\tC:\\new\\notes\r\n now ") == "Open C:\\new\\notes now"
