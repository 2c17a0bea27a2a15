"""Spans written in each unit and tag scheme come back as they were."""

import json
from pathlib import Path

import pandas as pd
import pytest
import regex
from helpers import cli, refusal, write_rows
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from persuasion import FileLayout, Span, read_examples
from persuasion.reading import Reading

WORDS = ["the", "crooks", "señor", "ложь", "😡", "👨‍👩‍👧", "🇫🇷", "it", "O", "#now", "a\u0301b"]
COUNTS = {
    "characters": len,
    "utf16": lambda text: len(text.encode("utf-16-le")) // 2,
    "graphemes": lambda text: len(regex.findall(r"\X", text)),
    "bytes": lambda text: len(text.encode()),
    "tokens": lambda text: len(text.split()),
}
in_one_folder = settings(
    max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@st.composite
def sentences(draw):
    """Words, and runs of them that may touch but do not overlap."""
    words = draw(st.lists(st.sampled_from(WORDS), min_size=3, max_size=9))
    ends = sorted(draw(st.sets(st.integers(0, len(words)), min_size=2, max_size=5)))
    labels = st.sampled_from(["fear", "name-calling", None])
    runs = [(a, b, draw(labels)) for a, b in zip(ends, ends[1:], strict=False)]  # noqa: RUF007
    return words, [run for run in runs if run[2]]


def in_unit(words, first, end, count):
    return count(" ".join([*words[:first], ""])), count(" ".join(words[:end]))


def expected(rows):
    return [
        (" ".join(words), tuple(Span(*in_unit(words, a, b, len), label) for a, b, label in runs))
        for words, runs in rows
    ]


def texts_and_spans(examples):
    return [(example.text, example.spans or ()) for example in examples]


@pytest.mark.parametrize("unit", [*COUNTS, "inclusive", "from-1", "tokens-inclusive"])
@in_one_folder
@given(rows=st.lists(sentences(), min_size=12, max_size=16))
def test_offsets_in_any_unit_are_read_rightly_or_asked_about(unit, rows):
    count, short = COUNTS.get(unit.partition("-")[0], len), unit.endswith("inclusive")

    def record(words, runs):
        places = ((*in_unit(words, a, b, count), label) for a, b, label in runs)
        spans = [[start + (unit == "from-1"), end - short, label] for start, end, label in places]
        return (
            {"tokens": words, "label": spans}
            if "tokens" in unit
            else {"text": " ".join(words), "label": spans}
        )

    path = write_rows("d.json", [record(*row) for row in rows])
    assert texts_and_spans(read_examples(path, None, FileLayout(offsets=unit))) == expected(rows)
    examples = (reading := Reading(path)).examples()
    assert texts_and_spans(examples) == expected(rows) or "`offsets`" in reading.span_fault


@pytest.mark.parametrize("unit", ["characters", "utf16", "graphemes", "bytes"])
@in_one_folder
@given(rows=st.lists(sentences(), min_size=1, max_size=4))
def test_quoted_words_settle_the_unit(unit, rows):
    def span(words, a, b, label):
        start, end = in_unit(words, a, b, COUNTS[unit])
        return {"start": start, "end": end, "label": label, "text": " ".join(words[a:b])}

    rows = [*rows, (["👨‍👩‍👧", "señor", "crooks", "the"], [(2, 3, "fear")])]
    records = [{"text": " ".join(w), "labels": [span(w, *run) for run in runs]} for w, runs in rows]
    assert texts_and_spans(read_examples(write_rows("d.json", records))) == expected(rows)


def test_half_a_flag_is_no_span():
    reading = Reading(write_rows("d.json", [{"text": "🇫🇷 lies", "label": [[0, 1, "fear"]]}]))
    assert reading.examples()[0].spans is None and "'🇫🇷' as graphemes" in reading.span_fault


def test_without_spaces_the_tool_tells_the_unit_or_else_the_user():
    row = {"id": 1, "text": "😡😡他们都是骗子而已啊", "label": [[8, 10, "insult"]]}
    (example,) = read_examples(write_rows("doccano.json", [row | {"Comments": []}]))
    assert example.text[slice(*example.spans[0][:2])] == "骗子"

    message = refusal("preview", write_rows("plain.json", [row]))
    assert "'而已' as characters" in message and "'骗子' as utf16" in message
    assert "骗子\n" in cli("preview", "plain.json", "--offsets=utf16").out.split("words")[1]
    assert [(example.labels, example.spans) for example in read_examples("plain.json")] == [
        (("insult",), None)
    ]


def test_a_file_whose_spans_cut_words_stops_only_those_who_use_spans(small_run):
    rows = [{"text": f"nothing whatsoever {n}", "label": [[3, 12, "Doubt"]]} for n in range(20)]
    options = [*small_run, "data=custom", f"data.train={write_rows('d.json', rows)}"]
    options.remove("data=demo")
    assert "20 of its 20 spans cut words" in refusal("train", *options, "head=evidence")
    assert "only its labels are read" in cli("train", *options, "system=constant").err


def tags_of(words, runs, scheme):
    tags = ["O"] * len(words)
    single, first, inner, last = {"BIO": "BBII", "BILOU": "UBIL", "BIOES": "SBIE", "IO": "IIII"}[
        scheme
    ]
    for a, b, label in runs:
        kinds = single if b - a == 1 else first + inner * (b - a - 2) + last
        tags[a:b] = [f"{kind}-{label}" for kind in kinds]
    return tags


def as_lists(rows, tags):
    return write_rows(
        "d.json", [{"tokens": w, "ner_tags": t} for w, t in zip(rows, tags, strict=True)]
    )


def beside_a_text(rows, tags):
    pairs = zip(rows, tags, strict=True)
    return write_rows("d.json", [{"text": " ".join(w), "tokens": w, "labels": t} for w, t in pairs])


def in_cells(rows, tags):
    pd.DataFrame({"tokens": rows, "tags": tags}).to_csv("d.csv", index=False)
    return "d.csv"


def with_spaces(rows, tags):
    columns = {"sentence": map(" ".join, rows), "tags": (" ".join(map(str, row)) for row in tags)}
    pd.DataFrame({key: list(cells) for key, cells in columns.items()}).to_csv("d.csv", index=False)
    return "d.csv"


def a_row_each(rows, tags):
    lines = [
        {"Sentence #": "" if at else f"Sentence: {n}", "Word": word, "POS": "X", "Tag": tag}
        for n, pair in enumerate(zip(rows, tags, strict=True))
        for at, (word, tag) in enumerate(zip(*pair, strict=True))
    ]
    pd.DataFrame(lines).to_csv("d.csv", index=False)
    return "d.csv"


def conll(rows, tags):
    blocks = (
        "".join(f"{w} X {t}\n" for w, t in zip(*pair, strict=True))
        for pair in zip(rows, tags, strict=True)
    )
    Path("d.conll").write_text(
        "-DOCSTART- X O\n\n# text = a remark\n" + "\n".join(blocks), encoding="utf-8"
    )
    return "d.conll"


@pytest.mark.parametrize(
    "write", [as_lists, beside_a_text, in_cells, with_spaces, a_row_each, conll]
)
@in_one_folder
@given(
    rows=st.lists(sentences(), min_size=1, max_size=4),
    scheme=st.sampled_from(["BIO", "BILOU", "BIOES", "IO", "names"]),
    as_indexes=st.booleans(),
)
def test_token_tags_in_any_scheme_and_layout_are_spans(write, rows, scheme, as_indexes):
    # Longer than any other row, since plain names in rows of one length may be votes.
    rows = [*rows, (["the", "crooks", "it", "it", "the"] * 2, [(1, 3, "fear")])]
    if scheme in ("IO", "names"):  # which cannot part two spans that touch
        rows = [(words, runs[:1]) for words, runs in rows]
    tags = [tags_of(*row, scheme.replace("names", "IO")) for row in rows]
    if scheme == "names":
        tags = [[tag.removeprefix("I-") for tag in row] for row in tags]
    layout = FileLayout()
    if as_indexes:
        names = sorted({tag for row in tags for tag in row}, reverse=True)
        Path("names.json").write_text(json.dumps(names))
        tags, layout.label_names = [list(map(names.index, row)) for row in tags], "names.json"
    path = write([words for words, _ in rows], tags)
    assert texts_and_spans(read_examples(path, None, layout)) == expected(rows)
    texts = [example.text for example in read_examples(path, None, layout, skip_labels=True)]
    assert texts == [text for text, _ in expected(rows)]


def test_tags_beside_labels_are_spans_only_if_they_are_of_those_labels():
    row = {"text": "Ann, crooks!", "tokens": ["Ann", ",", "crooks", "!"], "label": "insult"}
    for tags, spans in (("O O B-insult O", (Span(5, 11, "insult"),)), ("B-PER O O O", None)):
        (example,) = read_examples(write_rows("d.json", [row | {"tags": tags.split()}]))
        assert (example.labels, example.spans) == (("insult",), spans)


def test_tags_that_do_not_fit_their_tokens_are_no_labels():
    rows = [{"tokens": ["a", "b", "c"], "tags": ["O", "B-fear"]}]
    assert "2 tags for 3 tokens" in refusal("preview", write_rows("d.json", rows))


@pytest.mark.parametrize(
    ("content", "text", "marked"),
    [
        ("Ann NNP B-NP B-PER\nleft VBD B-VP O", "Ann left", "Ann"),
        ("O\tshow\nB-PER\tAnn\n\t\nO\tno", "show Ann", "Ann"),
        ("# id = 1\n1\tAnn\tB-PER\t-\n2\tleft\tO\t-", "Ann left", "Ann"),
        ("1\tAnn\t_\tname=B-PER\n2-3\tisn't\t_\t_\n2\tis\t_\tA=b|name=O", "Ann is", "Ann"),
        ("Ann b-PER\nBerg i-PER\nleft o\nnow 0", "Ann Berg left now", "Ann Berg"),
        ("Ann PER-B\nBerg PER-I\nleft O", "Ann Berg left", "Ann Berg"),
        ("They -X- _ O\nlie -X- _ B-Loaded Language", "They lie", "lie"),
        ("doc_id,sentence_id,word,tag\n1,0,Ann,B-PER\n1,0,left,O\n2,0,No,O", "Ann left", "Ann"),
        (
            "tokens,ner_tags\n\"['[CLS]', 'Ann', '[SEP]']\",\"[-100, 'B-PER', 'O']\"",
            "[CLS] Ann [SEP]",
            "Ann",
        ),
    ],
)
def test_the_habits_of_tagged_corpora(content, text, marked):
    Path(name := "d.csv" if "," in content else "d.conll").write_text(content)
    example = next(read_examples(name))
    assert (example.text, [text[span.start : span.end] for span in example.spans]) == (
        text,
        [marked],
    )


@pytest.mark.parametrize(
    ("name", "content", "layout"),
    [
        ("d.tsv", "1\tyou fool\tO\n2\ta day\tN\n\n", {"text_column": "1", "label_column": "2"}),
        ("d.tsv", "你这个白痴\tO\n今天天气很好\tN\n\n", {"text_column": "0", "label_column": "1"}),
        ("d.txt", "Plan B\n\nJackie O\n", {}),
        ("d.csv", "text,label\nfool,O\n\nflower,N\n", {}),
        ("d.jsonl", '{"text": "a b c", "labels": ["O", "E"]}\n{"text": "d", "labels": ["S"]}', {}),
    ],
)
def test_a_class_called_o_makes_no_tags(name, content, layout):
    Path(name).write_text(content, encoding="utf-8")
    assert [example.spans for example in read_examples(name, None, FileLayout(**layout))] == [
        None,
        None,
    ]
