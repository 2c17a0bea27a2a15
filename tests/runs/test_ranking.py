"""Runs are ranked by scores that were not tuned on themselves, and only on the same texts."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, refusal, runs, train, write_rows
from hypothesis import given
from hypothesis import strategies as st
from marked import rows

import persuasion
from persuasion.data.examples import Span
from persuasion.runs.overview import NO_BETTER
from persuasion.scoring import spans, thresholds
from persuasion.scoring.metrics import micro

TFIDF = ["data=demo", "system=tfidf", "tracking=false"]
SPANS = st.lists(st.tuples(st.integers(0, 9), st.integers(1, 9), st.sampled_from("ab")), min_size=1)


def listed(*words):
    return json.loads(cli("ls", "--json", *words).out)


def by_rule():
    return {run.result["axes"]["threshold"]: run for run in runs()}


@pytest.fixture
def noisy():
    """Twelve labels of one frequency, which a word hints at. One threshold suits them all."""
    random = np.random.default_rng(0)

    def row(number):
        labels = [f"l{n}" for n in range(12) if random.random() < 0.3]
        words = [
            f"w{n}x{n}" for n in range(12) if random.random() < (0.7 if f"l{n}" in labels else 0.2)
        ]
        return {"text": " ".join([*words, str(number)]), "labels": labels}

    files = {"train": range(200), "validation": range(200, 225), "test": range(300, 600)}
    data = [
        f"data.{name}={write_rows(f'{name}.json', list(map(row, own)))}"
        for name, own in files.items()
    ]
    return [*data, "data.taxonomy=infer", "system=tfidf", "tracking=false"]


def test_a_freer_threshold_rule_does_not_win_by_its_freedom(noisy):
    cli("train", "-m", *noisy, "threshold=global,per_class")
    plain, free = by_rule()["global"], by_rule()["per_class"]
    assert free.metrics["validation"]["hF1"] > plain.metrics["validation"]["hF1"]
    assert free.headline["hF1"] < plain.headline["hF1"]
    assert (plain.has_weights, free.has_weights) == (True, False)
    assert (
        persuasion.find_run("best") == plain and listed()[0]["validation"] == plain.validation_score
    )

    scores, gold = free.scores("validation").values, free.gold("validation")[1]
    labels, parts = np.zeros_like(gold), np.arange(len(gold)) % 5
    for own in (parts == part for part in range(5)):
        chosen = thresholds.per_class(free.taxonomy, scores[~own], gold[~own])
        labels[own] = thresholds.decide(free.taxonomy, scores[own], chosen)
    assert free.validation_score == pytest.approx(micro(gold, labels).f1)


def test_a_vote_gains_nothing_from_its_members_tuned_thresholds(noisy):
    own = [*noisy, "threshold=per_class"]
    cli("train", "-m", *own, "system.c=10,10.01,10.02", "ensemble.method=vote")
    *members, vote = runs()
    assert vote.validation_score == pytest.approx(members[0].validation_score, abs=0.01)
    assert vote.validation_score < members[0].metrics["validation"]["hF1"] - 0.03


@pytest.mark.parametrize("axis", ["refit=true,false", "fold=null,0"])
def test_runs_on_different_validation_texts_each_keep_their_best(axis):
    cli("train", "-m", *TFIDF, "limit=30", "folds=2", axis, "system.c=0.01,10")
    kept = [run.result for run in runs() if run.has_weights]
    assert len({result["splits"]["validation"]["hash"] for result in kept}) == 2


def test_scores_of_different_texts_never_share_a_table():
    out = cli("train", "-m", *TFIDF, "limit=20,30", "system.c=1,10").out
    assert out.count("validation hF1") == 2 and "20 test examples" in out and "30 test" in out

    demo = persuasion.load_corpus(persuasion.compose("data=demo").data)
    for name, split in {
        "t": demo.train,
        "v": demo.validation,
        "e": demo.evaluation["test"],
    }.items():
        rows = [{"text": one.text, "labels": one.labels} for one in split]
        write_rows(f"{name}.json", rows[: 10 if name == "v" else 40])
    own = ["system=tfidf", "tracking=false", "data.train=t.json", "data.validation=v.json"]
    cli("train", "-m", *own, "data.test=e.json", "limit=20,30", "output_dir=same")
    tables = cli("ls", "--runs=same").out.split("\n\n")  # the same validation, and other tests
    assert len(tables) == 2 and sum(table.count("*") for table in tables) == 1


@pytest.mark.slow
def test_a_report_ranks_no_rows_with_different_validation_texts():
    cli("train", "-m", *TFIDF, "limit=30", "train_on=[train],[train,validation]")
    out = cli("report", "grid", "--no-baselines").out
    assert "validation hF1" not in out and "best" not in out
    assert "--rows" in refusal("report", "grid", "--no-baselines", "--top", 1)

    cli("train", "-m", *TFIDF, "limit=20,30")
    assert cli("report", "grid", "--no-baselines").out.count(" limit ") == 2  # in both tables


def test_a_setting_with_only_some_folds_stands_apart_and_is_never_the_best():
    cli("train", *TFIDF, "limit=30", "folds=2", "fold=all", "system.c=0.001")
    train(*TFIDF, "limit=30", "folds=2", "fold=0", "system.c=10")
    assert [row["best"] for row in listed()] == [True, True, False]
    assert cli("ls").out.count("validation hF1") == 2


def test_a_run_that_does_not_beat_the_constant_says_so(small_run):
    out = cli("train", *small_run, "lr=0").out
    (poor,) = runs()
    assert NO_BETTER in out
    assert NO_BETTER in (poor.model / "README.md").read_text()
    assert NO_BETTER in cli("train", "-m", *small_run, "lr=0").out
    assert NO_BETTER in cli("ls").out

    assert "does not beat" not in cli("train", "-m", *TFIDF, "system=tfidf,constant").out
    assert [row["beats_constant"] for row in listed()].count(False) == 1


def test_review_of_refits_uses_every_member():
    own = [*TFIDF, "limit=30", "folds=2", "refit=true"]
    cli("train", "-m", *own, "system.c=0.1,100", "ensemble.method=mean")
    ensemble = persuasion.find_run("grid")
    cli("review", ensemble.path)
    with Path("review.csv").open(encoding="utf-8-sig") as table:
        row = next(one for one in csv.DictReader(table) if one["most_likely_absent"])
    scores = ensemble.scores("validation")
    expected = scores.values[
        scores.ids.index(row["id"]), scores.labels.index(row["most_likely_absent"])
    ]
    assert float(row["most_likely_absent_score"]) == pytest.approx(expected, abs=1e-4)


@given(SPANS, SPANS)
def test_span_f1_is_at_most_1_and_1_for_a_file_against_itself(first, second):
    gold, other = ([[Span(a, a + n, label) for a, n, label in one]] for one in (first, second))
    assert spans.span_f1(gold, gold) == pytest.approx(1)
    assert 0 <= spans.span_f1(gold, other) <= 1 + 1e-9


def test_evaluate_gives_1_for_overlapping_gold_spans_against_themselves():
    write_rows(
        "g.json", [{"id": "1", "text": "a b c d", "label": [[0, 7, "Doubt"], [2, 5, "Doubt"]]}]
    )
    found = json.loads(cli("evaluate", "-g", "g.json", "-p", "g.json", "--json").out)
    assert found["span_f1"] == 1


def test_a_vote_of_equal_members_has_their_span_f1_and_not_that_of_their_tuned_thresholds(tiny):
    noisy = [row | {"label": row["label"] if n % 3 else []} for n, row in enumerate(rows())]
    own = [f"data.train={write_rows('d.json', noisy)}", "data.taxonomy=infer", "tracking=false"]
    own += [f"model.name={tiny()}", "head=evidence", "metric=span_f1", "threshold=fine", "epochs=3"]
    member = train(*own, "lr=5e-3", "model.dropout=0")
    assert member.validation_score != member.metrics["validation"]["span_f1"]

    cli("ensemble", member.path, shutil.copytree(member.path, "copy"), "-o", "vote")
    assert persuasion.find_run("vote").validation_score == pytest.approx(member.validation_score)
