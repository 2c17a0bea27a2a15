"""Reports, and the commands that rebuild the papers' tables."""

import shutil
import subprocess
from pathlib import Path
from statistics import mean, stdev

import pytest
from helpers import CURVE, cli, refusal, runs, table, train, write_rows

import persuasion
from persuasion.reports import against, latex
from persuasion.reports.comparability import departures


@pytest.mark.slow
@pytest.mark.renders
def test_a_grid_s_report_counts_repeats_of_one_training_once(small_run):
    cli("train", "-m", *small_run, "head=flat,hierarchical", "style=cleaned,all_lower", "seed=0,1")
    scores = {
        head: [
            r.headline["hF1"]
            for r in runs()
            if (r.result["axes"]["head"], r.result["axes"]["style"]) == (head, "cleaned")
        ]
        for head in ("flat", "hierarchical")
    }
    cli("report", "grid", "-o", "out")

    results = table("out/results.csv")
    assert [row["system"] for row in results] == ["finetune"] * 4 + ["constant", "tfidf"]
    assert [row["same_as_row"] for row in results] == ["", "1", "", "3", "", ""]
    first = {key: float(results[0][key]) for key in ("hF1", "hF1_sd", "hF1_low", "hF1_high")}
    assert (first["hF1"], first["hF1_sd"]) == pytest.approx(
        (mean(scores["flat"]), stdev(scores["flat"]))
    )
    assert first["hF1_low"] < first["hF1"] < first["hF1_high"]

    head, style = sorted(table("out/effects.csv"), key=lambda row: row["axis"])
    assert (head["pairs"], head["seeds"], style["pairs"], style["hF1_change"]) == (
        "2",
        "2",
        "0",
        "",
    )
    assert float(head["hF1_change"]) == pytest.approx(
        mean(scores["hierarchical"]) - mean(scores["flat"])
    )
    assert float(head["low"]) < float(head["hF1_change"]) < float(head["high"])

    for name in ("report.md", "report.tex", "report.html", "results.csv"):
        assert "the paper" not in (text := Path("out", name).read_text(encoding="utf-8"))
        assert "model-labelled" in text
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == 6 and "://" not in page.split("<img")[0]
    assert "zero-shot" in page


@pytest.mark.slow
def test_any_setting_that_differs_gets_its_own_row_and_column():
    cli("train", "-m", "system=tfidf", "system.c=1,5", "limit=30,40", "tracking=false")
    cli("report", "--no-baselines")
    for number in (1, 2):  # other examples, so another table
        assert sorted(row["system.c"] for row in table(f"reports/all/results-{number}.csv")) == [
            "1.0",
            "5.0",
        ]


@pytest.mark.slow
def test_rows_of_one_baseline_system_are_told_apart_and_the_best_is_marked():
    grid = ["system.c=1,50", "style=raw,all_lower", "threshold=fixed", "threshold.value=0.2,0.3"]
    cli("train", "-m", "system=tfidf", *grid, "limit=40", "tracking=false")
    out = cli("report", "grid").out
    rows, best = table("reports/grid/results.csv"), persuasion.find_run("best:grid")
    assert len({(row["system.c"], row["style"], row["threshold.value"]) for row in rows}) == 9
    assert [row["folders"] for row in rows if row["best"] == "True"] == [best.name]
    assert [line.split()[1] for line in out.splitlines() if line.endswith("best")] == [best.hash]
    labels = {row["label"]: float(row["f1"]) for row in table("reports/grid/labels.csv")}
    assert labels == {name: one["f1"] for name, one in best.headline["labels"].items()}

    cli("report", "grid", "style=raw", "--top=2", "--columns=system.c,hf1,interval", "-o", "cut")
    body = Path("cut/results.tex").read_text().partition("\\begin{tabular}")[2].splitlines()
    assert body[2].startswith("system.c & ") and body[2].endswith(r"hF1 & 95\% interval \\")
    assert body[6] == r"\bottomrule"
    assert r"\textbf" in body[4] and r"\textbf" not in body[5]
    assert "rows 1 to 9" in refusal("report", "grid", "--rows", "3-10")


@pytest.mark.parametrize(
    ("file", "content"),
    [("result.json", "{"), ("gold/test.json", "[]"), ("scores/test.parquet", None)],
)
@pytest.mark.slow
def test_one_damaged_run_stops_no_report(file, content):
    cli("train", "-m", "system=constant", "seed=0,1", "data=demo", "limit=20", "tracking=false")
    broken, whole = runs()
    (broken.path / file).write_text(content) if content else (broken.path / file).unlink()
    for target in ([], ["grid"]):
        cli("report", *target, "--no-baselines", "-o", "out")
        assert [row["folders"] for row in table("out/results.csv")] == [whole.name]


@pytest.mark.slow
@pytest.mark.renders
def test_the_latex_compiles_and_fits_two_columns(small_run, program, monkeypatch):
    pdflatex = program("pdflatex")
    labels = ["$\\bad{ 100%", "*a_b & #c", "[cliché] ~^"]
    rows = [{"text": f"t {n}", "labels": [labels[n % 3]], "by": "<|>"[n % 3]} for n in range(60)]
    own = [
        f"data.train={write_rows('d_1.json', rows)}",
        "data.taxonomy=infer",
        "data.group_column=by",
    ]
    grid = ["head=flat,dag", "seed=0,1", "ensemble.method=mean"]
    cli("train", "-m", *small_run, "data=custom", *own, *grid)
    monkeypatch.setattr(against, "LEVEL", 2)  # so that every row is marked
    cli("report", "grid", "--against", "head=flat", "-o", "out")
    assert all(mark in Path("out/results.tex").read_text() for mark in latex.MARKS.values())
    Path("out/paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}See Tables~\ref{tab:results} and~\ref{tab:against}."
        r"\input{report}\end{document}"
    )
    for _ in range(2):
        line = [pdflatex, "-halt-on-error", "-interaction=nonstopmode", "paper"]
        done = subprocess.run(line, cwd="out", capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout and "undefined" not in done.stdout


def test_folds_are_one_row():
    cli("train", "-m", "system=constant", "folds=3", "fold=0,1,2", "tracking=false")
    cli("report", "grid", "--no-baselines")
    assert [row["runs"] for row in table("reports/grid/results.csv")] == ["3"]


def test_users_text_stays_text_in_every_format():
    label, name = "$\\bad{ <b>", "=<script>|_&"
    write_rows("d.json", [{"text": f"text {n}", "labels": [label] * (n % 2)} for n in range(30)])
    cli(
        "train",
        "system=constant",
        "data.train=d.json",
        "data.taxonomy=infer",
        f"data.name='{name}'",
        "tracking=false",
    )
    cli("report", "-o", "out")

    page = Path("out/report.html").read_text()
    assert page.count("<script>") == 1 and "<b>" not in page and "&lt;script&gt;" in page
    assert r"=\<script\>\|\_\&" in Path("out/report.md").read_text()
    assert r"\textless{}script\textgreater{}\textbar{}\_\&" in Path("out/report.tex").read_text()


def test_only_the_paper_s_own_settings_are_comparable():
    def found(*overrides):
        settings = persuasion.compose("data=semeval2024", "model.windows=false", *overrides)
        return departures(settings, is_lakens=settings.built_in_system == "Fralak")

    assert (
        found("model=llama-2-13b")
        == found("head=flat", "loss=weighted")
        == found("system=fralak")
        == []
    )
    assert found("epochs=1", "limit=32") == ["epochs=1", "limit=32"]
    for setting in (
        *("data.train_size=100", "model.freeze=2", "model.layers=3", "data.augment=memes"),
        *("teacher=roberta-large", "refit=True", "evaluate=False", "threshold=fine"),
    ):
        assert found(setting) == [setting]
    assert found("loss=asymmetric", "seed=3", "devices=2") == []
    assert found("loss._target_=own_parts.watched") == ["loss._target_=own_parts.watched"]
    assert found("model.name=other") == ["model.name=other"]
    assert "recipe.pooling=mean" in found("recipe=small")
    assert "system.ner=dslim/bert-base-NER" in found("system=fralak-small")


def test_a_llama_that_was_not_in_4_bits_is_not_comparable(small_run, tiny):
    llama = ["model=llama-2-7b", f"model.name={tiny('llama')}", "model.quantize=false"]
    narrowed = ["style=all_lower", "loss=bce", "head=hierarchical"]
    cli("train", *small_run, *llama, *narrowed, "sweeps=table5")
    assert "LLaMA without 4 bits" in cli("report", "table5", "--no-baselines").out
    for name in ("report.md", "report.tex", "report.html", "table5.csv"):
        assert "Not comparable with the paper" in Path("reports/table5", name).read_text()
    caption = Path("reports/table5/table5.tex").read_text().partition("\\caption")[2]
    assert "Not comparable with the paper" in caption


def test_without_the_2024_data_reproducing_stops_and_offers_the_others():
    message = refusal("reproduce", "table5")
    assert "propaganda.math.unipd.it" in message
    assert "make reproduce-table5 DATA=semeval2021" in message and "DATA=demo" in message


@pytest.fixture
def stand_in(tiny):
    """A config folder in which a model's name stands for a tiny model, or for none."""

    def configs(**folders):
        from persuasion.base.files import CONF

        shutil.copytree(CONF, "conf")
        for alias, folder in folders.items():
            Path(f"conf/model/{alias}.yaml").write_text(
                f"alias: {alias}\nhub_id: {folder}\nname: {folder}"
            )
        return ["--config-path", str(Path("conf").resolve())]

    return configs


@pytest.mark.slow
def test_table_5_has_the_paper_s_rows_with_ours_beside_them(stand_in, tiny):
    configs = stand_in(**{"xlm-r-base": tiny("xlm-roberta"), "llama-2-7b": "./no/such/model"})
    common = ["data=demo", "limit=8", "epochs=1", "tracking=false", "loss=bce"]
    cli("reproduce", "table5", *configs, *common, "model=xlm-r-base,llama-2-7b", "style=all_lower")
    narrowed = ["model=xlm-r-base", "style=cleaned", "head=flat"]
    *_, count, not_run, no_model = cli(
        "reproduce", "table5", *configs, *common, *narrowed
    ).out.splitlines()

    assert count.endswith("31 of 36 rows are missing.") and not_run.startswith("30 rows: This has")
    assert no_model.startswith("1 row: Cannot load the model")
    assert "31 of 36 rows" in Path("reports/table5/report.html").read_text()
    rows = table("reports/table5/table5.csv")
    assert [row["row"] for row in rows if row["hF1"]] == ["6", "7", "8", "35", "36"]
    assert (rows[6]["published hF1"], rows[33]["published hF1"]) == ("0.616", "0.679")
    assert (
        "no such folder" in rows[32]["missing"] and rows[0]["missing"] == "This has not been run."
    )
    (ours,) = [r for r in runs() if "bce-hierarchical" in r.name]
    assert float(rows[6]["hF1"]) == ours.headline["hF1"]


@pytest.mark.slow
def test_tables_1_and_2_have_four_members_their_vote_and_each_language(small_run):
    for name in ("table2", "table1"):
        cli("reproduce", name, *small_run)

    second, first = table("reports/table2/table2.csv"), table("reports/table1/table1.csv")
    (vote,) = [run for run in runs() if run.result["kind"] == "ensemble"]
    assert [row["published hF1"] for row in second[:5]] == [
        "0.679",
        "0.667",
        "0.669",
        "0.682",
        "0.690",
    ]
    assert (second[4]["system"], float(second[4]["hF1"])) == (
        "ensemble, 2 of 4",
        vote.headline["hF1"],
    )
    assert [(row["language"], row["translation"]) for row in first[:2]] == [
        ("en", "none"),
        ("bg", "zero-shot"),
    ]
    assert float(first[3]["hF1"]) == vote.metrics["test_ar"]["hF1"]
    assert len(list(Path("reports/table1").glob("labels-*.png"))) == 4

    cli("report", vote.path, "-o", "alone")
    assert [row["runs"] for row in table("alone/results.csv")] == ["4", "1", "1", "1"]


def test_nothing_to_report_says_so():
    assert "no finished run" in refusal("report")
    assert "'table5'" in refusal("report", "table5")


def test_a_run_is_measured_only_against_baselines_of_its_own_data():
    words = ["data=demo", "tracking=false"]
    cli("train", "-m", *words, "limit=64", "system=tfidf", "system.c=1,5")
    cli("report", "grid")
    cli("train", "-m", *words, "system=tfidf,constant", "style=raw,all_lower")
    scores = {(r.record.settings.limit, r.record.axes["system"], r.name): r for r in runs()}
    constants = {
        limit: r.headline["hF1"] for (limit, system, _), r in scores.items() if system == "constant"
    }
    gains = {
        round(run.headline["hF1"] - constants[limit], 9)
        for (limit, system, _), run in scores.items()
        if system == "tfidf"
    }
    cli("report")
    rows = table("reports/all/baselines.csv")
    assert {row["baseline"] for row in rows} == {"constant"}
    assert {round(float(row["value"]), 9) for row in rows} == gains

    cli("report", "grid")  # it holds its own constant
    assert {row["baseline"] for row in table("reports/grid/baselines.csv")} == {"constant"}


def test_the_caption_says_when_a_baseline_is_better_than_the_bold_row():
    cli("train", "-m", *CURVE, "system.skill=0.05,0.1")
    cli("report", "grid")
    assert "apart from the baselines, of which" in Path("reports/grid/results.tex").read_text()
    cli("train", "-m", *CURVE, "system.skill=0.9,1")
    cli("report", "grid")
    assert "Bold: the best on validation.}" in Path("reports/grid/results.tex").read_text()


def test_a_global_threshold_is_shown_as_one():
    run = train("data=demo", "system=tfidf", "tracking=false")
    assert run.result["calibration"]
    cli("report", "--no-baselines")
    rows = table("reports/all/labels.csv")
    assert {float(row["threshold"]) for row in rows} == set(run.result["thresholds"].values())
    shown = [float(row["calibrated_threshold"]) for row in rows]
    assert shown == pytest.approx(persuasion.load(run.path).thresholds)
    for path in (Path("reports/all/report.md"), run.model / "README.md"):
        assert "before calibration" in path.read_text("utf-8")
