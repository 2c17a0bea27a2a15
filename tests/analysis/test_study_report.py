"""What a reader of an analysis meets: its first sentences, its figures and its LaTeX."""

import random
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, table
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Text
from tickets import fill, tickets, write_csv

import persuasion
from persuasion.base import lettering
from persuasion.data.taxonomy import Taxonomy
from persuasion.scoring import shares

FOLDER = Path("reports/posts-analysis")
LONG = "The Morning Chronicle of the Northern Provinces, "


@pytest.fixture
def canvases(monkeypatch):
    """The figures that were saved."""
    saved, save = [], Canvas.savefig
    monkeypatch.setattr(
        Canvas,
        "savefig",
        lambda self, *more, **options: saved.append(self) or save(self, *more, **options),
    )
    return saved


def words_in(canvas):
    return {" ".join(text.get_text().split()) for text in canvas.findobj(Text)}


def analyse(model, posts, *options):
    cli("sample", "posts.csv", "-n", 300)
    fill("sheet.csv", posts)
    cli("analyse", model, "posts.csv", "--labelled", "sheet.csv", *options)
    return (FOLDER / "report.md").read_text(encoding="utf-8")


def with_sources(*names):
    rows = [row | {"source": names[n % len(names)]} for n, row in enumerate(tickets(600, 2))]
    write_csv("posts.csv", [{key: row[key] for key in row if key != "labels"} for row in rows])
    return rows


def test_the_report_opens_with_its_findings_and_ends_with_its_method(posts, model):
    report = analyse(model, posts, "--by", "source")
    opening = report.partition("\n## ")[0]
    billing = next(row for row in table(FOLDER / "shares.csv") if row["label"] == "Billing")
    assert f"{100 * float(billing['share']):.1f}% have Billing" in opening
    assert re.search(
        r"Billing is clearly less frequent in chat \(.+ in the sample\) than in mail", opening
    )
    assert "good for" in opening and "near chance" not in opening

    sheet = table("sheet.csv")
    mail = ["Billing" in row["labels"] for row in sheet if row["source"] == "mail"]
    assert f"| mail | {sum(mail)} of {len(mail)} |" in report
    assert next(row["text"] for row in sheet if "Billing" in row["labels"]) in report
    assert "posts.csv --labelled sheet.csv --by source" in report
    method = report.partition("## Method")[2]
    assert "Of 1,500 texts, a random sample of 300" in method and "Survey Methodology" in method
    assert "the groups' mean, weighted by their sizes" in report

    page = (FOLDER / "report.html").read_text(encoding="utf-8")
    links = set(re.findall(r'<a href="([^"]+)"', page))
    files = {path.name for path in FOLDER.glob("[!.]*") if path.stem != "report"}
    assert links == files | {f"#{name}" for name in re.findall(r'<h2 id="([^"]+)"', page)}
    latex = (FOLDER / "report.tex").read_text(encoding="utf-8")
    assert all(f"{{{path.name}}}" in latex for path in FOLDER.glob("*.pdf"))
    assert "a random sample of 300" in latex


def test_a_model_near_chance_is_called_that(posts, model):
    labels = random.Random(0).sample([row["labels"] for row in posts], len(posts))
    shuffled = [row | {"labels": its_labels} for row, its_labels in zip(posts, labels, strict=True)]
    opening = analyse(model, shuffled, "--label", "Billing").partition("\n## ")[0]
    assert "near chance for Billing" in opening


def test_each_speaker_has_a_line_and_no_name_is_cut(model, canvases):
    names = [f"{LONG}east", f"{LONG}west", f"{LONG * 3}1{LONG * 3}", f"{LONG * 3}2{LONG * 3}"]
    analyse(
        model,
        with_sources(*names),
        "--by",
        "source",
        "--by",
        "source,date:month",
        "--label",
        "Billing",
    )
    by_source, over_time = canvases[2], canvases[4]
    for canvas in (by_source, over_time):
        shown = {words for words in words_in(canvas) if words.startswith("The Morning")}
        assert len(shown) == 4 and {*names[:2]} < shown
    assert [len(line.get_ydata()) for line in over_time.axes[0].lines] == [6] * 4


@pytest.mark.slow
@pytest.mark.renders
def test_chinese_has_a_font_and_what_no_font_has_goes_to_the_caption(model, canvases, program):
    if not lettering.can_draw("新华社"):
        program("a font for Chinese")
    unassigned = "\U00030000\U00030001"  # letters that hardly any font has
    report = analyse(
        model, with_sources("新华社", unassigned), "--by", "source", "--label", "Billing"
    )
    texts = {text.get_text(): text for text in canvases[2].findobj(Text)}
    assert len(texts["新华社"].get_fontfamily()) == 2 and "[2]" in texts
    assert f"is {unassigned}." in report and "lualatex" in (FOLDER / "report.tex").read_text()


@pytest.mark.slow
@pytest.mark.renders
def test_the_whole_report_compiles_and_fits_a_phone(posts, model, program, page):
    cli("sample", "posts.csv", "-n", 200, "--coders", 2)
    fill("sheet-1.csv", posts)
    fill("sheet-2.csv", [row | {"labels": row["labels"][:1]} for row in posts])
    sheets = ["--labelled", "sheet-1.csv", "--labelled", "sheet-2.csv"]
    cli("analyse", model, "posts.csv", *sheets, "--by", "source", "--by", "source,date:month")
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (FOLDER / "paper.tex").write_text(start + r"\input{report}\end{document}")
    command = [program("pdflatex"), "-halt-on-error", "paper.tex"]
    assert subprocess.run(command, cwd=FOLDER, capture_output=True).returncode == 0
    page.goto((FOLDER / "report.html").resolve().as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".summary").first.bounding_box()["y"] < 200


def test_no_label_has_a_larger_share_than_its_category(posts, model):
    for seed in range(8):
        persuasion.draw_sample("posts.csv", 120, sheet := f"sheet{seed}.csv", seed=seed)
        fill(
            sheet,
            [row | {"labels": row["labels"][:1] * ("Billing" in row["labels"])} for row in posts],
        )
        findings = persuasion.estimate_shares(model, "posts.csv", "source", sheet)
        for group in (group for group in findings.groups if group.labelled.any()):
            value = dict(zip(findings.taxonomy.labels, group.shares.value, strict=True))
            assert value["Billing"] <= value["Problem"] <= value["Billing"] + value["Outage"]


def test_a_category_that_was_given_alone_may_exceed_its_labels():
    taxonomy = Taxonomy({"Logos": ["Slogans"]})
    estimated = shares.Shares(*np.array([[0.5, 0.2], [0.4, 0.1], [0.6, 0.3]]))
    with_a_label, alone = taxonomy.encode([["Slogans"]]), taxonomy.encode([["Logos"]])
    assert shares.nested(estimated, taxonomy, alone).value.tolist() == [0.5, 0.2]
    assert np.array(shares.nested(estimated, taxonomy, with_a_label))[:, 0].tolist() == [
        0.2,
        0.2,
        0.6,
    ]
