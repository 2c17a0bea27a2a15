"""Files as people save them."""

import csv
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from persuasion import Example, FileLayout, UserError, read_examples, semeval
from persuasion.data.record_writers import write_records
from persuasion.reading.parsers import json_stream
from persuasion.reading.rows import Rows
from persuasion.reading.taxonomies import load_taxonomy

COMMAS = "Obfuscation, Intentional vagueness, Confusion"
APOSTROPHE = "Misrepresentation of Someone's Position (Straw Man)"
ACCENT = "Thought-terminating cliché"
CLEAN = 'id,text,labels\n00407,"café, two\nlines",Smears\n2,NA,\n3,null,Doubt|Slogans\n'
EXPECTED = [
    Example("00407", "café, two\nlines", ("Smears",)),
    Example("2", "NA", ()),
    Example("3", "null", ("Doubt", "Slogans")),
]


def read(content, name="data.csv", taxonomy=semeval(), **layout):  # noqa: B008
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_examples(name, taxonomy, FileLayout(**layout), need_labels=True))


def write_xlsx(path, *sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


TEXTS = st.one_of(
    st.text(
        st.characters(exclude_categories=["Cs", "Cc", "Cn"], include_characters="\n\t"), max_size=30
    ),
    st.sampled_from(
        ["NA", "null", "=1+1", "'=x", "-1", "@a", "''+", "007", '"', 'a "b", c;', "text"]
    ),
)
EXAMPLES = st.lists(
    st.tuples(
        st.from_regex(r"[-=0-9a-z]{1,6}", fullmatch=True),
        TEXTS,
        st.lists(st.sampled_from(semeval().labels), max_size=3, unique=True).map(tuple),
    ),
    min_size=1,
    max_size=6,
    unique_by=lambda example: example[0],
)


@pytest.mark.parametrize("form", ["json", "jsonl", "csv", "tsv", "parquet", "xlsx"])
@given(examples=EXAMPLES)
def test_what_is_written_in_any_format_is_read_back(form, examples):
    records = [
        {"id": row_id, "text": text, "labels": list(labels)} for row_id, text, labels in examples
    ]
    path = Path("misleading.txt")
    if form == "parquet":
        pd.DataFrame(records).to_parquet(path)
    elif form == "xlsx":
        book = write_xlsx(
            path, [["id", "text", "labels"], *([a, b, "; ".join(c)] for a, b, c in examples)]
        )
        for cell in (cell for row in book.active.rows for cell in row):
            cell.data_type = "s"
        book.save(path)
    elif form == "tsv":
        write_records(records, path, "csv")
        with path.open(encoding="utf-8-sig", newline="") as stream:
            rows = list(csv.reader(stream))
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, delimiter="\t").writerows(rows)
    else:
        write_records(records, path, form)
    assert read(None, path) == [Example(*fields) for fields in examples]


def test_formulas_stay_text_in_our_csv():
    write_records(
        [{"id": "-1", "text": "=HYPERLINK(1)", "p": {"@x": -0.5}}], Path("out.csv"), "csv"
    )
    assert Path("out.csv").read_text("utf-8-sig").splitlines() == [
        "id,text,p: @x",
        "-1,'=HYPERLINK(1),-0.5",
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("café;", "café,"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("café;", "café,"),
        "My memes,,\nText\n\n" + CLEAN.replace("\n2", "\n,,\n\n2") + "\n \n",
        CLEAN.replace("id,text,labels", " ID ,Sentence,Techniques,,"),
    ],
)
def test_a_saved_csv_gives_the_result_of_a_clean_one(content):
    assert read(content) == EXPECTED


def test_one_accent_is_too_little_to_tell_a_code_page():
    with pytest.raises(UserError, match=r"café,' as cp1252.*Set `encoding`"):
        read(CLEAN.encode("cp1252"))
    assert read(None, encoding="cp1252") == EXPECTED


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_offsets_count_the_crlf_of_their_own_cell(form):
    rows = [
        ["text", "labels"],
        ["a\r\nfool", '[[3, 7, "Smears"]]'],
        ["a\nfool", '[[2, 6, "Doubt"]]'],
    ]
    if form == "xlsx":
        write_xlsx("d.xlsx", [[cell.replace("\r", "_x000D_") for cell in row] for row in rows])
    else:
        with Path("d.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows(rows)
    for as_written, first_text in ((False, "a\nfool"), (True, "a\r\nfool")):
        examples = list(read_examples(f"d.{form}", as_written=as_written))
        assert [example.text for example in examples] == [first_text, "a\nfool"]
        assert {example.text[slice(*example.spans[0][:2])] for example in examples} == {"fool"}


def test_json_as_python_writes_it():
    content = '{"id": 1.10, "text": "a\\ud83d\nb", "labels": NaN, "n": [2, 1e3, -Infinity]}'
    assert read(content, "d.jsonl") == [Example("1.10", "a\ufffd\nb", ())]
    ((example, cells),) = Rows("d.jsonl")
    assert (example.id, cells) == ("1.10", {"labels": None, "n": [2, 1000.0, float("-inf")]})


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Всички го правят, защо не и ти? Градът ни е най-хубавият", "cp1251"),
        ("الجميع يفعل ذلك فلماذا لا تفعله أنت أيضا", "cp1256"),
    ],
)
def test_other_code_pages_are_guessed_aloud(text, encoding, caplog, monkeypatch):
    monkeypatch.setattr("persuasion.base.console.log.propagate", True)
    assert read(f"text;labels\n{text};Doubt\n".encode(encoding))[0].text == text
    assert encoding in caplog.text


@pytest.mark.parametrize(
    "cell",
    [
        json.dumps([COMMAS, APOSTROPHE, ACCENT]),
        str([COMMAS, APOSTROPHE, ACCENT]),
        str(np.array([COMMAS, APOSTROPHE, ACCENT])),
        repr(np.array([COMMAS, APOSTROPHE, ACCENT], dtype=object)),
        str(list(np.array([COMMAS, APOSTROPHE, ACCENT]))),
        f"{COMMAS}, {APOSTROPHE},{ACCENT}",
        f"{COMMAS.upper()} ; {APOSTROPHE.replace(' ', '_')};thought-terminating  cliche\u0301",
        json.dumps({"choices": [COMMAS, APOSTROPHE.replace("'", "’"), ACCENT]}),
    ],
)
def test_every_spelling_of_a_label_list(cell):
    pd.DataFrame({"text": ["x"], "labels": [cell]}).to_csv("data.csv")
    assert read(None) == [Example("1", "x", (COMMAS, APOSTROPHE, ACCENT))]


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_every_json_that_pandas_writes(orient):
    pd.DataFrame(EXPECTED, columns=["id", "text", "labels"]).to_json("data.json", orient=orient)
    assert read(None, "data.json") == EXPECTED


def test_json_is_read_across_the_ends_of_its_window(monkeypatch):
    rows = [
        {"id": n, "text": f"é😀 {n}" * n, "labels": None, "x": [True, 1.5e-3]} for n in range(90)
    ]
    for size in (1, 7, 64):
        monkeypatch.setattr(json_stream, "CHUNK", size)
        for content in (json.dumps(rows, indent=1), "\n".join(map(json.dumps, rows))):
            assert read(content, "d.json") == [Example(str(r["id"]), r["text"], ()) for r in rows]


def test_indexes_positions_and_a_label_map():
    Path("names.txt").write_text("mud\nDoubt\nfog")
    Path("map.yaml").write_text("Mud: [Smears, Slogans]\nfog: null")
    layout = {"text_column": "0", "label_column": "1", "id_column": "2"}
    examples = read(
        '"raw quote\t0,1\ta\ntext\t2\tb\n',
        "d.tsv",
        label_names="names.txt",
        label_map="map.yaml",
        **layout,
    )
    assert examples == [
        Example("a", '"raw quote', ("Smears", "Slogans", "Doubt")),
        Example("b", "text", ()),
    ]


def test_one_column_per_label():
    content = ",text,smears,Loaded_Language\n0,a,1,0\n1,b,1.0,TRUE\n"
    assert [row.labels for row in read(content)] == [("Smears",), ("Smears", "Loaded Language")]
    assert read(content, taxonomy=None)[1].labels == ("smears", "Loaded_Language")


def test_a_workbook_s_numbers_and_sheets():
    book = write_xlsx(
        "d.xlsx", [["Read me first"]], [["Title"], [], ["id", "text", "labels"], [407, 12.0]]
    )
    book.worksheets[1]["A4"].number_format = "00000"
    book.save("d.xlsx")
    assert read(None, "d.xlsx") == [Example("00407", "12", ())]

    write_xlsx("d.xlsx", [["text", "labels"], ["a"]], [["text", "labels"], ["b", "=A1"]])
    with pytest.raises(UserError, match="Set `sheet`"):
        read(None, "d.xlsx")
    with pytest.raises(UserError, match=r"row 2: .*formula with no value"):
        read(None, "d.xlsx", sheet="Sheet1")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "d.csv",
            "text,labels\na,Doubt\nb,Smeers\n",
            "line 3: unknown label 'Smeers'. Did you mean 'Smears'?",
        ),
        ("d.csv", "text,labels\na,3\n", "`label_names`"),
        ("d.csv", "text,labels\na, b,Doubt\n", "line 2: 3 cells where 2"),
        ("d.csv", 'text,labels\n"a,Doubt\nb,Doubt\n', "line 2: a quote is not closed"),
        ("d.csv", "text,labels\na,\"['Doubt' ... 'Smears']\"\n", "cut short"),
        ("d.csv", "a,Doubt\n", "positions from 0"),
        ("d.csv", "tweet,comment,labels\na,b,\n", "Set `text_column`"),
        ("d.csv", "text,text,labels\na,b,\n", "two columns are called 'text'"),
        ("d.csv", "text,Smears,Doubts\na,1,1\n", "Did you mean 'Doubt'?"),
        ("d.csv", "text,Smears\na,0.4\n", "neither 0 nor 1"),
        ("d.csv", "id,text,labels\n,a,\n", "line 2: 'id' is empty"),
        ("d.csv", "text,labels\né é,\n".encode() + b"\xff,\n", "line 3: this is not valid UTF-8"),
        ("d.csv", "text,labels\n" + "a" * 1_000_002 + ",\n", "over 1,000,000 characters"),
        ("d.json", '[{"text": "a", "labels": []},\n{"text": "b"', "line 2: not valid JSON"),
        ("d.json", '[{"text": "a", "labels": []}', "cut off"),
        ("d.json", '[{"text": "a", "labels": []},', "cut off"),
        ("d.json", '[{"text": "a", "labels": []},\n]', "Remove the last comma"),
        ("d.json", '[{"text": "a", "labels": []}\n{"text": "b"}]', "line 2: not valid JSON"),
        ("d.json", '[{"text": "a", "labels": []}]' + " " * 10**5 + "[]", "more follows"),
        ("d.jsonl", '{"text": "a", "labels": []}\n' * 9000 + '{"id": 007}', "line 9001: not valid"),
        ("d.json", '{"text": "a", "text": "b", "labels": []}', "stands twice"),
        ("d.json", "[" * 100_000, "nested more than"),
        (
            "d.json",
            '[{"text": "a", "labels": [], "x": ' + "[" * 60 + "]" * 60 + "}]",
            "nested more than",
        ),
        ("d.xlsx", b"PK\x03\x04 not really", "is damaged"),
        ("d.parquet", b"PAR1 not really", "damaged"),
        ("absent.csv", None, "no such file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(name, content, expected):
    with pytest.raises(UserError) as refusal:
        read(content, name)
    assert str(refusal.value).startswith(name) and expected in str(refusal.value)


def taxonomy_in(content, name="t.yaml"):
    Path(name).write_text(content, encoding="utf-8")
    return load_taxonomy(Path(name))


def test_taxonomy_files():
    expected = {"no": ["1", "null"], "1": ["01", "1.0"], "alone": []}
    assert taxonomy_in("no: [1, null]\n1: [1.0, 01]\nalone:").to_dict() == expected
    assert taxonomy_in("no:\n  - null\n  - 1: [1.0, 01]\nalone: []").to_dict() == expected
    assert taxonomy_in(json.dumps(expected, indent="\t"), "t.json").to_dict() == expected
    assert taxonomy_in("[b, a]").levels == taxonomy_in("b\na\n", "t.txt").levels == (("a", "b"),)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a: [b]\nb: [c]\nc: [a]", "cycle: . -> . -> . -> ."),
        ("a: [b]\na: [c]", "line 2: 'a' stands twice"),
        ("a: [Big_cat, big cat]", "'Big_cat' and 'big cat'"),
        ("a: [b\nc: d", "line 2: not valid YAML"),
        ("", "no labels"),
        ("a: &x [*x]", "holds itself"),
        ("\n".join(f"n{n}: [n{n + 1}]" for n in range(300)), "levels deep"),
        (json.dumps([f"n{n}" for n in range(10_001)]), "over 10,000 labels"),
        (
            "a0: &a0 [x, y]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)),
            "links",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_taxonomy_is_refused_by_name(content, expected):
    with pytest.raises(UserError, match=f"t.yaml.*{expected}"):
        taxonomy_in(content)
