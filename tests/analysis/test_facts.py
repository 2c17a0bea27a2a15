"""Documents take a date from their names, and other facts from a table."""

from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from helpers import cli, refusal, table

import persuasion
from persuasion.reading.rows import Rows


def folder(*names):
    for name in names:
        (path := Path("speeches", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"The invoice of {name} came.\n\nWe were offline.", encoding="utf-8")


def cells_by_document(facts=None):
    rows = Rows("speeches", persuasion.FileLayout(facts=facts))
    return {cells["document"]: cells for _, cells in rows}


@pytest.mark.parametrize(
    ("name", "date"),
    [
        ("2014-01-28.txt", "2014-01-28"),
        ("2014_obama.txt", "2014"),
        ("obama 2014.md", "2014"),
        ("talk_2014_01_28_final.txt", "2014-01-28"),
        ("20140128.txt", "20140128"),
        ("28.01.2014 Rede.txt", "28.01.2014"),
        ("2014-03 budget.txt", "2014-03"),
        ("ann 3 May 2020.txt", "3 May 2020"),
        ("wang_March_2021.txt", "March 2021"),
        ("omar 2021.txt", "2021"),
        ("2014_03_third.txt", "2014"),
        ("2014 looks back on 1999.txt", "2014"),
        ("from 1999 to 2014.txt", None),
        ("post120145.txt", None),
        ("plan 2099.txt", None),
    ],
)
def test_a_date_is_taken_from_a_name(name, date):
    folder(name, "2001.txt", "2002.txt")
    assert cells_by_document()[name]["date"] == date


def test_numbered_files_have_no_dates_and_the_message_says_how_to_give_some(model):
    folder("post17.txt", "post512.txt", "post1999.txt")
    assert "date" not in cells_by_document()["post1999.txt"]
    message = refusal("analyse", model, "speeches", "--by", "document:year")
    assert "--facts" in message and "empty the cell" not in message


def test_the_year_of_a_document_is_that_of_its_name(model):
    folder("2014-01-28.txt", "2015_obama.txt", "2015_biden.txt")
    for by in ("document:year", "date:year"):
        groups = persuasion.estimate_shares(model, "speeches", by).groups[1:]
        assert [(group.name, group.texts) for group in groups] == [("2014", 2), ("2015", 4)]
    assert "2024-03-31.txt" in refusal("analyse", model, "speeches", "--by", "date:month")


def test_a_table_is_joined_however_it_names_the_files():
    folder("2014_a.txt", "old/2015_é.txt", "old/2016_c.txt", "2017_d.txt")
    book = openpyxl.Workbook()
    for row in (
        ["The speakers"],
        ["Party", "Which file", "Date", "text", "image"],
        ["red", "2014_A", datetime(2014, 1, 28), "a note", "a.png"],
        ["blue", " 2015_e\u0301.txt"],
        ["green", "old\\2016_c.txt"],
        ["grey", "gone.txt"],
    ):
        book.active.append(row)
    book.save("speeches/facts.xlsx")
    cells = cells_by_document("speeches/facts.xlsx")
    parties = {name[-8:]: its_cells["Party"] for name, its_cells in cells.items()}
    assert parties == {"14_a.txt": "red", "15_é.txt": "blue", "16_c.txt": "green", "17_d.txt": None}
    options = ["--facts", "speeches/facts.xlsx", "--by", "party,date:year"]
    said = cli("sample", "speeches", *options, "-n", 8)
    assert "red, 2014" in said.out and "no row for '2017_d.txt'" in said.err
    row = next(row for row in table("sheet.csv") if row["id"] == "2014_a.txt#2")
    assert (row["text"], row["text (yours)"]) == ("We were offline.", "a note")
    assert row["date"].startswith("2014-01-28")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file,party\nother.txt,red", "none of its columns has the name of a document"),
        ("file,party\na.txt,red\na,blue", "line 3: a.txt has a row already"),
        ("file,party\nb.txt,red", "may be '1/b.txt', '2/b.txt'"),
        ("a.txt,red\n1/b.txt,blue", "Add a row that names the columns"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(content, cause):
    folder("a.txt", "1/b.txt", "2/b.txt")
    Path("facts.csv").write_text(content)
    assert cause in refusal("sample", "speeches", "--facts", "facts.csv")
