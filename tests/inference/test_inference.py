"""Saved models, `predict` and ensembles."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, finish, read_rows, refusal, runs, start, train, write_rows

import persuasion
from persuasion.base.files import RESOURCES
from persuasion.data.examples import Example
from persuasion.inference.display import draw
from persuasion.inference.labelling import label_stream
from persuasion.inference.model import Options
from persuasion.reading.rows import Rows
from persuasion.scoring.scores import Scores

TEST_FILE = RESOURCES / "demo" / "test.jsonl"
TEXTS = [example.text for example in persuasion.read_examples(TEST_FILE)]
QUICK = ["data=demo", "tracking=false"]


@pytest.fixture(scope="module")
def tfidf_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return [
        train(*QUICK, "system=tfidf", f"system.c={c}", f"output_dir={folder}").path
        for c in (1, 30, 1000)
    ]


@pytest.fixture
def members(tfidf_runs):
    return [
        persuasion.Run(Path(shutil.copytree(path, Path("runs", path.name)))) for path in tfidf_runs
    ]


@pytest.mark.parametrize("family", ["bert", "llama"])
@pytest.mark.slow
def test_a_moved_model_repeats_its_run_in_a_new_process(small_run, tiny, family):
    shutil.copytree(tiny(family), "base")
    run = train(*small_run, "model.name=base", "limit=60", "threshold=per_class")
    expected, labels = run.scores("test").values, read_rows(run.path / "predictions/test.json")
    expected = run.record.decision.probabilities(expected)
    headline = run.headline["hF1"]
    shutil.move(run.model, "moved")
    shutil.rmtree("runs")
    if family == "bert":
        shutil.rmtree("base")

    finish(start("predict", "moved", TEST_FILE, "-o", "out.json", "--probabilities"))

    found = read_rows("out.json")
    np.testing.assert_allclose(
        [list(row.pop("probabilities").values()) for row in found], expected, atol=2e-6
    )
    assert found == labels
    assert {path.suffix for path in Path("moved").rglob("*.*")} <= {".json", ".md", ".safetensors"}
    card = Path("moved/README.md").read_text()
    assert f"{headline:.3f}" in card and "model-labelled" in card and "## Limits" in card


@pytest.mark.parametrize("system", ["constant", "tfidf", "finetune"])
def test_every_system_loads_to_its_own_scores(small_run, tiny, system):
    run = train(
        *small_run, f"system={system}", "limit=60", f"model.name={tiny('xlm-roberta')}", "head=flat"
    )
    np.testing.assert_allclose(
        persuasion.load(run.path).score(TEXTS), run.scores("test").values, atol=1e-6
    )


def test_a_real_pretrained_model_learns_and_loads():
    run = train(*QUICK, "model=minilm", "recipe=small", "limit=64", "epochs=3")
    losses = [epoch["loss"] for epoch in run.result["history"]]
    assert losses[2] < losses[1] < losses[0]
    np.testing.assert_allclose(
        persuasion.load(run.path).score(TEXTS), run.scores("test").values, atol=1e-5
    )


def test_a_decoder_trains_and_loads_in_4_bits(small_run, tiny):
    run = train(*small_run, f"model.name={tiny('llama')}", "model.quantize=true", "limit=60")
    model = persuasion.load(run.path)
    assert run.result["identity"]["training"]["quantized"]
    assert any(type(layer).__name__ == "Linear4bit" for layer in model.system.model.modules())
    np.testing.assert_allclose(model.score(TEXTS), run.scores("test").values, atol=1e-4)


@pytest.mark.parametrize("name", ["out.json", "out.jsonl", "out.csv"])
def test_each_output_format_scores_as_the_run_did(members, name):
    cli("predict", members[1].path, TEST_FILE, "-o", name, "--no-ancestors", "--probabilities")
    assert (
        f"f1_h={members[1].headline['hF1']:.5f}" in cli("evaluate", "-g", TEST_FILE, "-p", name).out
    )
    for example in persuasion.read_examples(name, need_text=False):
        assert list(example.labels) == persuasion.semeval().most_specific(example.labels)


def test_standard_input_takes_one_text_a_line(members):
    process = start("predict", members[1].path, stdin=subprocess.PIPE)
    out, _ = process.communicate('first, with a comma\n\n"second\n')
    rows = [json.loads(line) for line in out.splitlines()]
    assert [(row["id"], row["text"]) for row in rows] == [
        ("1", "first, with a comma"),
        ("2", ""),
        ("3", '"second'),
    ]


def test_input_is_taken_a_chunk_at_a_time(members):
    examples = (Example(str(number), "text", None) for number in range(10**9))
    next(label_stream(persuasion.load(members[0].path), examples, Options()))
    assert next(examples).id == "1024"


def test_a_text_is_drawn_as_its_part_of_the_hierarchy(members):
    taxonomy = persuasion.Taxonomy({"A": ["x", "y"], "B": ["y", "z"]})
    scores = {"A": 0.9, "B": 0.1, "x": 0.3, "y": 0.75, "z": 0.0}
    prediction = persuasion.Prediction(["A", "B", "x", "y"], ["x", "y"], scores)
    assert (
        draw(taxonomy, prediction) == "A     0.90\n├─ y  0.75\n└─ x  0.30\nB     0.10\n└─ y  0.75"
    )

    out = cli("predict", members[1].path, "--text", TEXTS[0]).out
    assert out.strip() == draw(
        members[1].taxonomy, persuasion.load(members[1].path).predict(TEXTS[0])
    )


def test_a_category_without_a_technique_is_named_as_that(members):
    model, levels = members[1].path, {"Logos": 0.0, "Doubt": 0.0}
    levels = dict.fromkeys(members[1].taxonomy.labels, 1.0) | levels
    prediction = persuasion.load(model).with_threshold(levels).predict(TEXTS[0])
    assert prediction.most_specific == ["Logos", "Doubt"]
    assert prediction.to_dict()["bare_categories"] == ["Logos"]
    for shown in (draw(members[1].taxonomy, prediction), prediction._repr_html_()):
        (line,) = (line for line in shown.splitlines() if "only a category" in line)
        assert "Logos" in line and "Doubt" not in line


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet", "xlsx"])
def test_a_file_of_predictions_names_bare_categories_and_reads_back(members, ending):
    write_rows("in.csv", [{"text": "!!!", "bare_categories": "mine"}, {"text": TEXTS[0]}])
    levels = ["--threshold=1", "--threshold=Logos=0", "--threshold=Doubt=0", "--no-ancestors"]
    cli("predict", members[1].path, "in.csv", *levels, "-o", output := f"out.{ending}")
    (_, wordless), (_, labelled) = Rows(output, persuasion.FileLayout())
    assert wordless["bare_categories (yours)"] == "mine" and not wordless.get("bare_categories")
    assert "Logos" in labelled["bare_categories"] and "Doubt" not in labelled["bare_categories"]
    assert set(list(persuasion.read_examples(output))[-1].labels) == {"Logos", "Doubt"}


def test_bad_input_overwrites_nothing(members):
    Path("in.jsonl").write_text('{"text": "fine"}\n' * 2000 + "{broken")
    Path("out.json").write_text("precious")
    assert "line 2001" in refusal(
        "predict", members[0].path, "in.jsonl", "-o", "out.json", "--overwrite"
    )
    assert "is the input" in refusal("predict", members[0].path, "in.jsonl", "-o", "in.jsonl")
    assert Path("out.json").read_text() == "precious" and not list(Path().glob(".*partial"))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda d: d.update(format=99), "Upgrade persuasion"),
        (lambda d: d.pop("thresholds"), "damaged"),
        (lambda d: d["settings"]["style"].update(_target_="builtins.print"), "--trust-code"),
        (
            lambda d: d["settings"]["style"].update(_target_="persuasion.data.styles.re.compile"),
            "--trust-code",
        ),
        (lambda d: d["settings"]["model"].update(trust_remote_code=True), "--trust-code"),
    ],
)
def test_a_model_that_is_newer_damaged_or_runs_other_code_is_refused(members, change, expected):
    description = read_rows(path := members[0].model / "persuasion.json")
    change(description)
    write_rows(path, description)
    assert expected in refusal("predict", members[0].path, "--text", "x")


def votes_of(members, split):
    return sum(run.predicted(split)[1].astype(int) for run in members)


@pytest.mark.parametrize("votes", [1, 2, 3])
def test_a_label_needs_k_votes_and_the_ensemble_predicts_alike(members, votes):
    expected = votes_of(members, "test") >= votes
    cli("ensemble", *(run.path for run in members), "-o", "vote", "--votes", votes)
    shutil.rmtree("runs")

    assert np.array_equal(persuasion.Run.open("vote").predicted("test")[1], expected)
    assert np.array_equal(persuasion.load("vote").judge(TEXTS)[1], expected)


def test_k_is_chosen_on_validation_with_no_model_in_memory(members):
    from persuasion.scoring.metrics import micro

    line = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "persuasion.ensemble",
        *(run.path for run in members),
        "-o",
        "vote",
    ]
    assert "torch" not in subprocess.run(line, capture_output=True, text=True, check=True).stderr

    gold, votes = members[0].gold("validation")[1], votes_of(members, "validation")
    assert persuasion.Run.open("vote").result["votes"] == max(
        [3, 2, 1], key=lambda k: micro(gold, votes >= k).f1
    )


def test_the_mean_matches_members_by_id_and_label(members):
    expected = np.mean([run.scores("test").values for run in members], axis=0)
    scores = members[1].scores("test")
    Scores(scores.ids[::-1], scores.labels[::-1], scores.values[::-1, ::-1]).save(
        members[1].path / "scores/test.parquet"
    )

    cli("ensemble", *(run.path for run in members), "-o", "mean", "--method", "mean")

    np.testing.assert_allclose(
        persuasion.Run.open("mean").scores("test").values, expected, atol=1e-6
    )
    np.testing.assert_allclose(persuasion.load("mean").score(TEXTS), expected, atol=1e-6)


def test_an_ensemble_refuses_a_mismatch_and_a_folder_in_use(members):
    paths = [run.path for run in members]
    fewer = train(*QUICK, "system=constant", "limit=50")
    assert "ids of" in refusal("ensemble", *paths, fewer.path, "-o", "vote")
    assert "takes 1 to 3" in refusal("ensemble", *paths, "-o", "vote", "--votes", 4)
    assert "result.json" in refusal("ensemble", *paths, "runs", "-o", "vote")
    assert "already holds" in refusal("ensemble", *paths, "-o", fewer.path)

    gold = read_rows(path := paths[1] / "gold/test.json")
    write_rows(path, [row | {"labels": []} for row in gold])
    assert "different gold labels" in refusal("ensemble", *paths, "-o", "vote")
    assert not Path("vote").exists() and len(runs()) == 4


@pytest.mark.parametrize("emulated", [True, False])
def test_a_model_of_bf16_computes_in_it_only_where_that_is_fast(small_run, monkeypatch, emulated):
    run = train(*small_run, "epochs=1", "precision=bf16")
    monkeypatch.setattr("persuasion.execution.hardware.emulates_bf16", lambda: emulated)
    texts = ["Wake up, they are lying to you!", "The library opens at nine."]
    own, fp32, bf16 = (
        persuasion.load(run.path, precision=one).score(texts) for one in (None, "fp32", "bf16")
    )
    assert (own == (fp32 if emulated else bf16)).all() and 0 < abs(fp32 - bf16).max() < 0.02
