"""Every shipped system, head and wrapper goes through fit, save, load and score."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, train, write_rows
from hypothesis import given
from hypothesis import strategies as st
from marked import rows
from PIL import Image
from sklearn.feature_extraction.text import TfidfVectorizer

import persuasion
from persuasion.base.files import CONF
from persuasion.config.sweep_options import ENSEMBLE_METHODS
from persuasion.systems.tfidf import Tfidf


def shipped(group):
    return [f"{group}={path.stem}" for path in sorted((CONF / group).glob("*.yaml"))]


@pytest.fixture
def fitted(tiny, tiny_ner, tiny_nli, siglip, api):
    """Each text has spans and a picture, and one of validation is long enough for windows."""
    examples = rows(30)
    examples[-1]["text"] += " the hat is on." * 30
    for number, row in enumerate(examples):
        row["image"] = f"{number}.png"
        Image.new("RGB", (16, 16), (8 * number, 0, 0)).save(row["image"])
    Path("t.yaml").write_text("home: [pets, drink]")
    files = {"train": examples[:22], "validation": examples[22:], "test": examples[22:]}
    common = [f"data.{name}={write_rows(f'{name}.json', rows)}" for name, rows in files.items()]
    common += ["data.taxonomy=t.yaml", "data.image_column=image", "data.keep_copies=true"]
    common += [f"model.name={tiny()}", "model.max_length=32", "epochs=1", "tracking=false"]
    tiny_parts = {
        "fralak": [f"system.embedder={tiny()}", f"system.ner={tiny_ner}", "system.max_length=32"],
        "zeroshot'": [f"system.model={tiny_nli}"],
        "zeroshot-fast": [f"system.model={tiny()}"],
        "prompted": ["system.model=mock", "system.examples=1"],
        "siglip": [f"vision.model={siglip}"],
    }

    api.usual = lambda text: {"content": "pets" if "cat" in text[-40:] else "none", "hang": 0}

    def fit(*choices):
        overrides = [
            override
            for word, tiny_overrides in tiny_parts.items()
            if word in str(choices)
            for override in tiny_overrides
        ]
        return train(*common, *choices, *overrides)

    return fit


def wrapped(fit, wrapper):
    members = [fit("head=evidence"), fit("system=tfidf")]
    if wrapper == "onnx":
        cli("export", members[0].path, "--to", "onnx", "-o", "model")
        return members[0]
    cli("ensemble", *(run.path for run in members), "--method", wrapper, "-o", "ensemble")
    return persuasion.Run.open("ensemble")


@pytest.mark.parametrize(
    "choice",
    [
        *(choice for group in ("system", "head", "style", "vision") for choice in shipped(group)),
        *ENSEMBLE_METHODS,
        pytest.param("onnx", marks=pytest.mark.slow),
    ],
)
def test_a_loaded_model_says_what_its_run_stored(fitted, choice):
    run = fitted(choice) if "=" in choice else wrapped(fitted, choice)
    if not Path("model").exists():
        shutil.copytree(run.model, "model")
    model, layout = persuasion.load("model"), persuasion.FileLayout(image_column="image")
    examples = list(persuasion.read_examples("test.json", run.taxonomy, layout))

    predictions = model.predict(examples, any_language=True)

    scores = [
        [prediction.probabilities[label] for label in run.taxonomy.labels]
        for prediction in predictions
    ]
    stored = run.record.decision.probabilities(run.scores("test").values)
    np.testing.assert_allclose(scores, stored, atol=1e-4)
    assert [prediction.labels for prediction in predictions] == run.taxonomy.decode(
        run.predicted("test")[1]
    )
    if run.record.span_labels:
        assert [[span[:3] for span in prediction.spans] for prediction in predictions] == [
            [span[:3] for span in spans] for spans in run.spans("test")
        ]


@given(st.lists(st.text("ab c\n\u00a0Б.", max_size=30), min_size=1, max_size=5))
def test_tfidf_has_the_features_of_scikit_learn_s_vectorizer(texts):
    train = ["ab ba cab", "Б. a\nb", "c c c"]
    system = Tfidf(persuasion.Settings(), persuasion.semeval())
    system.weighting.fit(system.counter.fit_transform(train))
    options = {"ngram_range": (2, 5), "lowercase": False, "sublinear_tf": True}
    expected = TfidfVectorizer(analyzer="char_wb", **options).fit(train).transform(texts)
    assert abs(system.weighting.transform(system._counts(texts)) - expected).max() < 1e-12
