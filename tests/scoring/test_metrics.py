"""`metric=` and the threshold rules, from each choice to each headline."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import OWN_CONFIGS, cli, mlflow_runs, refusal, runs, train, write_rows
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn
from sklearn.calibration import calibration_curve
from strategies import label_sets, taxonomies

import persuasion
from persuasion.catalog.study import Study
from persuasion.scoring import intervals, thresholds
from persuasion.scoring.calibration import Calibration
from persuasion.scoring.objective import OBJECTIVES, Objective

TFIDF = ["system=tfidf", "data=demo", "limit=60", "tracking=false"]


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


@given(data=st.data(), taxonomy=taxonomies().filter(lambda one: len(one.leaves) > 1))
def test_each_metric_agrees_with_scikit_learn(data, taxonomy):
    rows = label_sets(taxonomy, min_size=9, max_size=9)
    gold, predicted = (taxonomy.encode(data.draw(rows)) for _ in "gp")
    leaves = [taxonomy.index[leaf] for leaf in taxonomy.leaves]

    def f1(average, labels=None):
        return sklearn.f1_score(gold, predicted, labels=labels, average=average, zero_division=0)

    expected = {
        "hF1": f1("micro"),
        "micro_f1": f1("micro", leaves),
        "macro_f1": f1("macro", leaves),
        "accuracy": sklearn.accuracy_score(gold, predicted),
    }
    for name, one in OBJECTIVES.items():
        assert one.measure(taxonomy, gold, predicted) == pytest.approx(expected[name])
        totals = one.tally(taxonomy, gold, predicted).sum(axis=0)
        assert one.of_totals(totals) == pytest.approx(expected[name])


def noisy(examples, shares, seed=0):
    """A flat taxonomy, calibrated scores, and their gold."""
    random = np.random.default_rng(seed)
    scores = random.beta(0.5, 0.5 / np.array(shares), (examples, len(shares))).astype(np.float32)
    taxonomy = persuasion.Taxonomy({f"{n:02}": [] for n in range(len(shares))})
    return taxonomy, scores, random.random(scores.shape) < scores


@pytest.mark.parametrize("name", OBJECTIVES)
def test_each_quick_interval_agrees_with_the_plain_bootstrap(name):
    taxonomy, scores, gold = noisy(600, [0.9, 0.5, 0.3])
    quick, plain = OBJECTIVES[name], Objective("own", OBJECTIVES[name].measure)
    found, expected = (intervals.interval(o, taxonomy, gold, scores > 0.4) for o in (quick, plain))
    assert found == pytest.approx(expected, abs=0.01)


def test_calibration_agrees_with_scikit_learn():
    _, scores, gold = noisy(500, [0.9, 0.2])
    found = Calibration.of(scores**2, gold)
    shares, means = calibration_curve(gold.ravel(), scores.ravel() ** 2, n_bins=10)
    np.testing.assert_allclose([found.shares, found.scores], [shares, means], atol=1e-6)
    assert found.brier == pytest.approx(sklearn.brier_score_loss(gold.ravel(), scores.ravel() ** 2))
    assert found.error > 3 * Calibration.of(scores, gold).error


def test_the_metric_picks_the_epoch_and_so_the_training(small_run):
    kept = {}
    for metric in OBJECTIVES:
        run = train(*small_run, "epochs=6", "lr=0.1", f"metric={metric}")
        scores = [epoch[f"validation_{metric}"] for epoch in run.result["history"]]
        kept[metric] = run.result["training"]["best_epoch"]
        assert kept[metric] == scores.index(max(scores)) + 1
        assert run.result["reused_from"] is None and {"hP", "hR", "hF1"} <= run.headline.keys()
    assert len(set(kept.values())) > 1


def test_a_training_that_no_metric_changes_serves_them_all():
    usual, macro = train(*TFIDF), train(*TFIDF, "metric=macro_f1")
    assert macro.result["reused_from"] == usual.name
    assert macro.result["thresholds"] != usual.result["thresholds"]
    assert macro.metrics["validation"]["macro_f1"] > usual.metrics["validation"]["macro_f1"]
    assert "different metrics" in refusal("ensemble", usual.path, macro.path, "-o", "vote")


def choices(folder, *metric):
    tfidf = [*OWN_CONFIGS, *TFIDF, *metric, f"output_dir={folder}"]
    cli("train", "-m", *tfidf, "system.c=1000", "threshold=fixed", "threshold.value=0.1,0.6")
    (kept,) = (run for run in runs(folder) if run.has_weights)
    cli("ensemble", *(run.path for run in runs(folder)), "-o", f"{folder}-vote")
    cli("report", "grid", "--runs", folder, "--no-baselines", "-o", f"{folder}-report")
    (best,) = (row for row in table(f"{folder}-report/results.csv") if row["best"] == "True")
    assert best["folders"] == kept.name == persuasion.find_run("best", folder).name
    cli("train", *tfidf, "threshold=fixed", "threshold.value=0.2,0.4", "trials=2")
    cli("train", *tfidf)
    (plain,) = (run for run in runs(folder) if run.result["axes"]["threshold"] == "global")
    return {
        "kept": kept.result["thresholds"]["Doubt"],
        "votes": persuasion.Run.open(f"{folder}-vote").result["votes"],
        "trial": float(Study.all_in(Path(folder))[0].best().overrides["threshold.value"]),
        "threshold": plain.result["thresholds"]["Doubt"],
    }


@pytest.mark.parametrize(
    ("eager", "careful"),
    [
        (["metric=macro_f1"], ["metric=accuracy"]),
        pytest.param(
            ["metric=f_beta", "metric.beta=9"],
            ["metric=f_beta", "metric.beta=0.01"],
            marks=pytest.mark.slow,
        ),
    ],
)
@pytest.mark.slow
def test_the_metric_picks_thresholds_votes_weights_and_the_search_s_winner(eager, careful):
    eager, careful = choices("eager", *eager), choices("careful", *careful)
    assert all(careful[key] > eager[key] for key in careful), (careful, eager)


@pytest.mark.parametrize(("metric", "title"), [("macro_f1", "macro-F1"), ("f_beta", "f_beta")])
@pytest.mark.slow
def test_the_metric_is_every_headline(metric, title, store):
    options = [*OWN_CONFIGS, *TFIDF[:-1], f"metric={metric}"]
    assert f"validation {title}" in cli("train", "-m", *options, "style=raw,all_lower").out
    first, second = runs()
    best = persuasion.find_run("best")
    assert f"chosen by {title}" in (best.model / "README.md").read_text()
    assert f"test {title}" in cli("ls").out
    assert {one.data.metrics[metric] for one in mlflow_runs()} == {
        r.headline[metric] for r in runs()
    }

    assert f"validation {title}" in cli("report", "grid").out
    rows = table("reports/grid/results.csv")
    assert [row["system"] for row in rows] == ["tfidf", "tfidf", "constant"]
    row = next(row for row in rows if row["folders"] == best.name)
    ends = [float(row[f"{metric}_{end}"]) for end in ("low", "high")]
    assert ends == pytest.approx(best.headline[f"{metric}_interval"], abs=0.005)

    files = [run.path / "predictions/test.json" for run in (first, second)]
    line = ["-g", first.path / "gold/test.json", "-p", files[0], "--compare", files[1]]
    found = json.loads(cli("evaluate", *line, "--metric", metric, *OWN_CONFIGS, "--json").out)
    difference = first.headline[metric] - second.headline[metric]
    assert found["comparison"]["value"] == pytest.approx(difference)
    (effect,) = table("reports/grid/effects.csv")
    assert abs(float(effect[f"{metric}_change"])) == pytest.approx(abs(difference))


def test_a_faulty_metric_stops_before_training():
    own = [*OWN_CONFIGS, *TFIDF, "metric=f_beta"]
    assert "one finite number" in refusal(
        "train", *own, "metric._target_=own_parts.careless_metric", "~metric.beta"
    )
    assert "name of its own" in refusal("train", *own, "metric.name=hF1")
    assert "cannot be searched" in refusal("train", *TFIDF, "metric=hF1,accuracy", "trials=2")
    assert not list(Path("runs").glob("tfidf*"))


@pytest.fixture
def one_label():
    topics = ["apple", "brick", "cloud"]
    rows = [{"text": f"{topics[n % 3][: n % 5]} {n}", "label": topics[n % 3]} for n in range(90)]
    data = f"data.train={write_rows('d.json', rows)}"
    return [data, "data.taxonomy=infer", "metric=accuracy", "threshold=single", "tracking=false"]


def test_the_single_rule_gives_exactly_one_label_everywhere(one_label):
    cli("train", "-m", "system=tfidf", *one_label, "system.c=0.1,9", "ensemble.method=vote")
    cli("report", "grid")
    assert len(runs()) == 4
    for run in runs():
        assert (run.predicted("test")[1].sum(axis=1) == 1).all()
        assert [len(one.labels) for one in persuasion.load(run.path).predict(["", "zz"])] == [0, 1]
    assert "none or several" in cli("train", *TFIDF, "threshold=single").err


def test_the_single_rule_also_ranks_the_epochs(one_label, tiny):
    run = train(*one_label, f"model.name={tiny()}", "epochs=3", "lr=0.01")
    assert run.validation_score == max(
        epoch["validation_accuracy"] for epoch in run.result["history"]
    )
    other = train(*one_label, f"model.name={tiny()}", "epochs=3", "lr=0.01", "threshold=global")
    assert other.result["reused_from"] is None


def test_shrunk_thresholds_survive_rare_labels_and_follow_the_evidence():
    shares = [0.9, 0.5, 0.3] + [0.004] * 12
    taxonomy, scores, gold = noisy(150, shares)
    _, new_scores, new_gold = noisy(5000, shares, seed=1)

    def held_out(rule):
        predicted = thresholds.decide(taxonomy, new_scores, rule(taxonomy, scores, gold))
        return OBJECTIVES["hF1"].measure(taxonomy, new_gold, predicted)

    assert held_out(thresholds.shrunk) > held_out(thresholds.fine) - 0.01
    assert held_out(thresholds.shrunk) > held_out(thresholds.per_class) + 0.05
    chosen, shared = (rule(taxonomy, scores, gold) for rule in (thresholds.shrunk, thresholds.fine))
    assert (chosen == shared)[~gold.any(axis=0)].all()

    new_scores[:, 1] /= 4  # one label is scored far too low, and there is ample evidence
    assert thresholds.shrunk(taxonomy, new_scores, new_gold)[1] < 0.15


def test_ensembles_take_a_user_s_threshold_rule():
    options = ["ensemble.method=mean", "ensemble.threshold=median"]
    cli("train", *OWN_CONFIGS, *TFIDF, "system.c=1,9", *options)
    made, *members = runs()
    expected = np.median(np.mean([r.scores("validation").values for r in members], 0), 0) + 0.01
    line = [*(run.hash for run in members), "--method=mean", "--threshold=median", "-o", "own"]
    assert "--config-dir" in refusal("ensemble", *line)
    cli("ensemble", *line, *OWN_CONFIGS)
    for run in (made, persuasion.Run.open("own")):
        np.testing.assert_allclose(list(run.result["thresholds"].values()), expected, atol=1e-6)


def test_a_run_names_the_labels_that_it_never_predicts():
    out = cli("train", "system=constant", "data=demo", "tracking=false").out
    (run,) = runs()
    silent = int((~run.predicted("validation")[1].any(axis=0)).sum())
    assert f"Never predicted on validation ({silent} of 28)" in out
    assert "'Repetition'" in (run.model / "README.md").read_text().partition("Never predicted")[2]
    with pytest.raises(persuasion.UserError, match=r"not of 'train'.*fold=all\.$"):
        run.scores("train")


def test_scores_by_a_column_of_the_data():
    rows = [
        {
            "text": f"{'good' if n % 2 or n % 3 else 'x'} {n}",
            "label": "ab"[n % 2],
            "lang": "=de" if n % 3 else "fi",
        }
        for n in range(200)
    ]
    own = [
        "system=tfidf",
        f"data.train={write_rows('d.json', rows)}",
        "data.taxonomy=infer",
        "tracking=false",
    ]
    plain, run = train(*own), train(*own, "data.group_column=lang")
    assert run.result["reused_from"] == plain.name
    (ids, gold), predicted = run.gold("test"), run.predicted("test")[1]
    finnish = np.array([rows[int(one) - 1]["lang"] == "fi" for one in ids])
    expected = sklearn.f1_score(gold[finnish], predicted[finnish], average="micro")

    cli("report", run.hash, "-o", "out")
    found = table("out/groups.csv")
    assert [row["group"] for row in found] == ["'=de", "fi"]
    assert (int(found[1]["examples"]), float(found[1]["hF1"])) == (
        finnish.sum(),
        pytest.approx(expected),
    )
    assert "(en)" not in Path("out/report.md").read_text()

    line = ["-g", run.path / "gold/test.json", "-p", run.path / "predictions/test.json"]
    out = cli("evaluate", *line, "--taxonomy=infer", "--group-column=group", "--json").out
    assert json.loads(out)["groups"]["fi"]["value"] == pytest.approx(expected)
    cli(
        "train",
        *own,
        "data.group_column=lang",
        "folds=2",
        "fold=all",
        "evaluate=false",
        "ensemble.method=mean",
    )
    (joined,) = (one for one in runs() if one.is_ensemble)
    assert sum(one["examples"] for one in joined.headline["groups"].values()) == 180
    assert "column 'tongue'" in refusal("train", *own, "data.group_column=tongue")
