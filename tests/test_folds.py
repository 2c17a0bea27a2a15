"""Cross-validation, and ensembles that are chosen on out-of-fold scores."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, refusal, runs, train

import persuasion
from persuasion.scoring import thresholds
from persuasion.scoring.blending import RULES, Evidence, cross_fitted
from persuasion.scoring.stacking import Stack
from persuasion.scoring.voting import Mixer

QUICK = ["data=demo", "tracking=false"]
CORPUS = persuasion.load_corpus(persuasion.compose("data=demo").data)
TEXTS = list(CORPUS.evaluation["test"].texts)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    grid = ["system=tfidf,constant", "folds=3", "fold=all", "ensemble.method=stack"]
    cli("train", *QUICK, *grid, "ensemble.threshold=gated", f"output_dir={folder}")
    return folder


@pytest.fixture
def folds(swept):
    shutil.copytree(swept, "runs")
    return [run for run in runs() if run.name.startswith("tfidf")]


def test_folds_become_one_predictor_with_thresholds_from_out_of_fold_scores(folds):
    cli("ensemble", *(run.path for run in folds), "-o", "mean", "--threshold", "fine")

    made = persuasion.Run.open("mean")
    ids, gold = made.gold("validation")
    assert sorted(ids) == sorted([*CORPUS.train.ids, *CORPUS.validation.ids])
    assert made.result["splits"]["validation"]["examples"] == len(ids)
    held_out = np.concatenate([run.scores("validation").values for run in folds])
    np.testing.assert_array_equal(made.scores("validation").values, held_out)
    chosen = thresholds.fine(made.taxonomy, held_out, gold)
    assert list(made.result["thresholds"].values()) == chosen.tolist()

    expected = np.mean([run.scores("test").values for run in folds], axis=0)
    np.testing.assert_allclose(made.scores("test").values, expected, atol=1e-6)
    np.testing.assert_allclose(persuasion.load("mean").score(TEXTS), expected, atol=1e-6)


def test_a_sweep_stacks_two_systems_and_the_stack_predicts_alike(folds):
    (made,) = (run for run in runs() if run.result["kind"] == "ensemble")
    scores, labels = persuasion.load(made.path).judge(TEXTS)

    np.testing.assert_allclose(scores, made.scores("test").values, atol=1e-5)
    assert np.array_equal(labels, made.predicted("test")[1])
    tfidf, constant = np.mean(made.result["stack"]["weights"], axis=1)
    assert tfidf > 5 * abs(constant)
    cli("report", "grid")
    assert "stack of 6" in Path("reports/grid/report.md").read_text()


def test_folds_that_overlap_or_differ_in_members_are_refused(folds):
    paths = [run.path for run in folds]
    other = train(*QUICK, "system=tfidf", "folds=2", "fold=0")
    assert "overlap" in refusal("ensemble", *paths, other.path, "-o", "new")
    constant = next(run for run in runs() if run.name.startswith("constant"))
    assert "different members" in refusal("ensemble", *paths, constant.path, "-o", "new")
    assert "mean or stack" in refusal("ensemble", *paths, "-o", "new", "--votes", 2)
    assert not Path("new").exists()


@pytest.mark.parametrize(("method", "rule"), [("stack", "global"), ("mean", "per_class")])
def test_a_fold_s_own_labels_do_not_reach_its_predictions(method, rule):
    random, taxonomy = np.random.default_rng(0), CORPUS.taxonomy
    pooled = random.random((2, 90, 28), dtype=np.float32)
    gold, folds = taxonomy.close(pooled[0] > 0.9), np.arange(90) % 3
    changed = np.where((folds == 0)[:, None], taxonomy.close(pooled[0] < 0.3), gold)

    first, second = (
        cross_fitted(Mixer(method, [0, 1]), RULES[rule], Evidence(taxonomy, pooled, one), folds)[1]
        for one in (gold, changed)
    )

    assert np.array_equal(first[folds == 0], second[folds == 0])
    assert not np.array_equal(first[folds == 1], second[folds == 1])


def test_a_stack_learns_which_system_knows_which_label():
    random = np.random.default_rng(0)
    gold = random.random((3000, 2)) < 0.3
    scores = random.uniform(0.05, 0.95, (2, 3000, 2)).astype(np.float32)
    for label in range(2):
        scores[label, :, label] = np.where(gold[:, label], 0.9, 0.1)

    stack = Stack.fit(scores, gold)

    assert np.array_equal(stack(scores) > 0.5, gold)
    assert not stack(np.zeros((2, 1, 2), dtype=np.float32)).any()
