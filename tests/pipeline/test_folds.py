"""Cross-validation, and ensembles that are chosen on out-of-fold scores."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, read_rows, refusal, runs, train, write_rows

import persuasion
from persuasion.config import parts
from persuasion.config.settings import USUAL_METRIC
from persuasion.reports.resampling import interval_of
from persuasion.runs.groups import grouped
from persuasion.scoring import thresholds
from persuasion.scoring.mixing import Mixer, Stack
from persuasion.scoring.outcomes import cross_fit_ensemble, rule_of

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
        cross_fit_ensemble(
            Mixer(method, [0, 1]),
            rule_of(parts.shipped_part("threshold", rule), USUAL_METRIC),
            taxonomy,
            pooled,
            one,
            folds,
        )[1]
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


def test_seeds_do_not_narrow_the_interval_of_folds(folds):
    (one_seed,) = grouped(folds)
    cli("train", *QUICK, "system=tfidf", "folds=3", "fold=all", "seed=1,2")  # it has no randomness
    (three_seeds,) = grouped(run for run in runs() if run.name.startswith("tfidf"))

    assert len(three_seeds.runs) == 9
    assert interval_of(three_seeds, "validation") == pytest.approx(
        interval_of(one_seed, "validation")
    )


@pytest.mark.parametrize("released", [0, 3, 6], ids="{} runs of the first release".format)
def test_folds_are_grouped_by_the_data_s_content(released):
    rows = [{"text": f"text {n}", "labels": ["Doubt"] * (n % 2)} for n in range(60)]
    command = ["system=constant", "data.train=d.json", "folds=3", "fold=all", "tracking=false"]
    for version in (rows, rows[:-6]):
        write_rows("d.json", version)
        cli("train", *command)
    in_order = sorted(runs(), key=lambda run: run.result["finished_at"])
    for run in in_order[:released]:
        del run.result["data"]["folds"]
        write_rows(run.path / "result.json", run.result)

    found = {frozenset(group.runs) for group in grouped(runs())}

    assert found == {frozenset(in_order[:3]), frozenset(in_order[3:])}


def test_a_moved_file_s_folds_stay_together():
    rows = [{"text": f"text {n}", "labels": ["Doubt"] * (n % 2)} for n in range(60)]
    for fold, name in enumerate(("here.json", "there.json")):
        data = f"data.train={write_rows(name, rows)}"
        train("system=constant", data, "folds=2", f"fold={fold}", "tracking=false")
    assert [len(group.runs) for group in grouped(runs())] == [2]


@pytest.mark.parametrize("method", ["vote", "mean", "stack"])
def test_on_one_validation_split_no_method_is_scored_on_what_it_was_tuned_on(method):
    members = [train(*QUICK, "system=tfidf", f"system.c={c}", "keep=none").path for c in (1, 30)]
    found = []
    for name in ("first", "second"):
        cli("ensemble", *members, "-o", name, "--method", method, "--threshold", "per_class")
        found.append(persuasion.Run.open(name).predicted("validation")[1])
        for member in members:  # other labels for every fifth example
            gold = read_rows(member / "gold/validation.json")
            gold[::5] = [row | {"labels": list(CORPUS.taxonomy.labels)} for row in gold[::5]]
            write_rows(member / "gold/validation.json", gold)

    assert np.array_equal(found[0][::5], found[1][::5]) and not np.array_equal(*found)
