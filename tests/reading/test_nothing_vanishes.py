"""Every text of a folder or a document is read once, or has a row that says why it was not."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import cli, refusal, table, train
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from persuasion import UserError, read_examples

pytestmark = pytest.mark.renders  # matplotlib writes its PDFs


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return train("system=constant", "data=demo", "tracking=false", f"output_dir={folder}").path


def written(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("These are some words.")


def documents(folder):
    return [example.id.partition("#")[0] for example in read_examples(folder)]


def test_only_a_saved_page_s_own_folder_of_files_is_passed_over():
    written("d/case_files/a.txt", "d/page.html", "d/page_files/frame.html")
    assert documents("d") == ["page.html", "case_files/a.txt"]


def test_a_link_brings_only_what_is_not_there_anyway():
    written("d/2024/a.txt", "elsewhere/b.txt")
    links = {
        "0": "2024",
        "a.txt": "2024/a.txt",
        "up": "..",
        "x": "../elsewhere",
        "y": "../elsewhere",
    }
    for name, target in links.items():
        Path("d", name).symlink_to(target)
    assert documents("d") == ["2024/a.txt", "x/b.txt"]


def test_what_persuasion_wrote_into_a_folder_is_not_read_as_its_texts(model, monkeypatch):
    written("d/a.txt")
    monkeypatch.chdir("d")
    train("system=constant", "data=demo", "tracking=false")
    cli("analyse", model, ".", "--label", "Doubt")
    cli("predict", model, ".", "-o", "page.html")
    Path("page.html").rename("moved.html")
    assert documents(".") == ["a.txt"]


def test_a_scanned_page_keeps_its_place(model):
    with PdfPages("a.pdf") as file:
        for words in ("The first page has words.", None, "So has the third.", None):
            page = Figure()
            page.text(0.1, 0.5, words) if words else page.figimage(np.eye(400))
            file.savefig(page)
    log = cli("predict", model, "a.pdf", "-o", "out.csv").err
    rows = [(row["id"], bool(row["skipped"])) for row in table("out.csv")]
    assert rows == [("a.pdf#1", 0), ("a.pdf#page-2", 1), ("a.pdf#2", 0), ("a.pdf#page-4", 1)]
    assert "Skipped 2 texts" in log


def test_a_deep_list_is_read_to_its_end_or_refused():
    def nested(levels):
        items = "".join(f"{'  ' * level}- item\n" for level in range(levels))
        Path("a.md").write_text(f"{items}\nThe end.\n")
        return [example.text for example in read_examples("a.md")]

    assert nested(50) == ["item"] * 50 + ["The end."]
    with pytest.raises(UserError, match="over 50 levels"):
        nested(60)


def test_excel_gets_no_cell_that_it_would_cut_or_miscount(model):
    days = [date(1863, 11, 19), datetime(1900, 2, 1), datetime(2024, 3, 4)]
    pd.DataFrame({"text": ["a word"] * 3, "on": pd.to_datetime(days)}).to_parquet("in.parquet")
    cli("predict", model, "in.parquet", "-o", "out.xlsx")
    cells = [cell.value for cell in openpyxl.load_workbook("out.xlsx").active["D"]]
    assert cells[1:] == ["1863-11-19T00:00:00", "1900-02-01T00:00:00", days[2]]
    for text in ("a word\x0c" * 4000, "a word " + "😀" * 17000):
        pd.DataFrame({"text": [text]}).to_parquet("in.parquet")
        assert "would cut" in refusal("predict", model, "in.parquet", "-o", "out.xlsx")


def test_markdown_keeps_prose_that_looks_like_markup():
    Path("a.md").write_text(
        "---\nSpeaker: Ann\n\nShe began.\n\n---\n\n\tAn indented line.\n\nUse <select> to vote.\n\n"
        "<article><h1>Pasted</h1><p>A quotation.</p></article>\n"
    )
    assert [example.text for example in read_examples("a.md")] == [
        *("Speaker: Ann", "She began.", "An indented line.", "Use <select> to vote."),
        *("Pasted", "A quotation."),
    ]


def test_a_headline_or_a_refrain_in_the_margin_is_no_running_head():
    with PdfPages("a.pdf") as file:
        for number in range(3):
            page, lines = (
                Figure(),
                {0.95: f"They stole {20 + 7 * number} million!", 0.01: f"Page {number + 4}"},
            )
            for height, words in (
                lines | dict.fromkeys((0.6, 0.3, 0.08), "Four more years!")
            ).items():
                page.text(0.1, height, words)
            file.savefig(page)
    text = " ".join(example.text for example in read_examples("a.pdf"))
    assert (text.count("stole"), text.count("Four more"), text.count("Page")) == (3, 9, 0)
