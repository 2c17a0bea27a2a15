import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import TESTS, mlflow_runs, runs
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer
from tickets import tickets

import persuasion
from persuasion import Classifier

TREE = {"Problem": ["Billing", "Outage"], "Praise": []}
TABLE = pd.DataFrame(tickets(120, 5), index=range(500, 620))
TEXTS, LISTS = TABLE.text.tolist(), TABLE.labels.tolist()


def quick(**more):
    return Classifier("system=tfidf", "tracking=false", **more)


def test_every_form_of_the_same_data_is_one_run_and_is_answered_in_kind():
    matrix = MultiLabelBinarizer().fit_transform(LISTS)
    frame = pd.DataFrame(matrix, TABLE.index, ["Billing", "Outage", "Praise"])[
        ["Praise", "Billing", "Outage"]
    ]
    lists = quick(taxonomy=TREE).fit(TEXTS, LISTS)
    said = lists.predict(TEXTS)
    assert (
        lists.classes_.tolist() == ["Problem", "Billing", "Outage", "Praise"]
        and lists.score(TEXTS, LISTS) > 0.8
    )
    assert not any({"Problem", "Billing"} <= set(one) for one in said)
    assert quick(taxonomy=TREE).fit(TABLE).predict(TABLE) == said
    assert quick(taxonomy=TREE).fit(arrow := pa.table(TABLE), "labels").predict(arrow) == said
    flags = quick(taxonomy=TREE).fit(np.array(TEXTS)[:, None], matrix).predict(TABLE.text)
    assert flags.tolist() == [[int(name in one) for name in sorted(frame)] for one in said]
    framed = quick(taxonomy=TREE).fit(TABLE.text, frame)
    assert framed.predict(TABLE).equals(
        pd.DataFrame(flags, TABLE.index, sorted(frame))[frame.columns]
    )
    assert framed.predict_proba(TABLE)[:, 0].tolist() == lists.predict_proba(TEXTS)[:, 3].tolist()
    (run,) = runs()
    assert list(run.record.splits) == ["validation"] and run.record.data.train_examples == 108


@pytest.mark.parametrize("classes", [["none", "a > b", "1, 2"], [7, 0, 3], [True, False]])
def test_one_label_a_text_comes_back_as_it_was_given(classes):
    labels = [
        classes[0] if "invoice" in one else classes[-1] if "offline" in one else classes[1]
        for one in TEXTS
    ]
    fitted = quick().fit(TEXTS, pd.Series(labels))
    said, probabilities = fitted.predict(texts := [*TEXTS, ""]), fitted.predict_proba(texts)
    assert fitted.classes_.tolist() == sorted(classes) and said.dtype == fitted.classes_.dtype
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (
        fitted.score(TEXTS, labels) == pytest.approx(np.mean(said[:-1] == np.array(labels)))
        and np.mean(said[:-1] == np.array(labels)) > 0.9
    )


def test_scikit_learns_tools_take_it():
    base, folds = quick(taxonomy=TREE, system__c=3), KFold(2)
    assert clone(base).get_params() == base.get_params() and "system__c=3" in repr(base)
    pipeline = make_pipeline(FunctionTransformer(lambda table: table.text.str.upper()), base)
    scores = cross_val_score(pipeline, TABLE, LISTS, cv=folds, scoring=persuasion.hf1_scorer)
    scorer = make_scorer(persuasion.hf1, taxonomy=TREE)
    assert scores.min() > 0.6 and len(runs()) == 2
    matrix = MultiLabelBinarizer().fit_transform(LISTS)
    assert cross_val_score(pipeline, TABLE, matrix, cv=2, scoring=scorer).min() > 0.6
    search = GridSearchCV(base, {"system__c": [1e-4, 10], "calibrate": [False]}, cv=folds).fit(
        TEXTS, LISTS
    )
    assert (
        search.best_params_["system__c"]
        == 10
        == search.best_estimator_.run_.record.settings.system["c"]
    )
    assert pickle.loads(pickle.dumps(search)).predict(TEXTS) == search.predict(TEXTS)


@pytest.mark.slow
def test_fits_in_several_processes_are_runs_in_mlflow(tiny):
    folders = {"output_dir": Path("runs").resolve(), "config_dir": TESTS / "plugin" / "conf"}
    model = Classifier(f"model.name={tiny()}", "head=scaled", epochs=1, **folders)
    labels = ["yes" if "invoice" in one else "no" for one in TEXTS]
    apart = cross_val_score(model, TEXTS, labels, cv=2, n_jobs=2, error_score="raise")
    finished = [run.record.finished_at for run in runs()]
    assert cross_val_score(model, TEXTS, labels, cv=2).tolist() == apart.tolist()
    assert [run.record.finished_at for run in runs()] == finished and len(mlflow_runs()) == 2


def test_a_saved_model_has_probabilities_a_frame_and_a_drawing():
    fitted = quick(taxonomy=TREE).fit(TABLE)
    assert fitted.save("mine") == fitted.save("mine")
    model, table = (
        persuasion.load("mine"),
        pd.DataFrame({"text": ["<b>invoice refund", ""]}, ["a", "b"]),
    )
    probabilities, said = model.predict_proba(table), model.predict(table, spans=True)
    assert (
        probabilities[0] == pytest.approx(fitted.predict_proba(table)[0])
        and np.isnan(probabilities[1]).all()
    )
    frame = said.to_frame()
    assert frame.index.tolist() == ["a", "b"] and frame.most_specific["a"] == ["Billing"]
    np.testing.assert_allclose(frame[model.classes_], probabilities)
    assert (
        "&lt;b&gt;" in said[0]._repr_html_()
        and "<mark" in said._repr_html_()
        and "Skipped" in said._repr_html_()
    )
    with pytest.raises(persuasion.UserError, match="holds something else"):
        fitted.save("runs")


@pytest.mark.parametrize(
    ("texts", "labels", "words"),
    [
        (TEXTS, LISTS[1:], "120 texts, and labels for 119"),
        (TEXTS, [None, *LISTS[1:]], "Row 0"),
        (TEXTS, [["Biling"]] * 120, "Did you mean 'Billing'"),
        (TEXTS, np.ones((120, 2)), "Give a DataFrame"),
        ([1.5] * 120, LISTS, "Text 1"),
        ("a text", ["Billing"], "several texts"),
    ],
)
def test_bad_input_is_named_before_any_training(texts, labels, words):
    with pytest.raises(ValueError, match=words):
        (model := quick(taxonomy=TREE)).fit(texts, labels)
    with pytest.raises(NotFittedError):
        model.predict(TEXTS)
    assert not runs()


def test_one_label_a_text_may_be_a_parent_and_a_text_without_words_is_named():
    texts = [
        f"{word} x{n}"
        for n in range(30)
        for word in ("invoice", "broken", "thanks", "thanks a lot")
    ]
    labels = ["Billing", "Problem", " Praise", " Praise"] * 30
    taxonomy = {"Problem": ["Billing", "Outage"], "Praise": []}
    model = Classifier("system=tfidf", "tracking=false", taxonomy=taxonomy).fit(texts, labels)
    assert model.predict(texts).tolist() == labels
    with pytest.warns(match="nothing of 1 text"):
        assert model.predict([""]).tolist() == [" Praise"]
    with pytest.warns(match="Only validation has"):
        model.fit(texts[:2], labels[:2])
    with pytest.raises(ValueError, match="real list"):
        model.fit(texts[:2], ["['Billing']", "[]"])


@pytest.mark.parametrize("joined", ["Billing;Praise", "Billing|Praise", "Billing, Praise"])
def test_a_string_of_several_labels_is_not_taken_for_one_class(joined):
    labels = ["Billing", "Praise", joined] * 40
    with pytest.raises(ValueError, match="several labels"):
        quick().fit(TEXTS, labels)
    with pytest.raises(ValueError, match="several labels"):
        persuasion.hf1([["Billing"], ["Praise"]], ["Billing", joined])
    assert persuasion.hf1(labels, labels, taxonomy=labels[:3]) == 1


def test_a_folder_of_configs_stays_with_a_clone_a_pickle_and_a_saved_model():
    folder = TESTS / "plugin" / "conf"
    assert persuasion.compose("head=scaled", config_dir=str(folder)).head["name"] == "scaled"
    model = Classifier("system=priors", tracking=False, tags=["é"], note='a, "b"')
    model = clone(model.set_params(config_dir=folder)).fit(TEXTS, LISTS)
    assert (model.run_.tags, model.run_.note) == (["é"], 'a, "b"') and "config_dir" in repr(model)
    assert pickle.loads(pickle.dumps(model)).get_params()["config_dir"] == folder
    saved = persuasion.load(model.save("mine"), trust_code=True)
    assert saved.predict_proba(TEXTS[:1]) == pytest.approx(model.predict_proba(TEXTS[:1]))
    with pytest.raises(persuasion.UserError, match="no folder"):
        persuasion.compose(config_dir="absent")


def test_an_answer_has_no_parent_that_fit_was_never_given():
    vague = [
        "threshold=fixed",
        "threshold.value=0.7",
        "system=constant",
        "system._target_=own_parts.Priors",
    ]
    lists = [
        [["Billing"], ["Outage"], ["Billing"], ["Outage"], ["Praise"]][n % 5] for n in range(120)
    ]
    model = quick(overrides=vague, taxonomy=TREE).fit(TEXTS, lists)
    assert model.model_.predict(TEXTS[0]).labels == ["Problem"]
    assert model.predict(TEXTS[:1]) == [[]]
    assert model.fit(TEXTS, [*lists[:-1], ["Problem"]]).predict(TEXTS[:1]) == [["Problem"]]


@pytest.mark.parametrize("as_frame", [False, True])
def test_two_label_columns_can_be_scored_by_their_ranking(as_frame):
    flags = pd.DataFrame({name: [name in row for row in LISTS] for name in TREE["Problem"]})
    flags = flags.astype(int) if as_frame else flags.to_numpy(int)
    model = quick().fit(TEXTS, flags)
    expected = roc_auc_score(flags, model.predict_proba(TEXTS))
    assert get_scorer("roc_auc")(model, TEXTS, flags) == pytest.approx(expected)
    assert cross_val_score(model, TEXTS, flags, cv=2, scoring="roc_auc").min() > 0.8
