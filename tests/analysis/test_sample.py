import json
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from helpers import cli, refusal, table, write_rows
from hypothesis import given
from hypothesis import strategies as st
from tickets import as_cells, fill, write_csv

from persuasion import FileLayout, Taxonomy, read_examples
from persuasion.analysis.labelled import read_sheet
from persuasion.analysis.sampling import random_order
from persuasion.base.errors import UserError

TAXONOMY = Taxonomy({"Problem": ["Billing", "Outage"], "Praise": []})


def labels_in(sheet):
    return {
        one.id: sorted(one.labels)
        for one in read_sheet(sheet, TAXONOMY, FileLayout(finished=False)).labelled
    }


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.integers(0, 99))
def test_every_start_of_the_order_has_each_stratums_share(sizes, seed):
    strata = np.repeat(np.arange(len(sizes)), sizes)
    order = random_order(strata, seed)
    assert sorted(order) == list(range(len(strata)))
    for size in range(len(order)):
        drawn = np.bincount(strata[order[:size]], minlength=len(sizes))
        share = np.array(sizes) / len(strata)
        assert (abs(drawn - size * share) <= 1 + len(sizes) * share).all()


def test_every_text_has_the_same_chance():
    strata = np.array([0] * 57 + [1] * 2 + [2])
    drawn = Counter(row for seed in range(4000) for row in random_order(strata, seed)[:12])
    assert max(abs(count / 4000 - 0.2) for count in drawn.values()) < 0.025 and len(drawn) == 60


def test_a_sheet_keeps_ids_and_columns_hides_guesses_and_follows_its_seed(posts, model):
    cli("predict", model, "posts.csv", "-o", "guessed.csv", "--probabilities")
    said = cli("sample", "guessed.csv", "-n", 100, "-o", "a.csv", "--by", "source").out
    rows, by_id = table("a.csv"), {row["id"]: row for row in posts}
    assert (
        list(rows[0]) == ["id", "text", "labels", "source", "date", "drawn_from"]
        and "could bias" in said
    )
    assert (
        all(row.items() > (by_id[row["id"]] | {"labels": ""}).items() for row in rows)
        and len(rows) == 100
    )
    assert (
        abs(
            sum(row["source"] == "mail" for row in rows)
            - sum(row["source"] == "mail" for row in posts) / 15
        )
        <= 1
    )
    for name, seed in (("b.csv", 0), ("c.csv", 1)):
        cli("sample", "posts.csv", "-n", 100, "-o", name, "--by", "source", "--seed", seed)
    assert table("b.csv") == rows != table("c.csv")


def test_asking_for_more_adds_rows_and_keeps_all_that_was_typed(posts):
    cli("sample", "posts.csv", "-n", 30, "-o", "sheet.csv")
    fill("sheet.csv", posts, 20)
    typed = [row | {"my note": "é"} for row in table("sheet.csv")][::-1]
    before = write_csv("sheet.csv", typed, delimiter=";").read_text()
    assert "stays as it is" in cli("sample", "posts.csv", "-n", 10, "-o", "sheet.csv").out
    assert "last 20 of them new" in cli("sample", "posts.csv", "-n", 50, "-o", "sheet.csv").out
    assert (
        Path("sheet.csv").read_text("utf-8-sig").startswith(before)
        and len(labels_in("sheet.csv")) == 20
    )
    cli("sample", "posts.csv", "-n", 50, "-o", "at-once.csv")
    ids = [one.id for one in read_examples("sheet.csv", skip_labels=True)]
    assert sorted(ids) == sorted(row["id"] for row in table("at-once.csv"))
    other = write_csv("other.csv", as_cells([row | {"text": "else"} for row in posts[:3]]))
    assert "no such text" in refusal("sample", "posts.csv", "-o", other)
    assert "no sample" in refusal("sample", "sheet.csv", "-o", "posts.csv")


def test_a_workbook_has_a_column_for_each_label_and_reads_back(model):
    rows = [{"id": f"00{n}", "text": f"=1+{n}", "category": "x y", "likes": n} for n in range(9)]
    Path("about.yaml").write_text("Billing: About an invoice.\n")
    arguments = [write_rows("posts.json", rows), "-o", "sheet.xlsx", "--taxonomy", model]
    cli("sample", *arguments, "-n", 4, "--descriptions", "about.yaml")
    page = (book := openpyxl.load_workbook("sheet.xlsx")).worksheets[0]
    assert [cell.value for cell in page[1]] == [
        "id",
        "text",
        "none",
        "Billing",
        "Outage",
        "Praise",
        "category",
        "likes",
        "drawn_from",
    ]
    assert page["D1"].comment.text == "About an invoice." == book["descriptions"]["B3"].value
    assert (page["B2"].data_type, page["H2"].data_type) == ("s", "n")
    page["C2"], page["D3"], page["E3"], page["F4"] = "x", "X", 1, "✓"
    book.save("sheet.xlsx")
    cli("sample", *arguments, "-n", 6)
    assert list(labels_in("sheet.xlsx").values()) == [[], ["Billing", "Outage"], ["Praise"]]
    assert [one.labels for one in read_examples("sheet.xlsx", TAXONOMY)][::2] == [(), ("Praise",)]
    page = (book := openpyxl.load_workbook("sheet.xlsx")).worksheets[0]
    assert len({cell.value for cell in page["A"]}) == 7
    page["C3"] = "x"
    book.save("sheet.xlsx")
    assert "row 3: both 'none' and" in refusal("adapt", model, "sheet.xlsx", "-o", "mine")


def test_tasks_go_to_label_studio_and_come_back(posts, model):
    cli("sample", "posts.csv", "-n", 3, "-o", "tasks.json", "--taxonomy", model)
    cli("sample", "posts.csv", "-n", 4, "-o", "tasks.json", "--taxonomy", model)
    tasks = json.loads(Path("tasks.json").read_text())
    assert len(tasks) == 4 and '<Choice value="Billing"' in Path("tasks.xml").read_text()

    assert "JSON export" in refusal("adapt", model, "tasks.json", "-o", "mine")

    def answer(*choices):
        return [
            {"result": [{"from_name": "labels", "type": "choices", "value": {"choices": choices}}]}
        ]

    answers = [answer("none"), answer("Billing", "Praise"), [], []]
    export = [task | {"id": n, "annotations": answers[n]} for n, task in enumerate(tasks)]
    ids = [task["data"]["id"] for task in tasks]
    assert labels_in(write_rows("export.json", export)) == {
        ids[0]: [],
        ids[1]: ["Billing", "Praise"],
    }


def test_an_empty_cell_is_not_yet_labelled_however_it_is_saved():
    cells = ["", "none", " None ", "NA", "Billing; Praise", "[]"]
    write_csv(
        "sheet.csv",
        [{"id": n, "text": "a", "labels": cell, "class": 3} for n, cell in enumerate(cells)],
    )
    assert labels_in("sheet.csv") == {"1": [], "2": [], "4": ["Billing", "Praise"], "5": []}
    assert len(read_sheet("sheet.csv", TAXONOMY, FileLayout(finished=True)).labelled) == 6


def test_empty_rows_that_would_bias_a_share_are_questioned():
    def sheet(*cells, **layout):
        write_csv("s.csv", [{"id": n, "text": "a", "labels": one} for n, one in enumerate(cells)])
        return read_sheet("s.csv", TAXONOMY, FileLayout(**layout))

    assert len(sheet("Billing", "none", "", "").labelled) == 2
    with pytest.raises(UserError, match="1 empty row above"):
        sheet("Billing", "", "none", "")
    half_done = ["Billing", ""] * 20 + [""] * 40
    with pytest.raises(UserError, match="last 41 rows are all empty"):
        sheet(*half_done, finished=True)
    assert len(sheet(*half_done, "none", finished=True).labelled) == 81
    with pytest.raises(UserError, match="write 'none'"):
        sheet("Billing", "-")


def test_a_workbook_survives_a_labellers_edits_or_says_which_does_harm(posts, model):
    def edited(**cells):
        for place, value in cells.items():
            page[place] = value
        book.save("sheet.xlsx")
        return read_sheet("sheet.xlsx", TAXONOMY, FileLayout(finished=False)).labelled

    arguments = ["sample", "posts.csv", "-o", "sheet.xlsx", "--taxonomy", model, "-n"]
    cli(*arguments, 3)
    page = (book := openpyxl.load_workbook("sheet.xlsx")).worksheets[0]
    page.insert_cols(4), page.insert_rows(1)
    marked = edited(A1="Mine", A2="ID", B2="Text", D2="notes", D3="hard", E3="x", G4="x")
    assert list(marked.gold) == [("Billing",), ("Praise",)]
    assert [one.labels for one in read_examples("sheet.xlsx")] == list(marked.gold)
    cli(*arguments, 5)
    rows = list(read_examples("sheet.xlsx", skip_labels=True))
    assert len(rows) == 5 and {one.text for one in rows} <= {row["text"] for row in posts}
    with pytest.raises(UserError, match=r"no column for the labels 'Billing'.*'Bills'"):
        edited(E2="Bills")
    page.delete_cols(5)
    assert edited().gold_matrix(TAXONOMY).mask[:, TAXONOMY.index["Billing"]].all()
