"""An adapted model's figures stay honest, and its folder stays the user's."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, table, train
from safetensors.numpy import load_file, save_file
from tickets import as_cells, fill, tickets, write_csv

import persuasion


def quality(model, sheet="sheet.csv"):
    found = persuasion.estimate_shares(model, "posts.csv", labelled=sheet, by_hand=True)
    return {one["label"]: one for one in found.quality}


@pytest.fixture
def mine(posts, model):
    cli("sample", "posts.csv", "-n", 300, "-o", "all.csv")
    fill("all.csv", posts)
    write_csv("sheet.csv", table("all.csv")[:200])
    cli("adapt", model, "sheet.csv", "-o", "mine", "--threshold", 0.99)
    return persuasion.load("mine")


def test_a_threshold_moves_the_recall_of_an_adapted_model(mine):
    before, after = quality(mine), quality(mine.with_threshold({"Billing": 0.001}))
    assert before["Billing"]["recall"] < after["Billing"]["recall"] == 1
    assert after["Problem"]["recall"] == 1 and after["Outage"] == before["Outage"]


def test_an_overlapping_sheet_adds_to_an_adaptation_and_a_larger_one_makes_it_again(mine):
    write_csv("later.csv", table("all.csv")[190:])
    figures = json.loads(cli("adapt", "mine", "later.csv", "-o", "later", "--json").out)
    assert figures["texts"] == 100 and figures["ways"]["as it was"]["micro_f1"] > 0.7
    assert "starts again" in cli("adapt", "mine", "all.csv", "-o", "again").out


def test_a_model_that_is_level_with_the_constant_is_called_so(posts, model):
    rows = as_cells(posts[:200])
    write_csv(
        "noise.csv", [a | {"labels": b["labels"]} for a, b in zip(rows, rows[::-1], strict=True)]
    )
    said = cli("adapt", model, "noise.csv", "-o", "noise", "--threshold", 0.99).out
    assert "\nthe constant " in said and "not clearly better than the constant" in said
    write_csv("sound.csv", rows)
    assert "not clearly" not in cli("adapt", model, "sound.csv", "-o", "sound").out


def test_overwriting_keeps_the_user_s_files_and_passes_none_of_them_on(mine, model):
    own = [Path("mine", name) for name in ("sheet.csv", "weights/notes.txt", "original/a.txt")]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        shutil.copy("sheet.csv", path)
    for original in (model, "mine"):
        cli("adapt", original, "mine/sheet.csv", "-o", "mine", "--overwrite")
        assert all(path.read_bytes() == Path("sheet.csv").read_bytes() for path in own)
    cli("adapt", "mine", "all.csv", "-o", "shared")
    assert not [*Path("shared").rglob("*.csv"), *Path("shared").rglob("*.txt")]
    assert persuasion.load("shared").predict("invoice refund").labels


def test_cached_scores_go_by_the_weights_and_not_by_their_size_and_time(posts, model):
    def flagged():
        return persuasion.estimate_shares("copy", "posts.csv").whole.flagged.sum()

    shutil.copytree(model / "model", "copy")
    assert flagged() > 0.5
    was = (path := Path("copy/weights/tfidf.safetensors")).stat()
    arrays = load_file(path)
    save_file({k: -abs(v) if v.ndim == 2 else v for k, v in arrays.items()}, path)
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert path.stat().st_size == was.st_size
    said = persuasion.load("copy").predict([row["text"] for row in posts])
    assert flagged() == pytest.approx(np.mean([len(one.labels) for one in said]))


@pytest.mark.slow
def test_an_export_knows_the_texts_that_it_trained_on(tiny):
    data = write_csv("posts.csv", as_cells(tickets(100, 3)))
    words = [f"model.name={tiny()}", f"data.train={data}", "data.taxonomy=infer", "epochs=1"]
    run = train(*words, "tracking=false")
    cli("export", run.path, "--to", "onnx", "-o", "out")
    assert (
        quality("out", data)["Billing"]["labelled"]
        == quality(run.path, data)["Billing"]["labelled"]
        < 30
    )
    assert "has learnt from" in cli("evaluate", "-g", data, "-p", "out").err
    Path("out/seen.safetensors").unlink()
    assert "no record" in cli("evaluate", "-g", data, "-p", "out").err
