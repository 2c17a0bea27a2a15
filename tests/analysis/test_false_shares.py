"""A sheet that would give a wrong share with a tight interval is read right, or refused."""

import json
import random
import shutil
from pathlib import Path

import openpyxl
import pytest
from helpers import cli, refusal, table, train
from tickets import as_cells, fill, tickets, write_csv

import persuasion
from persuasion import FileLayout, UserError, read_examples

LEAVES = ("Billing", "Outage", "Praise")


def analysed(model, *by, sheet="sheet.csv", sampled_by=None, **layout):
    more = {"sampled_by": sampled_by} if sampled_by else {}
    found = persuasion.estimate_shares(model, "posts.csv", by, sheet, FileLayout(**layout), **more)
    return found.to_dict()


def shares(found):
    return {one["label"]: one for one in found["shares"] if not one["group"]}


def without_labels(rows):
    return [{key: one for key, one in row.items() if key != "labels"} for row in rows]


@pytest.fixture
def sheet(posts):
    cli("sample", "posts.csv", "-n", 200, "-o", "sheet.csv")
    fill("sheet.csv", posts)
    return table("sheet.csv")


def test_what_is_known_only_when_present_has_no_share(sheet, model):
    found = shares(analysed(model, "source", judged=["Billing"]))
    assert [label for label, one in found.items() if one["share"] is not None] == ["Billing"]
    assert found["Problem"]["interval"] == [0, 1] and found["Problem"]["labelled"] == 0
    words = [model, "posts.csv", "--labelled", "sheet.csv", "--judged", "Billing", "--by", "source"]
    assert "were not looked for" in cli("analyse", *words).out
    assert "NaN" not in cli("analyse", *words, "--json").out
    ways = json.loads(cli("adapt", model, "sheet.csv", "-o", "m", *words[4:6], "--json").out)[
        "ways"
    ]
    assert all(one["hF1"] == one["micro_f1"] for one in ways.values())


@pytest.mark.parametrize("flags", [[], ["--no-ancestors", "--threshold=0.3"], ["--probabilities"]])
def test_the_output_of_predict_is_no_person_s_labels(posts, model, flags):
    cli("predict", model, "posts.csv", "-o", "said.csv", *flags)
    write_csv("some.csv", [row | {"labels": row["labels"]} for row in table("said.csv")[::5]])
    for name in ("said.csv", "some.csv"):
        assert "persuasion predict" in refusal("analyse", model, "posts.csv", "--labelled", name)
        assert "persuasion predict" in refusal("adapt", model, name, "-o", "mine")
    assert persuasion.estimate_shares(
        model, "posts.csv", labelled="some.csv", by_hand=True
    ).whole.shares


def test_nor_is_another_model_s_output_in_another_file(posts, model):
    other = train(
        "system=constant",
        f"data.train={model.parent / 'train.csv'}",
        f"data.taxonomy={model}",
        "tracking=false",
    )
    cli("predict", other.path, "posts.csv", "-o", "said.csv", "--no-ancestors")
    cli("predict", other.path, "posts.csv", "-o", "flags.csv", "--no-ancestors", "--one-hot")
    for rows in (table("said.csv")[::5], table("flags.csv")):
        write_csv("sheet.csv", rows)
        assert "--by-hand" in refusal("analyse", model, "posts.csv", "--labelled", "sheet.csv")


def test_a_sample_knows_what_it_was_drawn_from(posts, sheet, model):
    more = [row | {"id": f"new{row['id']}"} for row in tickets(120, 5)]
    write_csv("posts.csv", without_labels([*posts[:700], *more[:9], *posts[700:]]))
    arguments = ["posts.csv", "--labelled", "sheet.csv"]
    write_csv("title.csv", [{key.title(): cell for key, cell in row.items()} for row in sheet])
    assert "1,509" in refusal("analyse", model, "posts.csv", "--labelled", "title.csv")
    assert "drawn from 1,500 texts, and the file has 1,509" in refusal("analyse", model, *arguments)
    assert "1,500 texts" in refusal("sample", "posts.csv", "-n", 220, "-o", "sheet.csv")
    assert "1,500 texts" in refusal("analyse", model, *arguments, "--sampled-by", "none")
    assert table("sheet.csv") == sheet

    write_csv("posts.csv", without_labels(posts))
    write_csv("sheet.csv", [*sheet, dict.fromkeys(sheet[0], "") | as_cells(more)[0]])
    assert "no such text" in refusal("analyse", model, *arguments)
    picked = next(row for row in as_cells(posts) if row["id"] not in {one["id"] for one in sheet})
    write_csv("sheet.csv", [*sheet, picked])
    assert "picked by hand" in refusal("analyse", model, *arguments)

    write_csv("posts.csv", without_labels([*posts, *more]))
    write_csv("sheet.csv", [{key: row[key] for key in ("id", "text", "labels")} for row in sheet])
    assert "to 1,620" in refusal("analyse", model, *arguments)
    assert "to 1,620" in refusal("sample", "posts.csv", "-n", 220, "-o", "sheet.csv")


def test_rows_that_are_gone_from_a_sheet_are_missed_and_drawn_again(posts, sheet, model):
    write_csv("sheet.csv", [row for row in sheet if row["labels"] != "Outage"])
    with pytest.raises(UserError, match="drawn among its others"):
        analysed(model)
    cli("sample", "posts.csv", "-n", 200, "-o", "sheet.csv")
    fill("sheet.csv", posts)
    assert sorted(map(str, table("sheet.csv"))) == sorted(map(str, sheet)) and analysed(model)


def test_a_workbook_may_have_totals_a_summary_and_a_hidden_label(posts, model):
    arguments = ["sample", "posts.csv", "-o", "sheet.xlsx", "--taxonomy", model, "-n"]
    cli(*arguments, 40)
    gold = {row["id"]: {*row["labels"]} - {"Praise"} or {"none"} for row in posts}
    page = (book := openpyxl.load_workbook("sheet.xlsx")).worksheets[0]
    for row in page.iter_rows(min_row=2):
        for name, cell in zip(("none", *LEAVES), row[2:], strict=False):
            cell.value = "x" if name in gold[row[0].value] else None
    page.append(["Total", None, 12, 15, 14])
    page.column_dimensions["F"].hidden, page["J1"], page["J2"] = True, "evidence", "the refund"
    book.create_sheet("summary").append(["label", "text"]), book["summary"].append(["Billing", 15])
    book.save("sheet.xlsx")
    cli(*arguments, 45)
    found = shares(analysed(model, sheet="sheet.xlsx"))
    assert (found["Billing"]["labelled"], found["Praise"]["share"]) == (40, None)
    page["J1"], page["J2"] = "labels", "Billing"
    book.save("sheet.xlsx")
    with pytest.raises(UserError, match="has ticks, and labels"):
        analysed(model, sheet="sheet.xlsx")


def test_a_sample_of_two_crossed_columns_is_weighted_by_both(posts, model):
    for n, row in enumerate(posts):
        row |= {
            "a": "Billing" in row["labels"] and n % 4 == 0,
            "b": "Outage" in row["labels"] and n % 3 == 0,
        }
    write_csv("posts.csv", without_labels(posts))
    cells = [
        [row for row in posts if (row["a"], row["b"]) == (a, b)] for a in (0, 1) for b in (0, 1)
    ]
    write_csv(
        "sheet.csv",
        as_cells([row for own in cells for row in random.Random(0).sample(own, min(50, len(own)))]),
    )
    words = [model, "posts.csv", "--labelled", "sheet.csv", "--json", "--label", "Praise"]
    said = json.loads(cli("analyse", *words, "--sampled-by", "a", "--sampled-by", "b").out)
    for label, one in shares(analysed(model)).items():
        assert one["interval"] == pytest.approx(shares(said)[label]["interval"])


def test_unticked_boxes_are_no_answer(posts, model):
    cli("sample", "posts.csv", "-n", 60, "-o", "sheet.xlsx", "--taxonomy", model)
    gold = {row["id"]: row["labels"] or ["none"] for row in posts}
    page = (book := openpyxl.load_workbook("sheet.xlsx")).worksheets[0]
    for number, row in enumerate(page.iter_rows(min_row=2)):
        for name, cell in zip(("none", *LEAVES), row[2:], strict=False):
            cell.value = number < 30 and name in gold[row[0].value]
    book.save("sheet.xlsx")
    assert shares(analysed(model, sheet="sheet.xlsx"))["Billing"]["labelled"] == 30
    assert len(list(read_examples("sheet.xlsx"))) == 30

    page.delete_cols(3)
    book.save("sheet.xlsx")
    for finished in (None, False):
        with pytest.raises(UserError, match="rows have only zeros"):
            analysed(model, sheet="sheet.xlsx", finished=finished)
    assert shares(analysed(model, sheet="sheet.xlsx", finished=True))["Billing"]["labelled"] == 60


def test_blanks_among_zeros_are_asked_about(posts, sheet, model):
    rows = [
        {"id": row["id"], "text": row["text"]} | {one: int(one in row["labels"]) for one in LEAVES}
        for row in sheet
    ]
    write_csv("sheet.csv", rows[:120] + [row | {"Outage": ""} for row in rows[120:]])
    with pytest.raises(UserError, match=r"line 122: 'Outage' is blank"):
        analysed(model)
    found = shares(analysed(model, blanks="unjudged"))
    assert [found[one]["labelled"] for one in (*LEAVES, "Problem")] == [200, 120, 200, 120]

    said = write_csv("said.csv", [row | {"labels": row["labels"]} for row in sheet])
    scoring = ["-g", "sheet.csv", "-p", said, "--taxonomy", model]
    assert "`blanks`" in refusal("evaluate", *scoring)
    assert "f1_h=1.00000" in cli("evaluate", *scoring, "--blanks", "unjudged").out
    assert "f1_h=0." in cli("evaluate", *scoring, "--blanks", "absent").out


@pytest.mark.parametrize("columns", [("id", "text", "labels"), ("text", "labels", "drawn_from")])
def test_a_half_labelled_sheet_trains_on_its_labelled_half(posts, columns):
    cli("sample", "posts.csv", "-n", 500, "-o", "sheet.csv")
    fill("sheet.csv", posts, 250)
    write_csv("sheet.csv", [{key: row[key] for key in columns} for row in table("sheet.csv")])
    found = list(read_examples("sheet.csv"))
    assert len(found) == 250 and {label for one in found for label in one.labels} == set(LEAVES)


def test_none_is_a_class_where_no_row_is_empty():
    write_csv("d.csv", [{"text": "a", "labels": one} for one in ("none", "spam")])
    assert [one.labels for one in read_examples("d.csv")] == [("none",), ("spam",)]


def test_two_labellers_are_merged_only_by_a_stated_rule(sheet, model):
    eager = [row | {"labels": "Billing"} if n % 3 == 0 else row for n, row in enumerate(sheet)]
    write_csv("sheet.csv", sheet + eager)
    with pytest.raises(UserError, match="disagree"):
        analysed(model)
    both, either = (analysed(model, label_threshold=votes) for votes in (2, 1))
    assert shares(both)["Billing"]["share"] < shares(either)["Billing"]["share"] - 0.1
    assert "reach 2" in both["notes"][0]
    write_csv("sheet.csv", sheet + eager[:100])
    with pytest.raises(UserError, match="only 1 answered"):
        analysed(model, label_threshold=2)

    rows = [
        one | {"Ann": one["labels"], "Bo": two["labels"]}
        for one, two in zip(sheet, eager, strict=True)
    ]
    write_csv("sheet.csv", rows[:150] + [row | {"Ann": "", "Bo": ""} for row in rows[150:]])
    with pytest.raises(UserError, match="two labellers"):
        analysed(model, label_column="Ann,Bo")
    found = analysed(model, label_column="Ann,Bo", label_threshold=2)
    assert shares(found)["Billing"]["labelled"] == 150


def test_rows_that_say_none_stay_when_empty_ones_are_left_out(sheet, model):
    write_csv("sheet.csv", [row | {"labels": ""} if n % 2 else row for n, row in enumerate(sheet)])
    with pytest.raises(UserError, match="--no-finished"):
        analysed(model)
    assert shares(analysed(model, finished=False))["Billing"]["labelled"] == 100


def test_five_texts_of_each_outlet_are_weighted_whether_or_not_that_is_said(posts, model):
    draw = random.Random(0)
    for row in posts:  # the large outlets have most of the bills
        row["outlet"] = draw.randrange(20) if "Billing" in row["labels"] else draw.randrange(40)
    write_csv("posts.csv", without_labels(posts))
    each = (draw.sample([row for row in posts if row["outlet"] == n], 5) for n in range(40))
    write_csv("sheet.csv", as_cells([row for rows in each for row in rows]))
    found, said = analysed(model), analysed(model, sampled_by="outlet")
    low, high = shares(found)["Billing"]["interval"]
    assert low < sum("Billing" in row["labels"] for row in posts) / 1500 < high < low + 0.16
    assert found["shares"] == said["shares"] and "'outlet'" in found["notes"][0]


def test_texts_without_a_date_are_no_period_and_spellings_no_groups(posts, model):
    names = ["Café", "Cafe\u0301", "Café", "GAZETTE", "Gazette", "Gazette"]
    for n, row in enumerate(posts):
        row |= {"source": names[n % 6], "date": row["date"] * bool(n % 5)}
    write_csv("posts.csv", without_labels(posts))
    write_csv("sheet.csv", as_cells(posts[::7]))
    found = analysed(model, "source", "date:quarter")
    groups = {name for one in found["shares"] for name in one["group"].values()}
    assert groups == {"Café", "Gazette", "2024-Q1", "2024-Q2", "(no date)"}
    assert "(no date)" not in json.dumps(found["differences"])


def test_a_report_never_replaces_what_it_reads(posts, sheet, model):
    shutil.copy("sheet.csv", "shares.csv")
    words = [model, "posts.csv", "--labelled", "shares.csv", "-o", ".", "--overwrite"]
    assert "is the input" in refusal("analyse", *words) and table("shares.csv") == sheet
    Path("docs").mkdir()
    Path("docs/a.html").write_text(page := "<p>An invoice was sent again.")
    assert "is the input" in refusal("predict", model, "docs", "-o", "docs/a.html", "--overwrite")
    assert Path("docs/a.html").read_text() == page
