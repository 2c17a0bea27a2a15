"""With no option set, training does the right thing or stops."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from drawing import coloured_table
from helpers import cli, read_rows, refusal, runs, train, write_rows

import persuasion
from persuasion.corpora.loading import Corpora
from persuasion.data.styles import writes_breaks
from persuasion.pipeline.recipes import with_recipe
from persuasion.pipeline.training_plan import TrainingPlan

PATH = "C:\\new\\notes.txt"
TFIDF = ["system=tfidf", "data.taxonomy=infer", "tracking=false"]


def recipe_for(*overrides):
    return with_recipe(persuasion.compose(*overrides), Corpora()).recipe


def table(count, text="text {}"):
    rows = [{"text": text.format(n), "labels": [["Doubt", "Smears"][n % 2]]} for n in range(count)]
    return f"data.train={write_rows(f'{count}.json', rows)}"


def test_the_default_recipe_follows_the_corpus():
    small, paper = (persuasion.compose(f"recipe={name}").recipe for name in ("small", "paper"))
    assert recipe_for(table(300)) == recipe_for(table(300), "epochs=99") == small
    assert recipe_for(large := table(8000)) == recipe_for(large, "folds=2", "fold=0") == paper
    assert recipe_for("data=semeval2024", "limit=32") == paper
    assert recipe_for(table(300), "recipe=paper") == paper
    assert recipe_for(table(300), "lr=1e-4", "epochs=3", "batch_size=8") == paper
    own = recipe_for(table(300), "recipe.pooling=native", "recipe.warmup=0.3")
    assert own == replace(small, pooling="native", warmup=0.3)


def test_a_run_says_which_recipe_it_took_and_is_that_recipe_s_run(tiny):
    own = [table(40), f"model.name={tiny()}", "epochs=1", "tracking=false"]
    assert "10 updates" in cli("train", *own).err
    assert runs()[0].result["axes"]["recipe"] == "small"
    for again in (
        own,
        [*own, "recipe=small"],
        ["-m", *own],
        ["--from", runs()[0].path / "config.yaml"],
    ):
        assert "Training on" not in cli("train", *again).err


@pytest.mark.parametrize("sweep", ["table2", "table3", "table4", "table5"])
def test_the_papers_sweeps_have_the_paper_s_recipe_on_any_corpus(sweep, tiny):
    narrow = ["model=minilm", f"model.name={tiny()}", "style=raw", "head=dag", "loss=asymmetric"]
    out = cli("train", f"sweeps={sweep}", "data=demo", *narrow, "dry_run=true").out
    assert "-paper-" in out and "-small-" not in out


@pytest.mark.parametrize(
    ("text", "written"),
    [
        *((one, True) for one in ("ONE\\nTWO", "me:\\n\\nyou", "it ends\\nand starts", "Q:\\nWhy")),
        *((one, False) for one in (PATH, "$\\nabla f$", "\\newcommand{a}", 'print("a\\n")', "no")),
        ("D:\\data\\new", False),
    ],
)
def test_written_line_breaks_are_told_from_paths_and_code(text, written):
    assert writes_breaks([text]) == written


def test_a_backslash_and_n_are_a_line_break_only_in_a_corpus_that_writes_it_so():
    paths, memes = table(30, f"open {PATH} {{}}"), table(31, "ONE\\nTWO {}")
    for data, expected in ((paths, f"open {PATH.lower()} "), (memes, "one two ")):
        plan = TrainingPlan(persuasion.compose(*TFIDF, data))
        assert plan.data.styled(plan.corpus.train).texts[0].startswith(expected)

    of_paths, of_memes = (persuasion.load(train(*TFIDF, data).path) for data in (paths, memes))
    assert of_paths.predict(PATH) != of_paths.predict("C: ew otes.txt")
    assert of_memes.predict("ONE\\nTWO") == of_memes.predict("ONE TWO")
    forced = train(*TFIDF, paths, "data.written_breaks=true")
    assert forced.path != of_paths.folder.parent

    write_rows("memes.json", [{"text": "OPEN\\nNOTES"}])  # a file to label is a corpus too
    row = json.loads(cli("predict", of_paths.folder, "memes.json", "--probabilities").out)
    assert row["probabilities"] == pytest.approx(
        of_paths.predict("OPEN NOTES").probabilities, abs=1e-5
    )
    assert row["text"] == "OPEN\\nNOTES"


def test_a_backbone_with_a_layer_missing_is_refused(small_run, tiny):
    config = Path(shutil.copytree(tiny(), "short"), "config.json")
    write_rows(config, read_rows(config) | {"num_hidden_layers": 3})
    assert "layer.2" in refusal("train", *small_run, "model.name=short") and not runs()


def test_pictures_that_nothing_reads_and_options_that_do_nothing_stop_the_run():
    rows = read_rows(coloured_table("pictures.json", 30))
    write_rows("pictures.json", [row | {"text": "a" * (n < 3)} for n, row in enumerate(rows)])
    own = [*TFIDF, "data.train=pictures.json"]
    assert "data.ocr" in refusal("train", *own, "data.image_column=image", "data.ocr=never")
    assert "image_column" in refusal("train", *own, "data.image_folder=img")
    assert "span_column" in refusal("train", *TFIDF, table(30), "data.span_column=marks")


def test_files_that_would_give_a_meaningless_score_are_refused():
    write_rows("blank.json", [{"text": "to be labelled", "labels": []}])
    assert "blank.json" in refusal("train", *TFIDF, table(30), "data.test=blank.json")

    rows = [{"id": n, "text": text, "labels": ["Doubt"]} for n, text in enumerate(["a", "b"])]
    write_rows("gold.json", rows)
    write_rows("shuffled.json", [row | {"id": 1 - row["id"]} for row in rows])
    assert "same id" in refusal("evaluate", "-g", "gold.json", "-p", "shuffled.json")


def test_telemetry_is_off_before_any_library_loads_unless_the_user_has_set_it():
    def switches(code, **own):
        environment = {k: v for k, v in os.environ.items() if "TELEMETRY" not in k} | own
        show = "print(os.environ['ORT_DISABLE_TELEMETRY'], hub.HF_HUB_DISABLE_TELEMETRY)"
        line = [sys.executable, "-c", f"import os, {code}; {show}"]
        return subprocess.run(line, env=environment, capture_output=True, text=True).stdout.split()

    hub = "huggingface_hub.constants as hub"
    assert switches(f"persuasion, {hub}") == switches(f"{hub}, persuasion") == ["1", "True"]
    on = {"ORT_DISABLE_TELEMETRY": "0", "HF_HUB_DISABLE_TELEMETRY": "0"}
    assert switches(f"persuasion, {hub}", **on) == ["0", "False"]
