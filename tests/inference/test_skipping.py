"""What `predict` takes, and the texts that it gives no labels."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import cli, read_rows, train, write_rows
from hypothesis import given
from hypothesis import strategies as st

import persuasion
from persuasion import Example
from persuasion.base.files import RESOURCES
from persuasion.data.languages import Languages

ENGLISH = "Everyone is switching to oat milk. Why haven't you?"
GERMAN = "Die Bibliothek öffnet um neun und schließt um fünf."
UNREADABLE = {GERMAN: "German", "Ці брехуни": "Cyrillic", "他们都是骗子": "Han"}
UNREADABLE |= dict.fromkeys(["", " \n", "?!", "😀", "2024", "https://t.co/abc"], "no words")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = f"output_dir={tmp_path_factory.mktemp('runs')}"
    return train(
        "data=demo",
        "system=tfidf",
        "threshold=fixed",
        "threshold.value=0",
        folder,
        "tracking=false",
    )


@pytest.mark.parametrize(("text", "reason"), UNREADABLE.items())
def test_a_text_without_words_or_in_another_language_gets_no_labels(run, text, reason):
    model = persuasion.load(run.path)
    read, skipped = model.predict([ENGLISH, text], spans=True)
    assert read.labels and read.skipped is None
    assert reason in skipped.skipped and skipped.labels == skipped.spans == []
    assert not any(skipped.probabilities.values())
    assert bool(model.predict(text, any_language=True).labels) == (reason != "no words")


@pytest.mark.parametrize(
    "output",
    ["o.jsonl", "o.json --probabilities", "o.csv", "o.html", "o.csv --one-hot"],
)
def test_every_output_says_why(run, output):
    write_rows("in.json", [{"id": "a", "text": ENGLISH}, {"id": "b", "text": GERMAN}])
    log = cli("predict", run.path, "in.json", "-o", *output.split()).err
    assert (
        Path(output.split()[0]).read_text("utf-8").count("German, and the model reads English") == 1
    )
    assert "'b'" in log and "--translate" in log and "--any-language" in log


def test_the_terminal_says_why_and_a_translation_is_labelled(run, api):
    assert "skipped: German" in cli("predict", run.path, "--text", GERMAN, code=1).out
    assert "skipped" not in cli("predict", run.path, "--text", GERMAN, "--any-language").out
    api.usual = lambda text: {"content": ENGLISH}
    assert "skipped" not in cli("predict", run.path, "--text", GERMAN, "--translate=openai").out


def test_a_multilingual_model_and_zero_shot_splits_still_score(run, small_run, tiny):
    assert run.metrics["test_bg"]["hR"] == 1
    multilingual = persuasion.load(train(*small_run, f"model.name={tiny('xlm-roberta')}").path)
    assert [bool(one.skipped) for one in multilingual.predict([GERMAN, ""])] == [False, True]
    assert persuasion.load(train(*small_run).path).predict(GERMAN).skipped


def test_a_model_reads_what_it_was_trained_on_though_nobody_named_the_language():
    own = ["system=tfidf", "tracking=false"]
    bulgarian = RESOURCES / "demo" / "test_bg.jsonl"
    model = persuasion.load(train(*own, f"data.train={bulgarian}").path)
    assert not any(one.skipped for one in model.predict(persuasion.read_examples(bulgarian)))
    assert "reads Bulgarian" in model.predict(ENGLISH).skipped and model.language == "bg"

    codes = [{"text": f"{n} 😀", "labels": ["Doubt"]} for n in range(20)]
    model = persuasion.load(train(*own, f"data.train={write_rows('codes.json', codes)}").path)
    assert model.predict("404").labels and model.predict(" ").skipped


def test_a_held_out_text_without_words_gets_no_labels():
    write_rows("more.json", [{"text": text, "labels": ["Doubt"]} for text in ("", ENGLISH)])
    own = ["threshold=fixed", "threshold.value=0", "+data.extra.more.path=more.json"]
    run = train("data=demo", "system=tfidf", "tracking=false", *own)
    assert run.predicted("more")[1].any(axis=1).tolist() == [False, True]
    assert run.result["splits"]["more"]["skipped"] == 1


def test_an_earlier_model_is_english_only_if_its_card_names_a_built_in_corpus(run):
    copy = Path(shutil.copytree(run.model, "copy"))
    earlier = read_rows(copy / "persuasion.json") | {"format": 1}
    write_rows(
        copy / "persuasion.json",
        {k: v for k, v in earlier.items() if k not in ("languages", "scripts")},
    )
    assert persuasion.load(copy).predict(GERMAN).skipped
    (copy / "README.md").write_text("# tfidf on custom (0123456789ab)\n")
    assert not persuasion.load(copy).predict(GERMAN).skipped


def test_under_1_percent_of_the_2021_memes_are_skipped_and_most_foreign_questions(shared):
    corpus = persuasion.load_corpus(persuasion.compose("data=semeval2021").data)
    english = Languages.of(tuple(corpus.train.texts), "en")
    assert english == Languages(["en"], ["Latin"])
    memes = [text for split in (corpus.train, *corpus.held_out.values()) for text in split.texts]
    assert (
        sum(bool(english.finds_no_words(t) or english.foreign(t)) for t in memes) < len(memes) / 100
    )
    for path in (shared / "data/xquad").glob("*.json"):
        paragraphs = (one for article in read_rows(path)["data"] for one in article["paragraphs"])
        questions = [one["qas"][0]["question"] for one in paragraphs]
        share = sum(map(bool, map(english.foreign, questions))) / len(questions)
        assert share == 0 if ".en." in path.name else share > 0.85, path.name


@given(st.text() | st.text().map(lambda text: f"{GERMAN}{text}"))
def test_no_character_upsets_the_detector(text):
    assert Languages.of((text,), "en").foreign(text) is None


def test_predict_takes_tables_records_and_single_examples(run):
    model, texts = persuasion.load(run.path), [ENGLISH, "Join us"]
    expected, frame = model.predict(texts), pd.DataFrame({"id": [7, 8], "Text": texts})
    for given_as in (
        frame,
        frame["Text"],
        frame.to_dict(),
        frame.to_dict("list"),
        frame.to_dict("records"),
    ):
        assert model.predict(given_as) == expected
    assert (
        model.predict(Example("1", ENGLISH, None))
        == model.predict({"text": ENGLISH})
        == expected[0]
    )
    for unclear in (
        {"a": ENGLISH},
        frame.rename(columns={"Text": "x"}),
        None,
        b"bytes",
    ):
        with pytest.raises(persuasion.UserError):
            model.predict(unclear)


def test_half_an_emoji_is_one_unknown_character_by_every_route(small_run):
    run, half, whole = train(*small_run), "Join \ud83d us", "Join \ufffd us"
    model = persuasion.load(run.path)
    assert model.predict(half) == model.predict(Example("1", half, None)) == model.predict(whole)
    assert (
        json.loads(cli("predict", run.path, "--text", half, "--format=jsonl").out)["text"] == whole
    )
    write_rows("a.json", [{"text": half}])
    Path("b.csv").write_bytes(f"text\n{half}\n".encode("utf-16", "surrogatepass"))
    Path("c.csv").write_bytes(f"text\n{half}\n".encode("utf-8", "surrogatepass"))
    for name in ("a.json", "b.csv", "c.csv"):
        assert [one.text for one in persuasion.read_examples(name)] == [whole], name


def test_rows_of_one_id_are_joined_wherever_they_stand():
    rows = [f"{n},text {n},Doubt" for n in range(250)] + [f"{n},text {n},Smears" for n in range(50)]
    Path("d.csv").write_text("\n".join(["id,text,label", *rows]))
    found = list(persuasion.read_examples("d.csv"))
    assert len(found) == 250 and set(found[0].labels) == {"Doubt", "Smears"}


def test_a_table_s_row_is_one_text_and_what_no_tokenizer_knows_is_skipped():
    model = persuasion.load(train("system=tfidf", "data=demo", "tracking=false").path)
    table = pd.DataFrame({"id": ["a", "b"], "text": ["They are all liars", None]})
    expected = model.predict(["They are all liars", ""])

    assert model.predict(table) == expected
    assert model.predict(table.iloc[0]) == expected[0] and expected[1].skipped
    bold = "".join(chr(0x1D41A + ord(letter) - ord("a")) for letter in "liars")
    assert model.predict(bold).skipped
