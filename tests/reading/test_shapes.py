"""Random examples, written in each shape that users bring, are read back the same."""

import csv
import gzip
import json
from itertools import starmap
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import cli, refusal
from hypothesis import given
from hypothesis import strategies as st

from persuasion import Example, FileLayout, Taxonomy, UserError, read_examples
from persuasion.reading import data_file
from persuasion.reading.taxonomies import load_taxonomy

NAMES = ["late", "too dear", "Cliché", "rude"]
TREE = Taxonomy({"service": ["late", "rude"], "goods": ["too dear", "Cliché"]})
WORDS = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6)
TEXTS = st.lists(WORDS, min_size=1, max_size=4).map(lambda words: " ".join(["a", *words]))
ROWS = st.lists(
    st.tuples(TEXTS, st.sets(st.sampled_from(NAMES))), max_size=6, unique_by=lambda row: row[0]
).map(lambda rows: [("all of them", set(NAMES)), ("one", {"late"}), *rows])
FILE = Path("data")


def table(header, rows):
    with FILE.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([header, *rows])


def lines(records):
    FILE.write_text("".join(f"{json.dumps(record)}\n" for record in records))


def flags(labels, on=1, off=0):
    return [on if name in labels else off for name in NAMES]


def path_of(label):
    return [*TREE.parents[label], label]


def names():
    Path("names.txt").write_text("\n".join(NAMES), encoding="utf-8")
    return {"label_names": "names.txt"}


def printed_vectors(rows):
    table(["text", "labels"], [[text, flags(labels)] for text, labels in rows])
    return names()


def float_vectors(rows):
    lines({"text": text, "label": flags(labels, 1.0, 0.0)} for text, labels in rows)
    return names()


def flag_columns(rows):
    table(["text", *NAMES], [[text, *flags(labels)] for text, labels in rows])


def vote_columns(rows):
    table(["text", *NAMES], [[text, *flags(labels, 3, 1)] for text, labels in rows])
    return {"label_threshold": 2, "label_column": ",".join(NAMES)}


def fractions(rows):
    shares = (dict(zip(NAMES, flags(labels, 0.5, 0.25), strict=True)) for _, labels in rows)
    lines({"text": row[0], "cats": cats} for row, cats in zip(rows, shares, strict=True))
    return {"label_threshold": 0.5}


def label_studio(rows):
    def task(number, text, labels):
        result = {"from_name": "topic", "type": "choices", "value": {"choices": list(labels)}}
        annotations = [{"result": [result] if labels else []}, {"was_cancelled": True}]
        return {"id": number, "data": {"review": text}, "annotations": annotations}

    unseen = {"id": 99, "data": {"review": "nobody saw this"}, "annotations": []}
    FILE.write_text(json.dumps([*(task(n, *row) for n, row in enumerate(rows)), unseen]))


def label_studio_csv(rows):
    def cell(labels):
        return json.dumps({"choices": list(labels)}) if len(labels) > 1 else "".join(labels)

    cells = [[n, 1, n, text, cell(labels)] for n, (text, labels) in enumerate(rows)]
    table(["annotation_id", "annotator", "id", "text", "topic"], cells)


def doccano_csv(rows):
    table(
        ["id", "text", "label", "Comments"],
        [[n, row[0], "#".join(row[1]), ""] for n, row in enumerate(rows)],
    )
    return {"finished": True}


def span_triples(rows):
    lines({"text": text, "label": [[0, 1, label] for label in [*ls, *ls]]} for text, ls in rows)


def span_objects(rows):
    def spans(labels):
        return [{"id": 7, "label": label, "start_offset": 0, "end_offset": 1} for label in labels]

    lines({"text": text, "entities": spans(labels), "relations": []} for text, labels in rows)


def prodigy_choices(rows):
    kept = ({"text": text, "accept": list(labels), "answer": "accept"} for text, labels in rows)
    lines([*kept, {"text": "passed over", "accept": [], "answer": "ignore"}])


def prodigy_questions(rows):
    lines(
        {"text": text, "label": name, "answer": "accept" if name in labels else "reject"}
        for name in NAMES
        for text, labels in rows
    )


def fasttext(rows):
    tagged = ([*(f"__label__{label.replace(' ', '_')}" for label in ls), text] for text, ls in rows)
    FILE.write_text("\n".join(map(" ".join, tagged)), encoding="utf-8")


def class_names(rows):
    feature = {"_type": "List", "feature": {"_type": "ClassLabel", "names": NAMES}}
    described = {"huggingface": json.dumps({"info": {"features": {"labels": feature}}})}
    records = [{"text": text, "labels": list(map(NAMES.index, labels))} for text, labels in rows]
    pq.write_table(pa.Table.from_pylist(records, metadata=described), FILE)


def nested_fields(rows):
    lines({"doc": {"body": text}, "gold": [{"tag": label} for label in ls]} for text, ls in rows)
    return {"text_column": "doc.body", "label_column": "gold.tag"}


def several_columns(rows):
    table(["text", *"abcd"], [[text, *[*labels, "", "", "", ""][:4]] for text, labels in rows])
    return {"label_column": "a,b,c,d"}


def paths(rows):
    cells = ([text, "; ".join(" > ".join(path_of(label)) for label in ls)] for text, ls in rows)
    table(["text", "category"], cells)


def levels(rows):
    steps = ((n, text, list(map(path_of, ls)) or [["", ""]]) for n, (text, ls) in enumerate(rows))
    table(
        ["id", "text", "l1", "l2"], [[n, text, *path] for n, text, all_ in steps for path in all_]
    )
    return {"level_columns": "l1,l2"}


def tokens(rows):
    lines({"tokens": text.split(" "), "labels": list(labels)} for text, labels in rows)


def a_row_for_each_label(rows):
    cells = [[n, text, label] for n, (text, labels) in enumerate(rows) for label in labels or [""]]
    table(["id", "text", "label"], cells)


def gzipped(rows):
    flag_columns(rows)
    FILE.write_bytes(gzip.compress(FILE.read_bytes()))


SHAPES = [
    *(printed_vectors, float_vectors, flag_columns, vote_columns, fractions, label_studio),
    *(label_studio_csv, doccano_csv, span_triples, span_objects, prodigy_choices),
    *(prodigy_questions, fasttext, class_names, nested_fields, several_columns, paths, levels),
    *(tokens, a_row_for_each_label, gzipped),
]


@pytest.mark.parametrize("write", SHAPES, ids=lambda write: write.__name__)
@given(rows=ROWS)
def test_each_shape_is_read_back_with_a_taxonomy_and_without(write, rows):
    layout = FileLayout(**write(rows) or {})
    for taxonomy in (TREE, None):
        examples = read_examples(FILE, taxonomy, layout, need_labels=True)
        assert rows == [
            (
                example.text,
                {label.rpartition(" > ")[2].replace("_", " ") for label in example.labels},
            )
            for example in examples
        ]


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
@given(rows=ROWS)
def test_pandas_layouts_keep_their_index(orient, rows):
    expected = [(f"x{n}", text, tuple(labels)) for n, (text, labels) in enumerate(rows)]
    frame = pd.DataFrame(expected, columns=["key", "text", "labels"]).set_index("key")
    frame.to_json(FILE, orient=orient)
    assert list(read_examples(FILE, TREE)) == list(starmap(Example, expected))


SENTENCES = st.lists(
    st.lists(
        st.sampled_from(["text", "id", "label", "Well", "no", '"so', "a; b", "it is"]), min_size=2
    )
    .map(", ".join)
    .map("{} here.".format),
    min_size=1,
)


@given(sentences=SENTENCES)
def test_a_list_of_sentences_is_one_text_a_line(sentences):
    FILE.write_text("\n".join(["It begins", *sentences]))
    assert [example.text for example in read_examples(FILE)] == ["It begins", *sentences]


def test_annotators_who_disagree_need_a_threshold():
    def annotation(*labels):
        return {"result": [{"from_name": "q", "value": {"choices": labels}}]}

    annotations = [annotation("late"), annotation("late", "rude"), annotation()]
    FILE.write_text(json.dumps([{"id": 1, "data": {"text": "a"}, "annotations": annotations}]))
    with pytest.raises(UserError, match=r"disagree\. Set `label_threshold`"):
        list(read_examples(FILE))
    assert list(read_examples(FILE, None, FileLayout(label_threshold=2))) == [
        Example("1", "a", ("late",))
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(50), "an image"),
        (b"\xff\xd8\xff\xe0" + bytes(50), "an image"),
        (b"RIFF\1\2\3\4WEBP", "an image"),
        (b"text\n" + b"a" * 1_000_002, "over 1,000,000 characters"),
        (b'[{"text": ' + b"[" * 100_000, "nested more than"),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_images_and_the_limits_are_refused_also_inside_gzip(content, expected, pack):
    Path("d.csv").write_bytes(pack(content))
    with pytest.raises(UserError, match=expected):
        list(read_examples("d.csv"))


def test_a_gzip_that_is_cut_off_or_a_bomb(monkeypatch):
    FILE.write_bytes(gzip.compress(b"text\n" + b"a\n" * 10**6))
    monkeypatch.setattr(data_file, "PACKED_BYTES", 10**6)
    with pytest.raises(UserError, match="1,000,000 bytes"):
        list(read_examples(FILE))
    FILE.write_bytes(FILE.read_bytes()[:99])
    with pytest.raises(UserError, match="cut off"):
        list(read_examples(FILE))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", "a\n\tb\n\t\tc\n\td\ne\n"),
        ("t.txt", "a\n├── b\n│   └── c\n└── d\ne\n"),
        (
            "t.txt",
            ".\n├── a\n│   ├── b\n│   │   └── c\n│   └── d\n└── e\n\n2 directories, 3 files\n",
        ),
        ("t.txt", "# Version: 1\n1 - a\n22 - a > b\n3 - a > b > c\n4 - a > d\n5 - e\n"),
        ("t.csv", "label\na > b > c\na > d\ne\n"),
        ("t.md", "- a\n  - b\n    - c\n  - d\n- e\n"),
        ("t.md", "# a\n## b\n- c\n## d\n# e\n"),
        ("t.txt", "# version 1\na > b > c\na > d\ne\n"),
        ("t.txt", "a\na/b\na/b/c\na/d\ne\n"),
        ("t.taxonomy", "Root\ta\te\na\tb\td\nb\tc\n"),
        ("t.csv", "parent,child\na,b\nb,c\na,d\n,e\n"),
        ("t.csv", "id;name;parent_id\n1;a;\n2;b;1\n3;c;2\n4;d;1\n5;e;0\n"),
        ("t.csv", "level 1,level 2,level 3\na,b,c\n,d,\ne,,\n"),
        (
            "t.json",
            '{"name": "root", "children": [{"name": "e"}, {"name": "a", "children": '
            '[{"name": "b", "children": [{"name": "c", "size": 3}]}, {"name": "d"}]}]}',
        ),
        ("t.yaml", "- name: a\n  children:\n  - {name: b, children: [c]}\n  - name: d\n- name: e"),
    ],
)
def test_each_form_of_a_taxonomy(name, content):
    Path(name).write_text(content, encoding="utf-8")
    assert load_taxonomy(Path(name)).to_dict() == {"a": ["b", "d"], "b": ["c"], "e": []}


@pytest.mark.parametrize(
    ("content", "layout", "expected"),
    [
        ("text,a,b\nx,0,3\ny,2,1\n", {"label_column": "a,b"}, "hold numbers"),
        ("text,a,b\nx,ja,nein\ny,ja,ja\nz,nein,ja\n", {"label_column": "a,b"}, "yes and no"),
        (
            "Class Index,Some Title\n1,a\n2,b\n",
            {"label_column": "0", "text_column": "1"},
            "`header`",
        ),
        (
            '{"text":"a","label":"x","answer":"accept"}\n' * 9 + '{"text":"b","answer":"Yes"}',
            {},
            "line 10.*the answer 'Yes'",
        ),
    ],
)
def test_values_that_are_no_labels_are_not_taken_for_some(content, layout, expected):
    FILE.write_text(content)
    with pytest.raises(UserError, match=expected):
        list(read_examples(FILE, None, FileLayout(**layout)))


@pytest.mark.parametrize(
    ("content", "layout", "expected"),
    [
        ("text,a,b\nx,-1,-1\ny,1,0\n", {}, [("2", "y", ("a",))]),
        ("text,a,b\nx,-1,-1\ny,1,0\n", {"label_column": "a,b"}, [("2", "y", ("a",))]),
        ("text,a,b\nx,WAHR,FALSCH\n", {}, [("1", "x", ("a",))]),
        ("text,a,b\nx,NONE,NONE\n", {}, [("1", "x", None)]),
        ("text,label\nx,a\nx,b\n", {"id_column": "text"}, [("x", "x", ("a", "b"))]),
        (
            '{"text":"x","by":{"class":[0,0,1,0]}}\n{"text":"y","by":{"class":[3,3,2,3]}}',
            {"label_column": "by.class", "label_threshold": 3, "label_names": "names.txt"},
            [("1", "x", ("late",)), ("2", "y", ("rude",))],
        ),
    ],
)
def test_habits_of_public_corpora(content, layout, expected):
    names()
    FILE.write_text(content)
    assert list(read_examples(FILE, None, FileLayout(**layout))) == list(starmap(Example, expected))


def test_a_merged_cell_stands_in_each_of_its_rows():
    book = openpyxl.Workbook()
    for row in (["text", "label"], ["a", "late"], ["b"], ["c"]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(FILE)
    assert [example.labels for example in read_examples(FILE)] == [("late",), ("late",), ()]


def test_indexes_that_may_count_from_1_are_pointed_out():
    names()
    FILE.write_text("text,label\na,1\nb,2\n")
    assert "index 0" in cli("preview", FILE, "--label-names=names.txt").err


def test_rows_without_ids_are_not_paired_against_their_texts():
    FILE.write_text("text,label\na,x\nb,y\n")
    Path("p.csv").write_text("text,label\nb,y\na,x\n")
    assert "texts differ" in refusal("evaluate", "-g", FILE, "-p", "p.csv", "--taxonomy=infer")
