import json
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import cli, refusal, table, train
from tickets import CUES, as_cells, fill, tickets, write_csv

import persuasion
from persuasion.inference.model import Model


def analysed(model, *more, file="posts.csv", sheet="sheet.csv"):
    """Through Python, which spares drawing the report."""
    return persuasion.estimate_shares(model, file, more, sheet).to_dict()


def share(found, label, **group):
    return next(one for one in found["shares"] if (one["label"], one["group"]) == (label, group))


def truth(rows, label, **group):
    own = [row for row in rows if group.items() <= row.items()]
    return sum(label in row["labels"] for row in own) / len(own)


def width(one):
    return one["interval"][1] - one["interval"][0]


@pytest.fixture
def sheet(posts):
    cli("sample", "posts.csv", "-n", 220, "-o", "sheet.csv")
    fill("sheet.csv", posts, 200)


def test_shares_are_corrected_by_the_sample_overall_and_in_groups(posts, sheet, model):
    Path("posts.csv").write_text(Path("posts.csv").read_text().replace("fax", "<i>=fax"))
    arguments = [
        "--labelled",
        "sheet.csv",
        "--by",
        "source",
        "--by",
        "date:month",
        "--label",
        "outage",
    ]
    found = json.loads(
        cli("analyse", model, "posts.csv", *arguments, "--json", "--threshold", 0.95).out
    )
    for label, group in (
        ("Billing", {}),
        ("Outage", {}),
        ("Praise", {}),
        ("Billing", {"source": "chat"}),
    ):
        low, high = share(found, label, **group)["interval"]
        assert low <= truth(posts, label, **group) <= high
    billing = next(one for one in found["quality"] if one["label"] == "Billing")
    assert billing["narrower_by"] > 0.2 and billing["auc"] > 0.85 and billing["labelled"] == 200
    assert width(share(found, "Billing", source="<i>=fax")) > 0.4
    assert (
        share(found, "Outage", date="2024-06")["share"]
        > share(found, "Outage", date="2024-01")["share"]
    )
    clear = [
        (*one["group"].values(), *one["other"].values(), one["label"])
        for one in found["differences"]
        if one["interval"][0] > 0
    ]
    assert ("2024-04 to 2024-06", "2024-01 to 2024-03", "Outage") in clear and not found["warnings"]
    folder = Path("reports/posts-analysis")
    page = (folder / "report.html").read_text()
    assert "&lt;i&gt;=fax" in page and "<i>" not in page and "<mark>" in page
    assert float(table(folder / "shares.csv")[1]["share"]) == share(found, "Billing")["share"]
    assert (
        len(table(folder / "by-2-date.csv")) == 6 * 4
        and "Billing" in (folder / "shares.tex").read_text()
    )


def test_without_a_sample_there_is_only_what_the_model_flagged(posts, model):
    found = json.loads(cli("analyse", model, "posts.csv", "--json", "--label", "Praise").out)
    said = persuasion.load(model).predict([row["text"] for row in posts])
    assert "shares" not in found and "interval" not in json.dumps(found)
    assert found["flagged"][1]["flagged"] == sum("Billing" in one.labels for one in said) / 1500
    assert "They are not the labels" in Path("reports/posts-analysis/report.html").read_text()
    assert "Did you mean 'source'" in refusal("analyse", model, "posts.csv", "--by", "sorce")
    write_csv("few.csv", [{"text": "a", "on": "01/02/2024"}])
    assert "--dates dmy" in refusal("analyse", model, "few.csv", "--by", "on:month")


def test_no_text_is_scored_twice_also_after_a_stop(posts, sheet, model, monkeypatch):
    scored, score = [], Model.infer

    def stopping(self, texts, *more, **options):
        if len(scored) == 500 and not Path("stopped").exists():
            Path("stopped").touch()
            raise KeyboardInterrupt
        scored.extend(() if more or options else texts)  # the others mark examples
        return score(self, texts, *more, **options)

    monkeypatch.setattr(Model, "infer", stopping)
    cli("analyse", model, "posts.csv", code=130)
    first = analysed(model)
    write_csv("posts.csv", table("posts.csv")[::-1])
    assert len(scored) == 1500
    assert share(analysed(model), "Billing")["share"] == pytest.approx(
        share(first, "Billing")["share"]
    )
    assert len(scored) == 1500


def test_a_sheet_is_matched_after_a_spreadsheet_and_never_to_other_texts(posts, sheet, model):
    before, rows = analysed(model, "source"), table("sheet.csv")
    rounded = [row | {"id": "1.2E+18"} for row in rows[2:]]
    write_csv("sheet.csv", [rows[0] | {"text": rows[0]["text"] + " sic"}, rows[1], *rounded])
    assert analysed(model, "source")["shares"] == before["shares"]
    write_csv("sheet.csv", [{"id": row["id"], "labels": row["labels"]} for row in rows])
    assert analysed(model, "source")["shares"] == before["shares"]
    write_csv("sheet.csv", [rows[0] | {"text": "quite another"}, *rows[1:]])
    assert rows[0]["id"] in refusal("analyse", model, "posts.csv", "--labelled", "sheet.csv")


def test_a_sample_out_of_proportion_is_weighted_and_one_that_is_not_random_is_named(posts, model):
    mail, chat = ([row for row in posts if row["source"] == one] for one in ("mail", "chat"))
    write_csv("sheet.csv", as_cells(mail[::20] + chat[::3]))
    low, high = share(found := analysed(model), "Billing")["interval"]
    assert low < truth(posts, "Billing") < high < low + 0.3 and "'source'" in found["notes"][0]
    write_csv("sheet.csv", as_cells(chat[::3]))
    assert width(share(analysed(model), "Billing")) > 0.6
    write_csv("sheet.csv", as_cells(posts[:100]))
    arguments = ["analyse", model, "posts.csv", "--labelled", "sheet.csv"]
    assert "101 to 1,500" in refusal(*arguments) and cli(*arguments, "--sampled-by", "none")
    write_csv("sheet.csv", [row | {"labels": ";".join(row["labels"])} for row in posts[::7]])
    assert "--finished" in refusal(*arguments)
    write_csv("sheet.csv", as_cells(sorted(posts, key=lambda row: len(row["text"]))[:300]))
    low, high = share(analysed(model), "Billing")["interval"]
    assert low < truth(posts, "Billing") < high


def test_a_model_that_trained_on_the_sample_has_no_say_in_the_shares(posts, sheet, model):
    files = [
        "data.train=sheet.csv",
        f"data.taxonomy={model}",
        f"data.validation={model.parent / 'train.csv'}",
    ]
    found = analysed(train("system=tfidf", "data=custom", *files, "tracking=false").path)
    assert (
        share(found, "Billing")["share"]
        == sum("Billing" in row["labels"] for row in table("sheet.csv")) / 200
    )
    assert found["quality"][1]["labelled"] == 0 and "sample alone" in found["notes"][0]


def test_adapting_mends_thresholds_and_flatters_no_analysis(posts, sheet, model):
    original = {path: path.read_bytes() for path in model.rglob("*") if path.is_file()}
    said = cli("adapt", model, "sheet.csv", "-o", "mine", "--threshold", 0.99, "--json")
    figures = json.loads(said.out)
    assert (
        figures["chosen"] == "recalibrated"
        and figures["ways"]["recalibrated"]["micro_f1_gain"][1] > 0.2
    )
    assert "no fine-tuned" in said.err and "## Adaptation" in Path("mine/README.md").read_text()
    assert all(path.read_bytes() == content for path, content in original.items())
    mine = persuasion.load("mine")
    for one in mine.predict([row["text"] for row in posts[:50]]):
        p = one.probabilities
        assert p["Problem"] >= max(p["Billing"], p["Outage"])
        assert ("Billing" in one.labels) == (p["Billing"] > mine.thresholds[1])
    after = analysed("mine")
    assert after["shares"] == analysed(model)["shares"]
    assert after["quality"][1]["f1"] == pytest.approx(figures["labels"]["Billing"]["f1_after"])
    assert "--overwrite" in refusal("adapt", model, "sheet.csv", "-o", "mine")
    again = cli("adapt", "mine", "sheet.csv", "-o", "mine", "--overwrite", "--json").out
    assert json.loads(again) == figures | {"starts_again": True}


def test_adapting_trains_on_from_the_whole_model_where_that_gains(tiny):
    sizes = ["recipe=small", "lr=3e-3", "epochs=6", "tracking=false", "data.taxonomy=infer"]
    sizes += ["model.dropout=0"]  # so that what it learns does not hang on a few masks
    data = write_csv("old.csv", as_cells(tickets(200, 3)))
    run = train(f"model.name={tiny()}", "data=custom", f"data.train={data}", *sizes)
    kept = train(
        f"model.name={tiny()}",
        "data=custom",
        f"data.train={data}",
        *sizes,
        "lr=0",
        "epochs=1",
        f"model.start_from={run.path}",
        "model.keep_head=true",
    )
    assert kept.scores("test").values == pytest.approx(run.scores("test").values, abs=1e-5)

    # New cues, in words that the tiny vocabulary has.
    rows = tickets(300, 4, CUES | {"Billing": "you " * 6, "Outage": "is " * 6})
    write_csv("posts.csv", as_cells(rows))
    write_csv("sheet.csv", as_cells(rows[::3]))
    figures = json.loads(
        cli(
            "adapt", run.path, "sheet.csv", "-o", "mine", "--json", "--lr", 5e-3, "--epochs", 16
        ).out
    )
    assert figures["chosen"] == "trained on"
    before = analysed(run.path)
    shutil.rmtree("runs")
    after = analysed("mine")
    assert (
        after["shares"] == before["shares"]
        and after["quality"][0]["f1"] > before["quality"][0]["f1"]
    )
    assert "all of these texts" in refusal("evaluate", "-g", "sheet.csv", "-p", "mine")
    assert "on 200 examples" in cli("evaluate", "-g", "posts.csv", "-p", "mine").out


def test_evaluate_takes_a_model_and_gold_for_only_some_ids(posts, sheet, model):
    cli("predict", model, "posts.csv", "-o", "all.csv")
    scoring = ["evaluate", "-g", "sheet.csv", "--json", "--taxonomy", model, "-p"]
    assert "--partial" in refusal(*scoring, "all.csv")
    of_file, of_model = (
        json.loads(cli(*scoring, one, "--partial").out) for one in ("all.csv", model)
    )
    assert of_file == of_model and of_file["examples"] == 200
    write_csv(
        "sheet.csv",
        [row | {"labels": row["labels"].replace("none", "")} for row in table("sheet.csv")],
    )
    assert "`finished`" in refusal(*scoring, "all.csv", "--partial")


@pytest.mark.slow
@pytest.mark.renders
def test_the_reports_latex_compiles(posts, sheet, model, program):
    cli(
        "analyse",
        model,
        "posts.csv",
        "--labelled",
        "sheet.csv",
        "--by",
        "source",
        "-o",
        "out",
        "--label",
        "Billing",
    )
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("out/paper.tex").write_text(start + r"\input{report}\end{document}")
    command = [program("pdflatex"), "-halt-on-error", "paper.tex"]
    assert subprocess.run(command, cwd="out", capture_output=True).returncode == 0
