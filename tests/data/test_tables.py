import json
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import cli, refusal, table, train

from persuasion.data import typed_tables
from persuasion.data.record_writers import ColumnTypes


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return train("system=constant", "data=demo", "tracking=false", f"output_dir={folder}").path


def test_parquet_keeps_its_columns_and_their_very_types(model):
    others = {
        "likes": pa.array([3, None], pa.int16()),
        "at": pa.array([1, 2], pa.timestamp("ns", "Europe/Sofia")),
        "price": pa.array([Decimal("1.50"), None]),
        "user": pa.array([{"name": "é", "tags": [1]}, None]),
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "score": pa.array([float("inf"), 0.5], pa.float32()),
    }
    pq.write_table(pa.table({"text": ["one", "two"], "labels": [4, 5], **others}), "in.parquet")
    for name in ("out.parquet", "out.jsonl", "out.xlsx", "out.csv"):
        cli("predict", model, "in.parquet", "-o", name, "--probabilities")
    written = pq.read_table("out.parquet")
    assert written.select(list(others)).equals(pa.table(others))
    assert (
        written["labels (yours)"].to_pylist() == [4, 5] and "Logos" in written["probabilities"][0]
    )
    first = json.loads(Path("out.jsonl").read_text().splitlines()[0], parse_constant=pytest.fail)
    assert (first["likes"], first["user"], first["score"]) == (3, {"name": "é", "tags": [1]}, None)
    assert table("out.csv")[0]["user: name"] == "é"
    assert "likes" not in cli("predict", model, "in.parquet", "--no-text").out


def test_excel_and_json_keep_their_types_and_text_stays_text(model):
    (book := openpyxl.Workbook()).active.append(["text", "day", "at", "n", "zip", "note", "ok"])
    cells = [date(2024, 3, 5), datetime(2024, 3, 5, 7, 8), 2.5, "007", "=A1", True]
    book.active.append(["one", *cells])
    book.active["F2"].data_type = "s"
    book.save("in.xlsx")
    cli("predict", model, "in.xlsx", "-o", "out.xlsx")
    *row, bare_categories = openpyxl.load_workbook("out.xlsx").active[2][3:]
    assert bare_categories.value == '["Logos", "Ad Hominem"]'
    assert [cell.value for cell in row] == [datetime(2024, 3, 5), *cells[1:]]
    assert row[4].data_type == "s"
    cli("predict", model, "in.xlsx", "-o", "out.csv")
    assert list(table("out.csv")[0].values())[3:5] == ["2024-03-05", "2024-03-05T07:08:00"]

    record = {
        "id": 7,
        "text": "a \x01",
        "n": 1234567890123456789,
        "s": "12",
        "more": [1.5, {"a": 2}],
    }
    Path("in.jsonl").write_text(json.dumps(record))
    assert (
        json.loads(cli("predict", model, "in.jsonl").out).items() >= (record | {"id": "7"}).items()
    )
    cli("predict", model, "in.jsonl", "-o", "big.xlsx")
    assert openpyxl.load_workbook("big.xlsx").active["D2"].value == "1234567890123456789"
    assert "which Excel would cut" in refusal(
        "predict", model, "--text", "a " * 20_000, "-o", "no.xlsx"
    )
    assert not Path("no.xlsx").exists()


def test_a_column_has_one_type_whatever_comes_late(monkeypatch):
    monkeypatch.setattr(typed_tables, "ROWS_AT_ONCE", 1)
    rows = [
        {"a": "1", "b": "1", "c": "1", "d": ""},
        {"a": "", "b": "2.5", "c": "01", "d": "x", "e": "3"},
    ]
    typed_tables.write_table(rows, Path("t.parquet"), "parquet", ColumnTypes(from_text=True))
    assert pq.read_table("t.parquet").to_pydict() == {
        "a": [1, None],
        "b": [1.0, 2.5],
        "c": ["1", "01"],
        "d": ["", "x"],
        "e": [None, 3],
    }
    typed_tables.write_table(
        [{"a": 1, "b": []}, {"a": "x", "b": [1]}], Path("t.parquet"), "parquet", ColumnTypes()
    )
    assert pq.read_table("t.parquet").to_pydict() == {"a": ["1", "x"], "b": [[], [1]]}
