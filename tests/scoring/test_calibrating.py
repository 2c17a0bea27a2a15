import json

import numpy as np
from helpers import cli, refusal, table, train
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

import persuasion
from persuasion import semeval
from persuasion.scoring.calibration import Calibration
from persuasion.scoring.decisions import Decision
from persuasion.scoring.recalibrating import by_calibration, calibrated, calibrated_if_it_helps

FLAT = persuasion.Taxonomy(dict.fromkeys("abcd", ()))


def drawn(texts, labels, seed=0):
    random = np.random.default_rng(seed)
    true = expit(random.normal(-1.5, 1.5, (texts, labels))).astype(np.float32)
    return true, random.random(true.shape) < true


def test_scores_are_calibrated_where_they_are_off_and_else_left_alone():
    true, gold = drawn(4000, 4)
    off, decision = (
        expit(2.5 * logit(true) + [2, 1, 0, 3]).astype(np.float32),
        Decision(FLAT, np.full(4, 0.3)),
    )
    mended = calibrated_if_it_helps(decision, off[:400], gold[:400]).probabilities(off[400:])
    assert Calibration.of(mended, gold[400:]).error < 0.03 < 0.07 < Calibration.of(off, gold).error
    assert calibrated_if_it_helps(decision, true[:400], gold[:400]) is decision


@given(st.integers(0, 999), st.floats(0.05, 0.95), st.booleans())
def test_calibration_keeps_the_labels_and_no_child_above_its_parents(seed, threshold, single):
    taxonomy, (scores, gold) = semeval(), drawn(30, 28, seed)
    before = Decision(taxonomy, np.full(28, 0.0 if single else 0.3), single=single)
    after = Decision.from_dict(taxonomy, calibrated(before, scores, taxonomy.close(gold)).to_dict())
    shown = after.probabilities(scores)
    assert (after(scores) == before(scores)).all()
    for child, parents in taxonomy.parents.items():
        assert all(
            (shown[:, taxonomy.index[child]] <= shown[:, taxonomy.index[one]]).all()
            for one in parents
        )
    own = np.where(np.arange(28) == taxonomy.index["Ethos"], threshold, np.nan)
    moved = Decision.from_dict(taxonomy, after.with_thresholds(own).to_dict())
    assert single or moved(scores)[shown > own + 1e-5].all()
    given_at = after.with_thresholds(np.full(28, threshold))(scores)
    assert single or (given_at == (shown > threshold))[abs(shown - threshold) > 1e-5].all()


def test_a_run_calibrates_its_model_and_one_label_can_have_its_own_threshold():
    usual = ["system=tfidf", "system.c=0.3", "data=demo", "tracking=false"]
    run, plain = train(*usual), train(*usual, "calibrate=false")
    assert run.record.calibration and not plain.record.calibration
    assert (run.predicted("test")[1] == plain.predicted("test")[1]).all()
    cli("report", run.path, "--no-baselines", "-o", "out")
    (row,) = table("out/calibration.csv")
    assert float(row["brier_calibrated"]) < float(row["brier"])

    text, model = "These crooked liars are ruining our town", persuasion.load(run.path)
    moved = model.with_threshold({"bandwagon": 0.0})
    assert (moved.thresholds != model.thresholds).sum() == 1
    assert set(moved.predict(text).labels) == model.taxonomy.closure(
        [*model.predict(text).labels, "Bandwagon"]
    )
    own = ["--text", text, "--format", "jsonl", "--threshold", "Doubt=0", "--threshold", 1]
    assert json.loads(cli("predict", run.path, *own).out)["labels"] == [
        "Ethos",
        "Ad Hominem",
        "Doubt",
    ]
    assert "Did you mean 'Doubt'" in refusal("predict", run.path, *own, "--threshold", "Dout=0.2")


def test_thresholds_by_calibration_name_a_rare_label_and_undo_a_label_s_bias():
    random = np.random.default_rng(0)
    true = expit(random.normal([-1, -1, -1, -5], [1.5, 1.5, 1.5, 1], (6000, 4)))
    gold, scores = random.random(true.shape) < true, expit(logit(true) + np.array([0, 2, -2, 0]))
    shared, own, lenient = (
        scores > by_calibration(FLAT, scores, gold, *options)
        for options in ((0, 1), (1, 1), (1, 2))
    )
    assert np.ptp(shared.mean(axis=0)[:3]) < 0.05
    assert not shared[:, 3].any() and gold[own[:, 3], 3].mean() > 3 * gold[:, 3].mean()
    assert (lenient >= own).all() and (lenient.sum(axis=0) > own.sum(axis=0)).all()
