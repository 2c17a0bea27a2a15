import json
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, refusal, runs, table, write_rows

import persuasion
from persuasion.corpora.loading import Corpora
from persuasion.scoring.confusions import confusions


def test_train_size_limits_training_alone_in_nested_samples():
    small, large, whole = (
        Corpora().get(persuasion.compose("data=demo", "fold=1", f"data.train_size={size}"))
        for size in (0.1, 100, "null")
    )
    assert set(small.train.ids) < set(large.train.ids) < set(whole.train.ids)
    assert (len(small.train), len(large.train)) == (round(len(whole.train) / 10), 100)
    assert small.held_out == whole.held_out
    assert "there are 280" in refusal("train", "data=demo", "system=tfidf", "data.train_size=281")


@pytest.mark.renders
def test_a_report_draws_the_curve_and_names_the_confusions():
    cli("train", "-m", "data=demo", "system=tfidf", "data.train_size=30,null", "tracking=false")
    cli("report", "grid", "--no-baselines", "-o", "out")
    first, second = table("out/learning-curve.csv")
    assert (first["examples"], second["examples"]) == ("30", "280") and first["hF1"] < second["hF1"]
    test = persuasion.load_corpus(persuasion.compose("data=demo").data).evaluation["test"]
    worst = table("out/confusions.csv")[0]
    example = next(one for one in test if one.id == json.loads(worst["ids"])[0])
    assert worst["gold"] in example.labels and worst["predicted"] not in example.labels
    assert example.text.split()[0] in Path("out/report.md").read_text().partition("Confusions")[2]


def test_a_confusion_is_a_missed_leaf_beside_a_wrong_one():
    taxonomy = persuasion.Taxonomy({"top": ["a", "b"], "c": []})
    gold, said = [["a"], ["a", "c"], ["a"], ["c"]], [["b"], ["b"], ["a", "b"], []]
    found = confusions(taxonomy, taxonomy.encode(gold), taxonomy.encode(said))
    assert found == [("a", "b", [0, 1], 2 / 3), ("c", "b", [1], 1 / 2)]
    assert not confusions(taxonomy, np.ma.masked_all((4, 4), bool), taxonomy.encode(said))
    files = [
        write_rows(name, [{"id": n, "text": f"t{n}", "labels": one} for n, one in enumerate(own)])
        for name, own in (("g.json", gold), ("p.json", said))
    ]
    printed = cli("evaluate", "-g", files[0], "-p", files[1], "--taxonomy", "infer").out
    assert "a b 2 0 t0" in " ".join(printed.split())


def test_a_report_measures_any_setting_and_the_gain_over_the_baselines():
    cli("train", "-m", "data=demo", "system=tfidf", "system.c=0.01,30", "tracking=false")
    cli("report", "grid", "-o", "out", "--columns", "system,hF1,macro-F1")
    scores = {run.record.settings.system.get("c"): run.headline["hF1"] for run in runs()}
    (effect,) = table("out/effects.csv")
    assert float(effect["hF1_change"]) == pytest.approx(scores[30] - scores[0.01])
    gains = [
        float(row["value"]) for row in table("out/baselines.csv") if row["baseline"] == "constant"
    ]
    assert sorted(gains) == pytest.approx([scores[c] - scores[None] for c in (0.01, 30)])
    paper = Path("out/results.tex").read_text()
    assert (
        "macro-F1" in paper and "0.01" in paper and "baseline" in Path("out/report.md").read_text()
    )
