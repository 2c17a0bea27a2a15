"""Whatever a message of the reader advises works when it is followed."""

import ast
import io
import json
import re
import textwrap
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from drawing import drawn
from helpers import ROOT, TESTS

from persuasion import FileLayout, Taxonomy, UserError
from persuasion.reading import Reading

PETS = Taxonomy({"pet": ["cat", "dog"]})
FILES = {
    "pets.txt": "cat\ndog",
    "from0.txt": "unused\ncat\ndog",
    "tags.txt": "O\nB-cat",
    "map.yaml": "kat: cat\ncatt: cat\nanimal > cat: cat",
}


def lines(*records):
    return "\n".join(map(json.dumps, records))


def workbook():
    with pd.ExcelWriter(content := io.BytesIO()) as writer:
        for sheet in ("one", "two"):
            pd.DataFrame({"text": ["a"], "label": ["cat"]}).to_excel(
                writer, sheet_name=sheet, index=False
            )
    return content.getvalue()


def parquet(described, **columns):
    content = io.BytesIO()
    pq.write_table(
        pa.table({"text": ["a"], **columns}, metadata={"huggingface": described}), content
    )
    return content.getvalue()


def given(name):
    return (TESTS / "inputs" / name).read_bytes()


CLASSES = {"_type": "ClassLabel", "names": ["cat", "dog", "owl"]}
TWO_CLASSES = json.dumps({"info": {"features": {"x": CLASSES, "y": CLASSES}}})
ANSWER = {"text": "a", "id": 1, "annotator": 1, "annotation_id": 1}
SPAN = {"text": "a cat", "label": "dog", "spans": [[2, 5, "cat"]]}

# The file; how it is first read; the options that the message advises; the first row's labels then.
CASES = [
    (
        "1/2/24, 9:00 - A: Hi\n1/2/24, 9:01 - B: Ho",
        {"need_labels": False},
        {"read_as": "lines"},
        None,
    ),
    ("text,cat,dog\na,1,\nb,0,0", {}, {"blanks": "unjudged"}, "cat"),
    ("text,x,y,drawn_from\na,cat,cat,1", {"label_column": "x,y"}, {"label_threshold": 2}, "cat"),
    (
        "text,x,y,drawn_from\na,cat,,1",
        {"label_column": "x,y", "label_threshold": 2},
        {"label_threshold": 1},
        "cat",
    ),
    (
        "text,cat,dog,drawn_from\n" + "a,1,0,v\n" * 9 + "b,0,0,v\n" * 9,
        {"taxonomy": PETS},
        {"finished": True},
        "cat",
    ),
    ("q,r\nx,y", {}, {"text_column": "q", "label_column": "r"}, "y"),
    ("text,kind\na,cat", {}, {"label_column": "kind"}, "cat"),
    ("text,top,sub\na,pet,cat", {}, {"level_columns": "top,sub"}, "pet > cat"),
    ("story,label\na,cat", {}, {"text_column": "story"}, "cat"),
    ("meme,label\nimg/a.png,cat", {"ocr": "never"}, {"image_column": "meme"}, "cat"),
    ("text,label\na,cat", {"label_column": "kind"}, {"label_column": "1"}, "cat"),
    ("tweet,post,label\na,b,cat", {}, {"text_column": "post"}, "cat"),
    ("text,label,label 2\na,cat,dog", {}, {"label_column": "label,label 2"}, "cat,dog"),
    ("text,label,label 2\na,pet,cat", {}, {"level_columns": "label,label 2"}, "pet > cat"),
    ("text,cat,dog\na,3,0", {"label_column": "cat,dog"}, {"label_threshold": 2}, "cat"),
    ("text,x,y\na,2,1", {"label_column": "x,y"}, {"label_names": "from0.txt"}, "dog,cat"),
    ("text,cat,dog\na,3,0\nb,0,1", {}, {"label_threshold": 2}, "cat"),
    ("text,cat,dog\na,1,0\nb,0,1", {"label_threshold": 2}, {"label_threshold": 1}, "cat"),
    ("text,catt,dog\na,1,0", {"taxonomy": PETS}, {"label_map": "map.yaml"}, "cat"),
    ("text,label\na,kat", {"taxonomy": PETS}, {"label_map": "map.yaml"}, "cat"),
    ("text,label\na,animal > cat", {"taxonomy": PETS}, {"label_map": "map.yaml"}, "cat"),
    ("text,label\na,1", {"taxonomy": PETS}, {"label_names": "pets.txt"}, "dog"),
    ("text,label\na,cat/dog", {"taxonomy": PETS}, {"label_separator": "/"}, "cat,dog"),
    ("text,label\na,2\nb,1", {"label_names": "pets.txt"}, {"label_names": "from0.txt"}, "dog"),
    ("text,label\na,1\nb,1", {"label_names": "pets.txt"}, {"label_names": "from0.txt"}, "cat"),
    ("text,label\na,a > b", {}, {"path_separator": "none"}, "a > b"),
    ('text,label\na,"[1,0]"\nb,"[0,1]"\nc,"[0,0]"', {}, {"label_names": "pets.txt"}, "cat"),
    (
        'text,label\na,"[1,0]"\nb,"[0,0]"',
        {"label_names": "from0.txt"},
        {"label_names": "pets.txt"},
        "cat",
    ),
    (given("hash_joined.csv"), {}, {"label_separator": "none"}, None),
    ("text,label\na,cat#dog\nb,cat", {}, {"label_separator": "#"}, "cat,dog"),
    (given("comma_label.csv"), {}, {"label_separator": "none"}, None),
    ("text,label\na,x+y\nb,x\nc,y\nd,y+x", {}, {"label_separator": "+"}, "x,y"),
    ("text,label\na,cat;dog", {}, {"label_separator": "none"}, "cat;dog"),
    ("text,label\na,cat;cat;dog", {}, {"label_threshold": 2}, "cat"),
    ("id,text,label\n1,a,cat\n1,a,cat\n1,a,dog", {}, {"label_threshold": 2}, "cat"),
    (
        "text,top,sub\na,cat;dog,",
        {"level_columns": "top,sub"},
        {"level_columns": None, "label_column": "top,sub"},
        "cat,dog",
    ),
    (
        lines({"text": "a", "label": {"main": "cat", "by": "x"}}),
        {},
        {"label_column": "label.main"},
        "cat",
    ),
    ("text,label\na,\"{'Class': 'cat', 'by': 'x'}\"", {}, {"label_column": "label.Class"}, "cat"),
    (lines(SPAN), {}, {"span_column": "spans"}, "cat,dog"),
    ("a\tcat\nb\tdog", {"name": "d.txt", "need_labels": False}, {"read_as": "lines"}, None),
    ("a\tcat\nb\tdog", {"name": "d.txt", "need_labels": False}, {"text_column": "0"}, None),
    ("text\nmore", {"name": "d.txt", "need_labels": False}, {"read_as": "lines"}, None),
    ("story,kind\na,1\nb,2", {"text_column": "0", "label_column": "1"}, {"header": True}, "1"),
    ("text\tlabel\na\tcat", {"delimiter": "tabs"}, {"delimiter": "tab"}, "cat"),
    (
        "__label__cat,a\n__label__dog,b c",
        {},
        {"text_column": "1", "label_column": "0"},
        "__label__cat",
    ),
    (
        "".join(f"__label__cat Felix {n}\n__label__dog {n}\n" for n in range(3)),
        {},
        {"read_as": "fasttext"},
        "cat",
    ),
    (
        lines(*(ANSWER | {"id": n, "why": f"cat {n}"} for n in range(10))),
        {},
        {"label_column": "why"},
        "cat 0",
    ),
    (workbook(), {}, {"sheet": "two"}, "cat"),
    (workbook(), {"sheet": "three"}, {"sheet": "one"}, "cat"),
    (parquet("{", label=[0]), {}, {"label_names": "pets.txt"}, "cat"),
    (parquet(TWO_CLASSES, x=[0], y=[1]), {}, {"label_column": "y"}, "dog"),
    (parquet(TWO_CLASSES, x=[0], y=[1]), {}, {"level_columns": "x,y"}, "cat > dog"),
    ("text,label\nSeñor Muñoz,cat".encode("mac_roman"), {}, {"encoding": "mac_roman"}, "cat"),
    (given("polish.csv"), {"need_labels": False}, {"encoding": "cp1250"}, None),
    (
        "text,label\nВсички го правят и градът ни е най-хубавият,cat".encode("cp1251"),
        {},
        {"encoding": "cp1251"},
        "cat",
    ),
    (
        "text,label\nSeñor,cat".encode("cp1252"),
        {"encoding": "utf-8"},
        {"encoding": "cp1252"},
        "cat",
    ),
    ("text,label,asked\na,cat,cat", {"judged_column": "x"}, {"judged_column": "asked"}, "cat"),
    ("text,label\na,cat", {"taxonomy": PETS, "judged": ["cow"]}, {"judged": ["cat"]}, "cat"),
    (
        "text,label,g\n" + "".join(f"t{n},cat,x\n" for n in range(201)),
        {"group_column": "text"},
        {"group_column": "g"},
        "cat",
    ),
    ("text,label,meme\na,cat,a.png", {"image_folder": "img"}, {"image_column": "meme"}, "cat"),
    ("text,label,meme\na,cat,a.png", {"image_column": "meme"}, {"image_folder": "img"}, "cat"),
    (given("ls_min_prelabel.json"), {}, {"label_column": "label"}, "Doubt"),
    (
        lines({"text": "a", "id": 1, "x": "cat", "y": "dog"} | ANSWER),
        {},
        {"label_column": "x,y"},
        "cat,dog",
    ),
    (
        lines(ANSWER | {"label": "cat"}, ANSWER | {"label": "dog"}),
        {},
        {"label_threshold": 1},
        "cat,dog",
    ),
    (given("doccano_unfinished.jsonl"), {}, {"finished": False}, "Smears"),
    (lines({"text": "😡他们都是骗子", "label": [[3, 5, "cat"]]}), {}, {"offsets": "utf16"}, "cat"),
    (
        "\n\n".join([textwrap.fill("Nobody in the council has the courage to say so. " * 9)] * 2),
        {"name": "a.txt", "need_labels": False},
        {"read_as": "document"},
        None,
    ),
    (
        workbook(),
        {"read_as": "document", "sheet": "one", "need_labels": False},
        {"read_as": None},
        "cat",
    ),
    ("<html><p>Hi.</p>", {"read_as": "whole", "need_labels": False}, {"read_as": None}, None),
    ("s,word,tag\n1,a,O\n1,b,B-cat\n2,c,O", {}, {"id_column": "s"}, "cat"),
    ("text,label\na,B-movie\nb,O", {}, {"read_as": "table"}, "B-movie"),
    ("a B-cat B-dog\nb O O", {}, {"label_column": "2"}, "dog"),
    (lines({"tokens": [*"abc"], "tags": [0, 1, 0]}), {}, {"label_names": "tags.txt"}, "cat"),
    (
        lines({"text": "x y", "tokens": [*"ab"], "tags": ["O", "B-cat"]}),
        {},
        {"text_column": "tokens"},
        "cat",
    ),
    ("id,text,label\n1,a,cat\n,b,dog", {}, {"id_column": "none"}, "cat"),
    ("text,label\na,cat", {"facts": "pets.txt"}, {"facts": None}, "cat"),
]
# Those of a folder of pictures, of OCR and of `evaluate` are followed in their own tests.
ELSEWHERE = ("pictures.py", "label_files.py")
NO_ADVICE = (
    "different labels. Check",
    " A `label_map`",
    "`encoding`.*",
)  # no value, or no message


def attempt(content, options):
    """What it said, and the first example if it went through."""
    for name, text in FILES.items():
        Path(name).write_text(text)
    Path("img").mkdir(exist_ok=True)
    drawn(size=(8, 8)).save("img/a.png")
    layout = dict(options)
    path = Path(layout.pop("name", "data"))
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    taxonomy, need_labels = layout.pop("taxonomy", None), layout.pop("need_labels", True)
    reading = Reading(path, taxonomy, FileLayout(**layout), need_labels=need_labels)
    try:
        split = reading.split()
    except UserError as error:
        return str(error), None
    return " ".join(reading.source.notes), next(iter(split))


@pytest.mark.parametrize(("content", "first", "advised", "labels"), CASES, ids=range(len(CASES)))
def test_following_the_advice_works(content, first, advised, labels):
    messages = attempt(content, first)[0]
    for key in (key for key, value in advised.items() if value is not None):
        assert f"`{key}`" in messages or f"the {key} " in messages, messages
    messages, example = attempt(content, first | advised)
    assert example, messages
    assert labels is None or ",".join(example.labels) == labels
    for quoted in re.findall(r"as in '(.*?)'", attempt(content, first)[0]):
        assert attempt(content, first | {"label_column": quoted})[1]


def test_every_message_that_names_an_option_has_a_case():
    messages = " ".join(attempt(content, first)[0] for content, first, *_ in CASES)
    missing = []
    for path in (ROOT / "persuasion/reading").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
        texts = (n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings)
        named = [
            text for text in texts if isinstance(text, str) and re.search(r"`\w+`|_column`", text)
        ]
        if path.name not in ELSEWHERE:
            missing += [text for text in named if text not in messages]
    missing = [text for text in missing if not any(map(text.__contains__, NO_ADVICE))]
    assert not missing, "\n".join(missing)
