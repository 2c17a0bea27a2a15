"""Several coders get sheets of one sample, and their answers make one analysis."""

import json
from collections import Counter
from pathlib import Path

import krippendorff
import numpy as np
import openpyxl
import pytest
from helpers import cli, refusal, table
from tickets import fill, write_csv

import persuasion

BOTH = ["--labelled", "sheet-1.csv", "--labelled", "sheet-2.csv"]


def ids_in(sheet):
    return [row["id"] for row in table(sheet)]


def by_label(records):
    return {record["label"]: record for record in records if not record.get("group")}


def test_the_sample_is_dealt_evenly_in_each_group_and_grows_without_loss(posts, model):
    options = ["posts.csv", "--taxonomy", model, "--by", "source"]
    cli("sample", *options, "-n", 200, "--coders", "ann,bo", "--shared", 40)
    ann, bo = ids_in("sheet-ann.csv"), ids_in("sheet-bo.csv")
    assert (len(ann), len(bo), len({*ann} & {*bo})) == (120, 120, 40)
    assert 10 < len({*ann[:60]} & {*bo}) < 30  # whoever stops halfway has shared texts too
    first, second = (
        Counter(row["source"] for row in table(f"sheet-{n}.csv")) for n in ("ann", "bo")
    )
    assert all(abs(first[source] - second[source]) <= 1 for source in first)
    assert [row["label"] for row in table("sheet-ann-labels.csv")][:2] == ["none", "Billing"]

    fill("sheet-ann.csv", posts)
    typed = table("sheet-ann.csv")
    cli("sample", *options, "-n", 260, "--coders", "ann,bo,cy", "--shared", 50)
    hands = [set(ids_in(f"sheet-{name}.csv")) for name in ("ann", "bo", "cy")]
    assert table("sheet-ann.csv")[:120] == typed
    assert (len(set.union(*hands)), len(set.intersection(*hands))) == (260, 50)
    assert "Add --coders" in refusal("sample", "posts.csv", "--shared", 5)
    assert "plain name" in refusal("sample", "posts.csv", "--coders", "a,../b")


@pytest.fixture
def coded(posts, model):
    """The second coder overlooks every other bill."""
    cli("sample", "posts.csv", "--taxonomy", model, "-n", 300, "--coders", 2, "--shared", 100)
    fill("sheet-1.csv", posts)
    careless = [
        row | {"labels": [label for label in row["labels"] if label != "Billing" or number % 2]}
        for number, row in enumerate(posts)
    ]
    fill("sheet-2.csv", careless)
    return [{row["id"]: "Billing" in row["labels"] for row in table(name)} for name in BOTH[1::2]]


def test_the_report_has_the_agreement_and_says_how_disagreements_counted(coded, model):
    found = json.loads(cli("analyse", model, "posts.csv", *BOTH, "--json").out)
    ids = sorted(coded[0] | coded[1])
    answers = np.array([[coder.get(name, np.nan) for name in ids] for coder in coded], float)
    agreement = by_label(found["agreement"])
    expected = krippendorff.alpha(answers, level_of_measurement="nominal")
    assert agreement["Billing"]["alpha"] == pytest.approx(expected) and expected < 0.7
    assert agreement["Outage"]["alpha"] == 1 and agreement["Outage"]["texts"] == 100

    disputed = {name for name in coded[0] if coded[1].get(name, coded[0][name]) != coded[0][name]}
    rows = table("reports/posts-analysis/disagreements.csv")
    assert {row["id"] for row in rows} == disputed and {row["label"] for row in rows} == {"Billing"}
    assert found["disagreements"][0]["given_by"] == ["sheet-1"]

    findings = persuasion.estimate_shares(model, "posts.csv", labelled=BOTH[1::2])
    positives = findings.whole.positives[findings.taxonomy.index["Billing"]]
    assert positives == np.nanmean(answers, axis=0).sum()
    page = Path("reports/posts-analysis/report.html").read_text()
    assert "as half, if one of two did" in page and "poorly on Billing" in page


def test_a_threshold_needs_its_coders_for_every_text(coded, model):
    assert "some have fewer" in refusal(
        "analyse", model, "posts.csv", *BOTH, "--label-threshold", 2
    )
    assert "twice" in refusal("analyse", model, "posts.csv", *BOTH[:2], *BOTH[:2])
    layout = persuasion.FileLayout(label_threshold=1)
    findings = persuasion.estimate_shares(model, "posts.csv", labelled=BOTH[1::2], layout=layout)
    by_either = {name for coder in coded for name, is_given in coder.items() if is_given}
    assert findings.whole.positives[findings.taxonomy.index["Billing"]] == len(by_either)


def answer(sheet, gold):
    """Label a sheet of any kind by its texts, and return the file to give to `analyse`."""
    if sheet.endswith(".csv"):
        write_csv(sheet, [row | {"labels": gold(row["text"])} for row in table(sheet)])
    elif sheet.endswith(".xlsx"):
        header, *rows = (book := openpyxl.load_workbook(sheet)).active.iter_rows()
        for row in rows:
            row[[cell.value for cell in header].index(gold(row[1].value))].value = "x"
        book.save(sheet)
    else:
        tasks = json.loads(Path(sheet).read_text())
        for number, task in enumerate(tasks):
            choice = {"type": "choices", "value": {"choices": [gold(task["data"]["text"])]}}
            result = [choice | {"from_name": "labels", "to_name": "text"}]
            task |= {"id": number, "annotations": [{"result": result}]}
        Path(sheet := "export.json").write_text(json.dumps(tasks))
    return sheet


@pytest.mark.parametrize("label", ["Billing", "Problem"])
@pytest.mark.parametrize("sheet", ["sheet.csv", "sheet.xlsx", "sheet.json"])
def test_only_the_labels_under_study_get_a_share_and_hidden_columns_stay_so(model, sheet, label):
    rows = [
        {"id": f"{party}-{n}", "text": f"an invoice {n % 40}", "party": party, "day": n}
        for party in ("red", "blue")
        for n in range(100)
    ]
    write_csv("posts.csv", rows)
    options = ["posts.csv", "--taxonomy", model, "-o", sheet, "--by", "party"]
    cli("sample", *options, "-n", 30, "--label", label.lower(), "--hide", "party,id")
    cli("sample", *options, "-n", 60)
    assert "other labels" in refusal("sample", *options, "-n", 70, "--label", "Outage")
    assert "shows 'day'" in refusal("sample", *options, "-n", 70, "--hide", "all")
    if sheet.endswith(".xlsx"):
        shown = str(list(openpyxl.load_workbook(sheet).active.values))
    else:
        shown = Path(sheet).read_text()
    assert "blue" not in shown and "Outage" not in shown and "day" in shown

    labelled = answer(sheet, lambda text: label if text.endswith("0") else "none")
    findings = persuasion.estimate_shares(model, "posts.csv", "party", labelled)
    assert findings.judged == findings.leading == [label]
    assert [group.labelled.max() for group in findings.groups] == [60, 30, 30]
    assert by_label(findings.to_dict()["shares"])["Outage"]["share"] is None


def test_a_copy_of_a_sheet_is_no_second_coder(coded, model):
    write_csv("copy.csv", table("sheet-1.csv")[:80])
    findings = persuasion.estimate_shares(model, "posts.csv", labelled=["sheet-1.csv", "copy.csv"])
    assert "a copy of the other" in findings.warnings[-1]
    assert not persuasion.estimate_shares(model, "posts.csv", labelled=BOTH[1::2]).warnings


def test_a_sheet_that_was_saved_in_a_code_page_grows():
    write_csv("posts.csv", [{"text": f"Köln {number}"} for number in range(50)])
    cli("sample", "posts.csv", "-n", 10)
    for name in ("sheet.csv", "posts.csv"):
        Path(name).write_bytes(Path(name).read_text("utf-8-sig").encode("cp1252"))
    cli("sample", "posts.csv", "-n", 20, "--encoding", "cp1252")
    assert [row["text"][:4] for row in table("sheet.csv")] == ["Köln"] * 20
