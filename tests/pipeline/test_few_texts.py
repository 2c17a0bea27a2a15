"""By default, a tiny corpus gets a method that suits it, and all its texts are trained on."""

import numpy as np
import pytest
import torch
from helpers import cli, read_rows, refusal, runs, train, write_rows
from sklearn.linear_model import LogisticRegression

import persuasion
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import Example, Split
from persuasion.data.taxonomy import Taxonomy
from persuasion.pipeline.recipes import with_recipe, with_recipes
from persuasion.training import linear_probe
from persuasion.training.encoding import EncodedSplit

WORDS = {"Doubt": "who can trust", "Smears": "they are liars", "Slogans": "yes we will"}


def file_of(per_label, name="tiny.json"):
    rows = [
        {"text": f"{words} {number}", "labels": [label]}
        for number in range(per_label)
        for label, words in WORDS.items()
    ]
    return write_rows(name, rows)


def chosen(*overrides):
    settings = with_recipe(persuasion.compose(*overrides), Corpora())
    return settings.recipe.name, settings.refit


@pytest.fixture
def bare(tiny):
    return [f"data.train={file_of(8)}", f"model.name={tiny()}", "tracking=false"]


def test_the_method_follows_the_size_of_the_corpus():
    by_size = [chosen(f"data.train={file_of(size)}") for size in (2, 8, 32, 128)]
    assert by_size == [("probe", True), ("probe", True), ("few", True), ("small", False)]

    data = f"data.train={file_of(32)}"  # so that naming the recipe trains nothing again
    taken = with_recipe(persuasion.compose(data), Corpora())
    assert taken.recipe == persuasion.compose(data, "recipe=few").recipe


def test_a_sweep_s_cells_are_validated_alike():
    data = f"data.train={file_of(8)}"
    for other, recipe in (("system=tfidf", "probe"), ("loss=weighted", "small")):
        cells = [persuasion.compose(data), persuasion.compose(data, other)]
        plain, _ = with_recipes(cells, Corpora())
        assert (plain.recipe.name, plain.refit) == (recipe, False)


def test_what_the_user_sets_is_honoured():
    data = f"data.train={file_of(8)}"
    for own in ("epochs=3", "lr=1e-4", "head=hierarchical", "loss=weighted", "recipe.warmup=0.2"):
        assert chosen(data, own) == ("small", False)
    assert chosen(data, "recipe=auto") == ("probe", True)
    assert chosen(data, "limit=4") == chosen("data=demo") == ("small", False)
    for own in (f"data.validation={file_of(1, 'own.json')}", "refit=false", "fold=0"):
        assert chosen(data, own) == ("probe", False)


def test_a_tiny_corpus_is_trained_on_whole_and_validated_out_of_fold(bare):
    said = cli("train", *bare).err
    assert all(words in said for words in ("recipe=probe", "refit=true", "data.test=none"))
    run = persuasion.find_run("best")
    assert run.record.data.train_examples + run.record.splits["test"].examples == 24
    folds = [persuasion.find_run(name) for name in run.record.refit.folds]
    of_folds = np.concatenate([fold.scores("validation").values for fold in folds])
    assert (run.scores("validation").values == of_folds).all()
    assert all(fold.record.splits["validation"].also_in_train == 0 for fold in folds)

    assert "Doubt" in persuasion.load(run.path).predict("who can trust 99").labels
    for again in (bare, [*bare, "recipe=probe", "folds=3", "refit=true"]):
        assert "Training on" not in cli("train", *again).err
    assert "Training on" not in cli("train", "--from", run.path / "config.yaml").err


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_classifier_learns_labels_that_have_one_or_two_texts(tiny):
    texts = ["who can trust", "they are liars", "they are all liars", "yes we will"]
    labels = ["doubt", "smear", "smear", "slogan"]
    classifier = persuasion.Classifier(f"model.name={tiny()}", tracking=False).fit(texts, labels)
    assert classifier.run_.record.data.train_examples == 4
    assert classifier.predict(texts).tolist() == labels


def test_a_corpus_that_began_under_the_earlier_default_is_not_trained_again(bare):
    earlier = train(*bare, "recipe=small")
    assert chosen(*bare) == ("probe", True)  # today, `small` is a choice

    result = read_rows(earlier.path / "result.json")
    del result["data"]["texts_per_label"]
    write_rows(earlier.path / "result.json", result)
    assert train(*bare).path == earlier.path and len(runs()) == 1
    assert chosen(*bare, "seed=1") == chosen(*bare, "fold=1") == ("small", False)
    assert chosen(f"data.train={file_of(7, 'other.json')}") == ("probe", True)


def test_fine_tuning_goes_on_from_the_probe_with_either_head(bare):
    probed = train(*bare, "recipe=probe").scores("test").values
    barely_tuned = train(*bare, "recipe=probe", "head=flat", "epochs=1", "lr=1e-9")
    assert barely_tuned.record.training["updates"] == 2
    assert barely_tuned.scores("test").values == pytest.approx(probed, abs=1e-3)


def test_what_a_probe_cannot_use_is_refused(bare):
    assert "recipe=small" in refusal("train", *bare, "recipe=probe", "head=dag")
    assert "set epochs" in refusal("train", *bare, "recipe=probe", "loss=asymmetric")
    assert "epochs=0" in refusal("train", *bare, "epochs=0")


def test_the_probe_is_scikit_learn_s_regression_and_ignores_what_was_not_judged(monkeypatch):
    monkeypatch.setattr(linear_probe, "BIAS_PENALTY", 0.0)
    random = np.random.default_rng(0)
    vectors = random.normal(1, 1, (40, 6))
    vectors *= 7 / np.linalg.norm(vectors, axis=1, keepdims=True)
    targets, is_judged = vectors[:, :2] > vectors[:, 2:4], random.random((40, 2)) > 0.2
    split = Split.of(Example(str(row), "", ()) for row in range(40))
    taxonomy = Taxonomy({"a": (), "b": ()})
    examples = EncodedSplit(split, taxonomy, [], [], targets, None, is_judged.astype(np.float32))
    weight, bias = linear_probe.logistic_regression(torch.tensor(vectors), examples, 4.0)

    scaled = vectors / np.sqrt(vectors.var(axis=0).sum())
    for label, rows in enumerate(is_judged.T):
        theirs = LogisticRegression(C=4, tol=1e-8).fit(scaled[rows], targets[rows, label])
        ours = vectors @ weight[label].numpy() + bias[label].item()
        assert ours == pytest.approx(theirs.decision_function(scaled), abs=1e-3)


def test_one_label_a_text_is_kept_so_and_a_tiny_validation_is_named():
    own = [f"data.train={file_of(8)}", "data.taxonomy=infer"]
    for words, rule in ((own, "single"), (own[:1], "global"), ([*own, "threshold=fine"], "fine")):
        assert with_recipe(persuasion.compose(*words), Corpora()).threshold["name"] == rule
    assert "add folds=3 refit=true" in cli("train", *own, "system=tfidf", "tracking=false").err
