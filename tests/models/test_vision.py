"""`vision=siglip`, with every other part."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from drawing import COLOURS, coloured_table
from helpers import NO_DROPOUT, assert_same_weights, cli, read_rows, refusal, runs, train
from PIL import Image

import persuasion
from persuasion import FileLayout, read_examples
from persuasion.models.vision import Siglip


@pytest.fixture
def blind(tiny):
    coloured_table("train.json", 24), coloured_table("val.json", 8, 24)
    data = ["data.train=train.json", "data.validation=val.json", "data.image_column=image"]
    sizes = ["batch_size=8", "epochs=4", "lr=3e-2", "threshold=fine"]
    return [f"model.name={tiny()}", "tracking=false", *data, *sizes]


@pytest.fixture
def seeing(blind, siglip):
    return [*blind, "vision=siglip", f"vision.model={siglip}"]


@pytest.fixture
def encoded(monkeypatch):
    names, encode = [], Siglip.__call__

    def counting(self, pictures, device):
        names.extend(picture.name for picture in pictures)
        return encode(self, pictures, device)

    monkeypatch.setattr(Siglip, "__call__", counting)
    return names


def validation():
    return list(read_examples("val.json", layout=FileLayout(image_column="image")))


def test_it_learns_what_only_the_picture_shows_and_travels(seeing, blind, encoded):
    run = train(*seeing, "head=evidence")
    assert run.headline["hF1"] == 1 > train(*blind).headline["hF1"]
    assert run.result["axes"]["vision"] == "siglip"
    train(*seeing, "seed=1", "style=blank", "model.freeze=1")
    assert len(encoded) == len(set(encoded)) == 32

    model = persuasion.load(shutil.copytree(run.model, "copy"))
    np.testing.assert_allclose(model.score(validation()), run.scores("validation").values, 0, 1e-5)
    cli("predict", "copy", "val.json", "--image-column", "image", "--no-ancestors", "-o", "o.json")
    assert [row["labels"] for row in read_rows("o.json")[:2]] == [[x] for x in COLOURS.values()]
    assert "image" in refusal("predict", "copy", "--text", "look")
    assert "needs images" in refusal("export", "copy", "--to", "onnx", "-o", "out")


def test_the_hash_covers_the_images_content_and_the_cache_changes_nothing(seeing, blind):
    first, text_only = train(*seeing), train(*blind)
    uncached = train(*seeing, "cache_gb=0", "output_dir=uncached")
    np.testing.assert_allclose(*(r.scores("validation").values for r in (first, uncached)), 0, 1e-3)
    Image.new("RGB", (32, 32), "green").save("img/3.png")
    second = train(*seeing)
    assert first.hash != second.hash and second.result["reused_from"] is None
    assert train(*blind).result["training_key"] == text_only.result["training_key"]


@pytest.mark.slow
def test_it_is_an_axis_of_sweeps_ensembles_and_reports(blind, siglip):
    Path("conf/vision").mkdir(parents=True)
    config = f"name: tiny\n_target_: persuasion.models.vision.Siglip\nmodel: {siglip}\n"
    Path("conf/vision/tiny.yaml").write_text(config)
    grid = ["vision=none,tiny", "folds=2", "fold=all", "ensemble.method=mean"]
    cli("train", "--config-dir", "conf", "-m", *blind, *grid)
    (mean,) = [run for run in runs() if run.is_ensemble]
    assert mean.result["axes"]["vision"] == "tiny"
    assert len(runs()) == 5 and len(persuasion.load(mean.path).predict(validation())) == 8
    cli("report", "grid", "-o", "report")
    assert "vision" in Path("report/report.md").read_text(encoding="utf-8")


def test_a_model_that_sees_teaches_and_is_taught(seeing, blind):
    teacher = train(*seeing)
    only_the_teacher = [f"model.teacher={teacher.path}", "model.teacher_share=1", "seed=1"]
    coloured_table("more.json", 6, 40)
    student = train(*seeing, *only_the_teacher, "data.unlabelled=more.json")
    assert student.headline["hF1"] == 1
    assert train(*seeing, f"model.teacher={train(*blind).path}").headline["hF1"] > 0.9

    # A student that does not see is another run when its teacher's pictures change.
    first = train(*blind, *only_the_teacher)
    Image.new("RGB", (32, 32), "green").save("img/3.png")
    assert train(*blind, *only_the_teacher).result["training_key"] != first.result["training_key"]
    assert "needs an image" in refusal("train", *blind, *only_the_teacher, "data.augment=memes")


def test_what_cannot_see_says_so_before_training(seeing):
    assert "reads only text" in refusal("train", *seeing, "system=tfidf")
    assert "data.image_column" in refusal("train", *seeing, "data.augment=memes")
    assert not runs()


@pytest.mark.slow
def test_two_ranks_and_a_refit(seeing):
    cli("train", *seeing, *NO_DROPOUT, "devices=2", "output_dir=two")
    assert_same_weights(train(*seeing, *NO_DROPOUT), runs("two")[0], 1e-3)
    refitted = persuasion.load(train(*seeing, "folds=2", "refit=true").path)
    assert [prediction.most_specific for prediction in refitted.predict(validation()[:1])] == [
        ["Smears"]
    ]
