"""`report --against`, and effects that an average hides."""

from pathlib import Path
from statistics import mean

import pytest
from helpers import OWN_CONFIGS, cli, refusal, runs, table, write_rows

from persuasion.scoring.differences import holm
from persuasion.scoring.metrics import micro

PLAIN = "system.trick=False system.weak=True"


@pytest.fixture
def lucky():
    rows = [{"text": f"{'ab'[n % 2]} {n}", "labels": ["ab"[n % 2]]} for n in range(200)]
    files = [f"data.train={write_rows('d.json', rows[:60])}", "data.taxonomy=infer"]
    files += [f"data.test={write_rows('t.json', rows[60:])}"]
    return [*OWN_CONFIGS, "system=lucky", *files, "tracking=false", "calibrate=false"]


def report(*words):
    return cli("report", *words, "--no-baselines", "-o", "out").out


def test_every_row_is_tested_against_one_and_an_average_hides_nothing(lucky):
    cli("train", "-m", *lucky, "system.trick=false,true", "system.weak=true,false", "seed=0,1,2")
    out = report("grid", "--against", PLAIN)
    plain, *others = table("out/results.csv")
    rows = table("out/against.csv")
    assert [row["system.trick"] for row in rows] == ["False", "True", "True"]
    for row, result in zip(rows, others, strict=True):
        gain = float(result["hF1"]) - float(plain["hF1"])
        assert 0 < float(row["low"]) < float(row["difference"]) == pytest.approx(gain)
    p_values = [float(row["p"]) for row in rows]
    assert [float(row["p_holm"]) for row in rows] == pytest.approx(holm(p_values))
    body, caption = Path("out/results.tex").read_text().split("\\caption")
    assert body.count("$^*$") == 3 and "& reference &" in body
    assert (
        "over texts and seeds" in caption
        and "3 comparisons" in caption
        and "*: corrected p" in caption
    )
    for text in (out, *(Path("out", name).read_text() for name in ("report.md", "report.html"))):
        assert "Against system.trick=False, system.weak=True, on test" in text

    report("grid", "--against", "best", "--columns", "hF1,p,p_holm")
    assert Path("out/results.tex").read_text().count("$^*$") == 1
    worse, *equal = table("out/against.csv")
    assert float(worse["high"]) < 0 and all(float(row["p"]) > 0.05 for row in equal)

    out = report("grid")
    assert not list(Path("out").glob("against*"))
    trick = next(row for row in table("out/effects.csv") if row["axis"] == "system.trick")
    small = float(others[2]["hF1"]) - float(others[0]["hF1"])
    words = f"is {float(trick['hF1_change']):+.3f} on average, but {small:+.3f} with system.weak=F"
    assert words in out and words in Path("out/report.html").read_text()
    assert "too few" not in trick["caveat"]

    message = refusal("report", "grid", "--against", "system.trick=True")
    assert "fits 2 rows" in message and "system.weak=False" in message
    assert "column run" in refusal("report", "grid", "--against", "1")
    assert "no sweep or run" in refusal("report", "grid", "--against", "papers")


def test_a_run_outside_the_sweep_brings_its_folds_and_one_seed_has_its_own_mark(lucky):
    folds = [*lucky, "folds=2", "fold=all"]
    cli("train", *folds)
    plain, on_validation = runs()[0], mean(run.validation_score for run in runs())
    cli("train", *folds, "system.trick=true")
    out = report("grid", "--against", plain.hash)
    assert [row["runs"] for row in table("out/results.csv")] == ["2", "2"]
    assert "over texts and folds" in out and "seed=0,1,2,3,4" in out

    cli("train", *folds, "system.trick=true", "evaluate=false")
    report("grid", "--against", plain.hash)
    (row,), (trick,) = table("out/against.csv"), table("out/results.csv")  # no test score shows
    assert row["scored_on"] == "validation"
    assert float(row["difference"]) == pytest.approx(float(trick["validation_hF1"]) - on_validation)

    cli("train", "-m", *lucky, "system.trick=false,true", "limit=50")
    assert "same texts" in refusal("report", "grid", "--against", plain.hash, "--no-baselines")
    out = report("--against", f"limit=50 {PLAIN}")
    assert "Not compared" in out and "†" in out and "*" not in out


def test_on_validation_a_difference_and_its_spread_come_from_the_same_labels():
    same = ["system=tfidf", "data=demo", "limit=90", "evaluate=false", "tracking=false"]
    cli("train", "-m", *same, "system.c=100", "folds=2", "refit=true")
    for run in runs():
        pooled = micro(run.gold("validation")[1], run.ranked_labels)[2]
        assert pooled == pytest.approx(run.validation_score, abs=0.005 * bool(run.record.refit))
    assert "Each row's validation hF1 is tested" in cli("report", "grid", "--against", "best").out
    assert "such as system=tfidf" in refusal("report", "grid", "--against", "tfidf")
