"""The exports of labelling tools, token tags and nested records, through the commands."""

import csv
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from drawing import drawn
from helpers import TESTS, cli, refusal, table, train, write_rows

from persuasion import FileLayout, UserError, read_examples
from persuasion.base.files import RESOURCES

TAGGED = ["greedy clowns", "lose your home", "ruin awaits"]
MARKED = ["greedy clowns", "lose your home", "fool"]
TWO, THREE = {"fear": 2, "insult": 1}, {"insult": 2, "fear": 1}
NESTED = {"attack > insult": 2, "emotion > fear": 1}


@pytest.fixture(autouse=True)
def inputs(own_folder):
    shutil.copytree(TESTS / "inputs", ".", dirs_exist_ok=True)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    options = ["system=constant", "data.taxonomy=infer", f"data.train={TESTS / 'inputs/plain.csv'}"]
    return train(*options, "tracking=false", f"output_dir={tmp_path_factory.mktemp('runs')}").path


def preview(*arguments):
    return json.loads(cli("preview", *arguments, "--json").out)


def words_of(report):
    return [span["text"] for row in report["first_rows"] for span in row.get("spans", ())]


@pytest.mark.parametrize(
    ("arguments", "rows", "labels", "words"),
    [
        (
            "doccano_emoji_en.jsonl",
            4,
            {"insult": 2, "fear": 2},
            ["greedy clowns", "mad", "war", "lose your home"],
        ),
        ("doccano_emoji_partial.jsonl", 3, {"insult": 3}, ["greedy clowns ", "crooks", "liars"]),
        ("doccano_graphemes.jsonl", 2, {"insult": 1, "fear": 1}, MARKED[:2]),
        ("token_offsets.jsonl", 2, {"insult": 1, "fear": 1}, MARKED[:2]),
        ("doccano_unfinished.jsonl --finished", 3, {"Smears": 1}, []),
        ("doccano_unfinished.jsonl --no-finished", 1, {"Smears": 1}, []),
        ("bio_pandas.csv", 3, TWO, TAGGED),
        ("bio_with_text.jsonl", 3, TWO, TAGGED),
        ("io_tags.jsonl", 3, TWO, TAGGED),
        ("bio_ints.jsonl --label-names bio_names.txt", 3, TWO, TAGGED),
        ("token_rows.csv --text-column words", 3, TWO, TAGGED),
        ("bio.conll", 3, TWO, TAGGED),
        ("bio.conll --text-column 0 --label-column 1", 3, TWO, TAGGED),
        ("ls_taxonomy_spans.json", 3, NESTED, MARKED),
        ("ls_taxonomy_spans_min.json", 3, NESTED, MARKED),
        ("ls_html.json", 3, THREE, MARKED),
        ("ls_min_prelabel.json", 2, {"Smears": 1, "Bandwagon": 1}, []),
        ("ls_min_agreement.json", 4, {"Doubt": 2, "Smears": 1, "Bandwagon": 1}, []),
        ("ls_nested_choices.json", 3, NESTED, []),
        ("ls_spaces.json", 1, {"insult": 1}, ["greedy  clowns"]),
        ("argilla_flat_single.jsonl --label-column label.responses", 1, {"insult": 1}, []),
        ("argilla_flat.jsonl --label-column label.responses", 1, {"insult": 1}, []),
        ("argilla_flat.jsonl", 1, {"insult": 1}, []),
        ("argilla_records.json", 2, {"insult": 1, "fear": 1}, []),
        (
            "argilla_records.json --text-column fields.text --label-column responses.label.value",
            2,
            {"insult": 1, "fear": 1},
            [],
        ),
        (
            "nested_comments.json --text-column comments.comment --label-column comments.fallacy",
            4,
            THREE | {"bandwagon": 1},
            [],
        ),
        ("object_in_cell.csv", 3, THREE, MARKED),
        ("object_in_cell.csv --label-column LABELS.labels", 3, THREE, MARKED),
    ],
)
def test_each_file_gives_its_rows_labels_and_spans(arguments, rows, labels, words):
    report = preview(*arguments.split())
    assert (report["rows"], report["labels"], words_of(report)) == (rows, labels, words)
    assert not any("disagree" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("file", "phrases"),
    [
        ("doccano_unfinished.jsonl", ["2 of its 3 rows", "`finished`"]),
        ("ls_images.json", ["1a2b-meme0.png", "`image_folder`"]),
        ("empty.jsonl", ["has no examples"]),
    ],
)
def test_what_cannot_be_told_is_asked(file, phrases):
    message = refusal("preview", file)
    assert all(words in message for words in phrases), message


def test_a_project_of_pictures_is_read_as_pictures():
    Path("media").mkdir()
    for name in ("1a2b-meme0", "3c4d-meme1", "5e6f-meme2"):
        drawn().save(f"media/{name}.png")
    report = preview("ls_images.json", "--image-folder=media", "--ocr=never")
    assert (report["images"], report["labels"], report["first_rows"][0]["text"]) == (3, THREE, "")

    rows = [{"id": 1, "filename": "3c4d-meme1.png", "label": ["fear"], "Comments": []}]
    assert preview(write_rows("media/doccano.json", rows), "--ocr=never")["images"] == 1


def flat_export(rows):
    """Label Studio's CSV sorts its columns, and writes objects as JSON."""
    done = {"annotator": 1, "created_at": "2026", "lead_time": 2.5, "agreement": 100}
    rows = [done | {"id": n, "annotation_id": n} | row for n, row in enumerate(rows, 1)]
    with Path("export.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, sorted({key for row in rows for key in row}))
        writer.writeheader()
        for row in rows:
            writer.writerow(
                {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()}
            )
    return "export.csv"


def test_in_label_studio_s_csv_the_answer_comes_before_an_imported_column():
    rows = [
        {"text": "a", "label": "old", "kind": ["attack", "insult"]},
        {"text": "b", "label": "old", "kind": {"choices": [["attack", "insult"], ["fear"]]}},
        {"text": "c", "label": "old", "annotation_id": None},
    ]
    report = preview(flat_export(rows))
    assert (report["rows"], report["labels"]) == (2, {"attack > insult": 2, "fear": 1})
    assert "'kind', 'label'" in refusal("preview", flat_export(rows[:2]))


def test_a_second_question_in_json_min_is_not_taken_for_the_answer():
    answers = [("Smears", "high"), ("Doubt", "low")]
    rows = [
        {"text": "a", "id": n, "label": label, "sure": sure, "annotator": 1, "annotation_id": n}
        for n, (label, sure) in enumerate(answers, 1)
    ]
    assert "'label', 'sure'" in refusal("preview", write_rows("min.json", rows))


def test_doccano_s_answer_comes_before_an_imported_column_in_each_of_its_formats():
    write_rows(
        "d.json",
        [{"id": 1, "text": "a, b", "labels": ["old"], "label": ["x", "y"], "Comments": []}],
    )
    Path("d.csv").write_text('id,text,label,Comments\n1,"a, b",x#y,\n')
    Path("d.txt").write_text('"__label__x __label__y a, b __comment__check"\n')
    for name in ("d.json", "d.csv", "d.txt"):
        assert [(example.text, example.labels) for example in read_examples(name)] == [
            ("a, b", ("x", "y"))
        ]


@pytest.mark.parametrize(
    "labels", ["__label__Loaded Language", "__label__Loaded Language __label__x"]
)
def test_doccano_s_fasttext_export_gives_no_half_of_a_name_to_the_text(labels):
    rows = (f"{labels} {word} said\n__label__Smears {word} lied\n" for word in ("I", "We", "He"))
    Path("d.txt").write_text("".join(rows))
    assert "'Loaded Language' seems to be one label" in refusal("preview", "d.txt")

    Path("d.txt").write_text(Path("d.txt").read_text().replace("Loaded ", "Loaded_"))
    assert next(read_examples("d.txt")).text == "I said"


@pytest.mark.parametrize(
    "names", ["very good,very bad,so", "Tax Rates,Tax Fraud,Law", "bill,bill error,mail"]
)
def test_fasttext_names_that_share_a_word_are_not_merged(names):
    starts = ("I", "We", "He", "She", "They")
    rows = (f"__label__{name} {word} said\n" for name in names.split(",") for word in starts)
    Path("d.txt").write_text("".join(rows))
    assert "seems to be one label" in refusal("preview", "d.txt")


def test_argilla_s_lone_question_is_read_only_if_its_answers_are_labels():
    def export(answers):
        answered = {"q.responses.users": ["u"], "q.responses.status": ["submitted"]}
        rows = [
            {"text": f"t{n}", "q.responses": [answer]} | answered
            for n, answer in enumerate(answers)
        ]
        return write_rows("a.jsonl", rows)

    assert len(list(read_examples(export(["cat", "dog"] * 6)))) == 12
    comments = [f"It mocks {n} people." for n in range(12)]
    for answers in (comments, comments + ["n/a"] * 12, [[text, text.upper()] for text in comments]):
        assert "free text" in refusal("preview", export(answers))


def test_a_span_in_html_is_found_where_the_annotator_marked_it():
    span = {"start": "/p[2]", "end": "/p[2]", "startOffset": 4, "endOffset": 8, "text": "fool"}
    span |= {"globalOffsets": {"start": 17, "end": 21}, "hypertextlabels": ["insult"]}
    html = "<p>A fool &amp; more</p><p>The <b>fool</b></p><script>fool()</script>"
    task = {"id": 1, "data": {"html": html}, "annotations": [{"result": [{"value": span}]}]}
    for file in (write_rows("full.json", [task]), flat_export([{"html": html, "label": [span]}])):
        (example,) = read_examples(file)
        assert (example.text, example.spans[0][:2]) == ("A fool & more\nThe fool", (18, 22))


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_argilla_s_annotators_vote_and_mark_spans(suffix):
    mark = {"label": "insult", "start": 2, "end": 6}
    rows = pd.DataFrame(
        {
            "id": ["a", "b"],
            "status": ["completed", "pending"],
            "text": ["A fool", "Nothing"],
            "marks.responses": [[[mark], [mark], [mark | {"label": "fear"}]], None],
            "marks.responses.users": [["u", "v", "w"], None],
            "marks.responses.status": [["submitted", "submitted", "draft"], None],
        }
    )
    options = {"orient": "records", "lines": True} if suffix == "jsonl" else {"index": False}
    getattr(rows, f"to_{suffix.removesuffix('l')}")(f"rows.{suffix}", **options)
    report = preview(f"rows.{suffix}", "--label-threshold=2")
    assert (report["rows"], report["labels"], words_of(report)) == (1, {"insult": 1}, ["fool"])


def test_lists_within_lists_and_lists_side_by_side_give_an_example_each():
    posts = [{"comments": [{"body": "a b", "tag": "x"}, {"body": "c d", "tag": "y"}]}] * 2
    layout = FileLayout(text_column="posts.comments.body", label_column="posts.comments.tag")
    examples = read_examples(write_rows("deep.json", [{"id": 7, "posts": posts}]), None, layout)
    assert [(example.id, example.text, *example.labels) for example in examples][1:3] == [
        ("7-1-2", "c d", "y"),
        ("7-2-1", "a b", "x"),
    ]
    rows = [
        {"sentences": ["a b", "c d"], "labels": ["x", "y"]},
        {"sentences": ["e f"], "labels": ["x"]},
    ]
    examples = read_examples(
        write_rows("side.json", rows), None, FileLayout(text_column="sentences")
    )
    assert [(example.text, *example.labels) for example in examples] == [
        ("a b", "x"),
        ("c d", "y"),
        ("e f", "x"),
    ]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id\tlabel\ttext", "{0}\tx\t{1}"),
        ("text\tid\tlabel", "{1}\t{0}\tx"),
        ("id\ttext\tlabel", "{0}\t{1}\tx"),
    ],
)
def test_line_breaks_need_quotes_in_a_tsv_too(header, row):
    texts = ["one", "two\nlines", "a gap\n\nand\nmore", "last"]
    Path("d.tsv").write_text("\n".join([header, *(row.format(*pair) for pair in enumerate(texts))]))
    assert "quote a text that has line breaks" in refusal("preview", "d.tsv")
    quoted = (row.format(number, f'"{text}"') for number, text in enumerate(texts))
    Path("d.tsv").write_text("\n".join([header, *quoted]))
    assert [example.text for example in read_examples("d.tsv")] == texts
    Path("d.tsv").write_text(
        "\n".join([header, row.format(1, "one"), "2\tcut", row.format(3, "b")])
    )
    assert "line 3: 2 cells" in refusal("preview", "d.tsv")


def test_an_empty_row_keeps_its_place_and_the_output_is_still_scored(model):
    cli("predict", model, "gap.csv", "-o", "out.csv")
    rows = [(row["id"], row["text"][:4], row["skipped"]) for row in table("out.csv")]
    assert rows == [("1", "The ", ""), ("2", "", "no words"), ("3", "Only", ""), ("4", "Act ", "")]

    for gold in ("text,label\na,price\n,\nb,price\n", "id,text,label\nx,a,price\n\ny,b,price\n"):
        Path("gold.csv").write_text(gold)
        cli("predict", model, "gold.csv", "-o", "out.csv")
        assert [row["text"] for row in table("out.csv")] == ["a", "", "b"]
        scored = cli("evaluate", "-g", "gold.csv", "-p", "out.csv", "--taxonomy=infer", "--json")
        assert json.loads(scored.out)["examples"] == 2


def test_half_an_emoji_stops_nothing(model):
    rows = map(json.loads, cli("predict", model, "half_emoji.jsonl").out.splitlines())
    assert [bool(row["labels"]) for row in rows] == [True, True]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Señor Muñoz", "cp1252"),
        ("Très bien à Noël", "cp1252"),
        ("£5 naïve", "cp1252"),
        ("Łódź", "cp1250"),
        ("Proszę się uśmiechnąć", "iso-8859-2"),
        ("Grüße aus München", "mac_roman"),
        ("Да", "cp1251"),
    ],
)
def test_a_code_page_that_cannot_be_told_is_asked_for(text, encoding):
    for around in ("", "We met at the office today and it was fine: "):
        Path("d.csv").write_bytes(f"text,label\n{around}{text},x\n".encode(encoding))
        try:
            read_text = next(read_examples("d.csv")).text
        except UserError as error:
            assert "could read" in str(error) and "`encoding`" in str(error)
            read_text = next(read_examples("d.csv", None, FileLayout(encoding=encoding))).text
        assert read_text == around + text


@pytest.mark.parametrize(
    "text",
    [
        "Владата ќе ги објави резултатите во јуни, а џебот на граѓаните ќе остане празен.",
        "Уряд каже, що грошей немає, але їхні обіцянки є лише словами, і ґрунту під ними немає.",
    ],
)
def test_cp1251_is_not_taken_for_a_central_asian_code_page(text):
    Path("d.csv").write_bytes(("text\n" + f'"{text}"\n' * 30).encode("cp1251"))
    assert {example.text for example in read_examples("d.csv")} == {text}


def test_a_line_that_is_cut_inside_a_string_is_the_one_that_is_named():
    Path("d.jsonl").write_text('{"text": "a"}\n{"text": "cut\n{"text": "b"}\n')
    with pytest.raises(UserError, match="line 2: not valid JSON"):
        list(read_examples("d.jsonl"))


def test_columns_by_position_do_not_make_a_header_an_example():
    Path("d.csv").write_text("text,a,b\nThey lie,Doubt,x\nWake up,Slogans,y\n")
    with pytest.raises(UserError, match="may be a header"):
        list(read_examples("d.csv", None, FileLayout("0", "1")))


@pytest.mark.parametrize(
    "fields",
    [{"text_column": 0}, {"label_column": ["a", "b"]}, {"judged": "Doubt"}, {"read_as": "csv"}],
)
def test_a_layout_with_a_value_of_the_wrong_kind_is_refused(fields):
    Path("d.csv").write_text("text,label\nThey lie,Doubt\n")
    with pytest.raises(UserError, match=f"`{next(iter(fields))}` is"):
        list(read_examples("d.csv", None, FileLayout(**fields)))


def test_a_file_with_enough_words_needs_no_encoding():
    rows = (
        json.loads(line) for line in (RESOURCES / "general/western.jsonl").read_bytes().splitlines()
    )
    by_language = pd.DataFrame(rows).groupby("language").head(15).groupby("language")
    for _, frame in by_language:
        frame[["text"]].to_csv("d.csv", index=False, encoding="cp1252", errors="ignore")
        expected = pd.read_csv("d.csv", encoding="cp1252")["text"].tolist()
        assert [example.text for example in read_examples("d.csv")] == expected


@pytest.mark.parametrize(
    ("files", "options", "rows", "spans"),
    [
        ("codeswitched/*.json", [], 786 + 89 + 155, 1927 + 232 + 402),
        ("flicc/*.csv", [], 1796 + 457 + 256, 0),
        ("reddit-fallacies/*.csv", ["--text-column=parent"], 3358, 0),
    ],
)
def test_public_corpora_read_as_they_are(shared, files, options, rows, spans):
    reports = [preview(path, *options) for path in (shared / "data").glob(files)]
    assert [sum(report[key] for report in reports) for key in ("rows", "spans")] == [rows, spans]
    assert all(report["labels"] for report in reports)
