"""Spans, from the file to the page."""

import html
import json
import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    NO_DROPOUT,
    assert_same_weights,
    cli,
    finish,
    mlflow_runs,
    read_rows,
    refusal,
    runs,
    start,
    train,
    write_rows,
)
from hypothesis import example as for_example
from hypothesis import given
from hypothesis import strategies as st
from marked import FILLER, rows

import persuasion
from persuasion import FileLayout, Span, Taxonomy, read_examples
from persuasion.data import styles
from persuasion.data.offsets import Alignment
from persuasion.inference.display import segments
from persuasion.scoring import spans
from persuasion.scoring.decisions import Decision
from persuasion.scoring.word_scores import WordScores

STYLES = [styles.raw, styles.spaces, styles.cleaned, styles.all_lower]


def test_span_f1_by_hand():
    gold = [(Span(0, 10, "a"), Span(20, 24, "b")), (), None]
    given = [
        (Span(5, 9, "a"), Span(7, 15, "a"), Span(20, 24, "a")),
        (Span(0, 1, "b"),),
        (Span(0, 1, "a"),),
    ]
    precision, recall = 0.5 / 3, 0.5 / 2  # the first two are merged, and the last text is unmarked
    assert spans.span_f1(gold, given) == pytest.approx(
        2 * precision * recall / (precision + recall)
    )
    assert spans.span_f1(gold, gold) == 1 and spans.span_f1(gold, [()] * 3) == 0


def shouting(text):
    return f"Text: {text.replace('hat', '').upper()}"


@pytest.mark.parametrize("style", [*STYLES, partial(styles.all_lower), shouting])
@given(before=FILLER, after=FILLER, word=st.sampled_from(["Cat", "İzmİr 🙂", "كلمة"]))
@for_example(before="a hat b hat c hat d", after="hat a b c d", word="Cat")
def test_offsets_survive_every_style(style, before, after, word):
    text, span = f"{before} {word} {after}", Span(len(before) + 1, len(before) + 1 + len(word), "x")
    alignment, styled = Alignment(style, text), style(text)
    assert len(alignment.sources) == len(styled)
    ((start, end, *_),) = alignment.styled([span])
    assert styled[start:end] == style(word).removeprefix("Text: ")
    assert alignment.original(np.array([[start, end]])).tolist() == [list(span[:2])]


@pytest.mark.parametrize("kind", ["trained", "explanation"])
@given(before=FILLER, after=FILLER, size=st.just(False) | st.integers(24, 80))
def test_a_span_cuts_the_right_characters_from_the_user_s_text(models, kind, before, after, size):
    text = f"{before[-60:] if not size else before} Cat {after[:60]}"
    found = models[kind].predict(text, spans=True, windows=size)
    assert found.evidence == kind
    for span in found.spans:
        assert 0 <= span.start < span.end <= len(text) and span.label in found.labels
        assert (words := text[span.start : span.end]) == words.strip()
    assert "".join(piece for piece, _ in segments(text, found.spans)) == text
    if "pets" in found.labels:
        best = max((one for one in found.spans if one.label == "pets"), key=lambda one: one.score)
        assert "Cat" in text[best.start : best.end]


def test_both_kinds_of_evidence_find_just_the_marked_words(models, marking):
    assert marking.headline["span_f1"] > 0.9
    text, model = "İİ 😀\\n\\n the CAT مَرْحَبًا", models["explanation"]
    (span,) = model.predict(text, spans=True).spans
    scores = [model.predict(one).probabilities["pets"] for one in (text, text.replace("CAT", ""))]
    assert (text[span.start : span.end], span.score) == (
        "CAT",
        pytest.approx(scores[0] - scores[1]),
    )
    assert models["trained"].predict(text).evidence == "trained" and not model.predict(text).spans


@pytest.mark.parametrize(("edge", "expected"), [(1, [(2, 3), (6, 7)]), (0.3, [(0, 7)])])
def test_a_span_takes_in_the_neighbours_that_pass_its_edge(edge, expected):
    scores = np.array([[0.2], [0.9], [0.2], [0.6], [0.1], [0.4], [0.4]], np.float32)
    words = WordScores(np.array([(2 * at, 2 * at + 1) for at in range(7)]), scores)
    decision = Decision(Taxonomy({"a": []}), np.array([0.5]), span_labels=["a"], span_edge=edge)
    decision = Decision.from_dict(decision.taxonomy, decision.to_dict())
    for text in (words, words.coarse(decision.span_floor)):
        (found,) = decision.spans([text], np.array([[True]]))
        assert [span[:2] for span in found] == expected


def test_another_span_edge_trains_nothing_and_is_saved_with_the_model(corpus):
    options = [*corpus, "head=evidence", "epochs=2"]
    usual, wide = train(*options), train(*options, "span_edge=0.05")
    assert wide.result["reused_from"] and "span_edge" not in usual.result | usual.result["identity"]
    texts = {row["id"]: row["text"] for row in rows()}
    found = persuasion.load(wide.path).predict([texts[name] for name in wide.gold("test")[0]])
    stored = [[span[:3] for span in of_a_text] for of_a_text in wide.spans("test")]
    assert [[span[:3] for span in prediction.spans] for prediction in found] == stored
    assert wide.spans("test") != usual.spans("test")


def test_no_span_parts_a_word_or_an_emoji():
    text = "unkind 👩‍👧 中文é́"
    offsets = np.array([(0, 0), (0, 2), (2, 6), (6, 8), (7, 8), (9, 10), (11, 12), (12, 13)])
    words = WordScores.of_tokens(text, offsets, np.arange(8, dtype="float32")[:, None])
    assert [text[a:b] for a, b in words.offsets] == ["unkind", "👩‍👧", "中", "文"]
    assert words.scores[:, 0].tolist() == [1.5, 4, 6, 7]


TEXT, MARK = "😀 so very late", Span(5, 14, "late")


@pytest.mark.parametrize(
    "record",
    [
        {"labels": [{"start": 5, "end": 14, "technique": "late", "text_fragment": "very late"}]},
        {"labels": [{"start": 6, "end": 15, "label": "late", "text": "very late"}]},  # UTF-16
        {"label": [[5, 14, "late"]]},
        {"entities": [{"id": 1, "label": "late", "start_offset": 5, "end_offset": 14}]},
        {"spans": [{"start": 5, "end": 14, "token_start": 2, "label": "late"}], "answer": "accept"},
        {"labels": ["late"], "spans": [{"start": 5, "end": 14, "label": "late", "score": 0.3}]},
        {"text": TEXT.split(), "tags": ["O", "O", "B-late", "I-late"]},
        {
            "data": {"text": TEXT},
            "annotations": [{"result": [{"value": {"start": 5, "end": 14, "labels": ["late"]}}]}],
        },
    ],
)
def test_spans_are_read_from_each_tool_s_export(record):
    (example,) = read_examples(write_rows("d.json", [{"text": TEXT} | record]))
    assert example == persuasion.Example("1", TEXT, ("late",), (MARK,))


def test_bare_offsets_that_fit_several_units_are_read_once_the_unit_is_named(caplog):
    file = write_rows("d.json", [{"text": TEXT, "label": [[6, 15, "late"]]}])
    (example,) = read_examples(file)
    assert example.spans is None and "Set `offsets`" in caplog.text
    (example,) = read_examples(file, layout=persuasion.FileLayout(offsets="utf16"))
    assert example == persuasion.Example("1", TEXT, ("late",), (MARK,))


# As it is written, and as it was before CRLF came.
@pytest.mark.parametrize(("start", "layout"), [(9, {}), (7, {"offsets": "lf"})])
def test_offsets_in_a_cell_with_crlf(start, layout, models):
    Path("d.csv").write_bytes(
        f'text,label\r\n"a\r\nthe\r\n cat is","[[{start}, {start + 3}, ""pets""]]"\r\n'.encode()
    )
    (example,) = read_examples("d.csv", layout=persuasion.FileLayout(**layout))
    assert (example.text, example.spans) == ("a\nthe\n cat is", (Span(7, 10, "pets"),))
    row = json.loads(cli("predict", models["explanation"].folder, "d.csv", "--spans").out)
    assert [(one["start"], one["end"]) for one in row["spans"]] == [(9, 12)]


def test_rows_with_one_text_unite_their_spans():
    marks = ([[5, 9, "late"]], [[5, 14, "late"]], [[2, 4, "late"]])
    write_rows("d.json", [{"text": TEXT, "spans": own, "answer": "accept"} for own in marks])
    assert [one.spans for one in read_examples("d.json")] == [(Span(2, 4, "late"), MARK)]


def test_a_file_may_be_one_text():
    Path("a.txt").write_text("text\nand more")
    assert list(read_examples("a.txt", None, FileLayout(read_as="whole"))) == [
        persuasion.Example("1", "text\nand more")
    ]


def test_spans_of_another_kind_are_read_only_on_request():
    path = write_rows("d.json", [{"text": TEXT, "label": "post", "spans": [[5, 14, "late"]]}])
    assert next(read_examples(path)).spans is None
    (example,) = read_examples(path, None, FileLayout(span_column="spans"))
    assert (set(example.labels), example.spans) == ({"post", "late"}, (MARK,))


def test_an_impossible_span_stops_only_those_who_use_spans(corpus):
    own = rows()
    own[3]["label"] = [[2, 999, "pets"]]
    data = f"data.train={write_rows('d.json', own)}"
    assert "only the labels of example 'r3'" in cli("train", *corpus, data, "system=constant").err
    assert "d.json, example 'r3': the span from 2 to 999" in refusal(
        "train", *corpus, data, "head=evidence"
    )


def test_the_2021_spans_leave_the_corpus_and_its_folds_as_they_are(shared):
    from persuasion.corpora.loading import Corpora

    plain, marked = (
        Corpora().get(persuasion.compose(f"data=semeval2021{one}", "fold=1"))
        for one in ("", "-spans")
    )
    assert plain.content_hash == marked.content_hash and plain.train.spans is None
    splits = (marked.train, *marked.held_out.values())
    assert sum(len(own) for split in splits for own in split.spans) == 2083


@pytest.mark.parametrize("family", ["bert", "xlm-roberta", "llama"])
def test_packing_and_micro_batches_change_nothing(corpus, tiny, family):
    own = rows()
    for row in own[::3]:  # only some rows have spans
        row["label"] = sorted({label for *_, label in row["label"]})
    options = [
        *corpus,
        *NO_DROPOUT,
        f"model.name={tiny(family)}",
        f"data.train={write_rows('d.json', own)}",
    ]
    options += [
        "head=evidence",
        "epochs=1",
        "limit=32",
        "recipe.pooling=native",
        "model.max_length=16",
        "model.windows=true",
    ]
    packed, apart = (
        train(*options),
        train(*options, "fast=false", "token_budget=16", "output_dir=apart"),
    )
    assert_same_weights(packed, apart, tolerance=2e-4)
    text = own[1]["text"] * 3
    assert not persuasion.load(packed.path).predict(text).cut


@pytest.mark.slow
def test_ranks_and_a_resume_change_nothing(corpus, watched, monkeypatch):
    options = [*watched[:2], *corpus, *NO_DROPOUT, "loss=watched", "head=evidence", "epochs=2"]
    options += ["metric=span_f1", "model.max_length=24", "model.windows=true"]
    cli("train", *options, "output_dir=whole")
    finish(start("train", *options, "devices=2", "output_dir=ranks"))
    monkeypatch.setenv("STOP_WITH", "SIGINT")
    cli("train", *options, code=130)
    monkeypatch.delenv("STOP_WITH")
    assert "Resuming" in cli("train", *options).err

    (whole,), (ranks,), (resumed,) = runs("whole"), runs("ranks"), runs()
    assert_same_weights(whole, resumed)
    assert_same_weights(whole, ranks, tolerance=2e-4)
    assert ranks.result["history"] == [
        pytest.approx(one, abs=1e-3) for one in whole.result["history"]
    ]


def test_spans_are_scored_alike_by_the_run_evaluate_the_report_and_mlflow(marking, store):
    run = persuasion.Run(Path(shutil.copytree(marking.path, f"runs/{marking.name}")))
    ids, expected = run.predicted("test")[0], run.headline["span_f1"]
    write_rows("test.json", [row for row in rows() if row["id"] in ids])
    cli("predict", "best", "test.json", "--spans", "-o", "own.jsonl")
    cli("predict", "best", "test.json", "--spans", "-o", "own.csv")
    cli("predict", "best", "test.json", "--format=semeval2021", "-o", "task.txt")
    assert set(next(row for row in read_rows("task.txt") if row["labels"])["labels"][0]) == {
        "start",
        "end",
        "technique",
        "text_fragment",
    }
    for file in ("own.jsonl", "own.csv", "task.txt", run.path / "spans/test.json"):
        line = ["-g", "test.json", "-p", file, "--taxonomy=best", "--metric=span_f1", "--json"]
        found = json.loads(cli("evaluate", *line, "--compare", "test.json").out)
        assert found["span_f1"] == pytest.approx(expected) == 1 + found["comparison"]["value"]
    assert "has no spans" in refusal(
        "evaluate", *line, "--compare", run.path / "predictions/test.json"
    )

    cli("report", "--no-baselines"), cli("sync")
    assert f"{expected:.3f}" in Path("reports/all/spans.tex").read_text()
    assert mlflow_runs()[0].data.metrics["test/span_f1"] == expected


@pytest.mark.slow
def test_span_f1_as_the_metric_of_folds_and_their_ensemble(corpus):
    assert "Add head=evidence" in refusal("train", *corpus, "metric=span_f1")
    options = [*corpus, "head=evidence", "metric=span_f1", "epochs=6"]
    cli("train", *options, "folds=2", "fold=all", "threshold=global,fine", "ensemble.method=mean")
    ensemble, *members = runs() if runs()[0].is_ensemble else runs()[::-1]
    assert ensemble.is_ensemble and sum(bool(one.result["reused_from"]) for one in members) == 2
    for run in members:
        scores = [epoch["validation_span_f1"] for epoch in run.result["history"]]
        assert run.result["training"]["best_epoch"] == scores.index(max(scores)) + 1

    texts = {row["id"]: row["text"] for row in rows()}
    found = persuasion.load(ensemble.path).predict([texts[one] for one in ensemble.gold("test")[0]])
    assert [[s[:3] for s in one.spans] for one in found] == [
        [s[:3] for s in own] for own in ensemble.spans("test")
    ]
    out = cli("report", "grid", "--against", ensemble.hash).out
    assert ensemble.validation_score > 0 and "validation span F1" in out
    assert "span F1 is tested against the reference" in out


def test_other_spans_are_another_training_only_for_the_head_that_learns_them(corpus):
    own, options = rows(), [*corpus, "data.train=d.json", "epochs=1", "data.offsets=characters"]

    def hashes():
        write_rows("d.json", own)
        return [
            train(*options, f"head={head}").result["training_key"] for head in ("flat", "evidence")
        ]

    before = hashes()
    for row in own:
        row["label"] = [[start, end - 1, label] for start, end, label in row["label"]]
    assert [a == b for a, b in zip(before, hashes(), strict=True)] == [True, False]


def test_users_text_stays_text_on_the_page_and_the_terminal(marking):
    text = '<script>alert(1)</script> \x1b[2J Cat & "so"\n\u202eon'
    write_rows("d.json", [{"id": "<i>", "text": text}])
    cli("predict", marking.path, "d.json", "-o", "page.html")
    page = Path("page.html").read_text()
    shown = re.search(r'class="text" dir="auto">(.*?)</p>', page, re.DOTALL)[1]
    assert "<script" not in page and "<i>" not in page and ">Cat</mark>" in shown
    assert html.unescape(re.sub(r"</?(mark|sup)[^>]*>", "", shown)) == text

    out = cli("predict", marking.path, "--text", text).out
    assert "⟦Cat⟧" in out and "\x1b" not in out and "\u202e" not in out
    assert re.search(
        r"nearest.*\n(pets|drink) ", cli("predict", marking.path, "--text=the hat").out
    )
