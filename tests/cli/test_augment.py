"""Added training texts, the corpus that ships for it, and `persuasion augment` against a mock."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from chat_api import KEY
from helpers import cli, refusal, runs, train, write_rows

import persuasion
from persuasion.base.files import RESOURCES, digest
from persuasion.corpora.loading import Corpora
from persuasion.data.text_keys import text_key
from persuasion.reading.taxonomies import load_descriptions

TFIDF = ["data=demo", "system=tfidf", "tracking=false"]
OWN = ["-o", "out.jsonl", "--descriptions", "labels.yaml", "--about", "emails to a bank"]


def corpus(*overrides):
    return Corpora().get(persuasion.compose(*overrides))


def rows_of(path="out.jsonl"):
    return list(map(json.loads, Path(path).read_text(encoding="utf-8").splitlines()))


def test_added_texts_train_in_every_fold_and_are_never_scored():
    demo = corpus("data=demo")
    copies = [demo.evaluation["test"].texts[0].upper() + "!!", demo.train.texts[0]]
    texts = [*copies, *(f"zebra number {n}" for n in range(20))]
    write_rows("more.json", [{"text": text, "labels": ["Slogans"]} for text in texts])
    folds = [*TFIDF, "folds=3", "fold=all", "keep=all"]
    said = cli("train", *folds, "data.augment=more.json").err
    cli("train", *folds, "output_dir=plain")

    assert "held out: 2" in said
    assert sorted(run.result["data"]["added_examples"] for run in runs()) == [20, 21, 21]
    held_out = [sorted(str(run.result["splits"]) for run in runs(f)) for f in ("runs", "plain")]
    assert held_out[0] == held_out[1]
    assert all("Slogans" in persuasion.load(run.path).predict("zebra").labels for run in runs())


def test_the_hash_follows_the_added_content_and_not_its_name():
    for name, word in (("a", "zebra"), ("b", "zebra"), ("c", "okapi")):
        write_rows(f"{name}.json", [{"text": word, "labels": ["Doubt"]}])
    a, b, c = (train(*TFIDF, f"data.augment={name}.json").hash for name in "abc")
    assert a == b != c != train(*TFIDF).hash
    assert train(*TFIDF, "data.augment=a.json", "data.augment_limit=0").hash == train(*TFIDF).hash
    write_rows("a.json", [{"text": "okapi", "labels": ["Doubt"]}])
    assert train(*TFIDF, "data.augment=a.json").hash == c


def test_a_bad_file_of_additions_is_named():
    write_rows("more.json", [{"text": "a", "labels": ["Dobut"]}])
    assert re.search("more.json.*Doubt", refusal("train", *TFIDF, "data.augment=more.json"))
    assert "none.csv" in refusal("train", *TFIDF, "data.augment=none.csv")
    assert "Set that too" in refusal("train", *TFIDF, "data.augment_limit=3")


def test_our_memes_are_marked_distinct_and_rich_in_every_technique():
    rows = rows_of(RESOURCES / "memes" / "political.jsonl")
    assert all(row["written_by"] for row in rows)
    assert len({text_key(row["text"]) for row in rows}) == len(rows)
    counts = Counter(label for row in rows for label in row["labels"])
    assert set(counts) == set(persuasion.semeval().leaves) and min(counts.values()) >= 15
    assert all({span[2] for span in row["spans"]} == set(row["labels"]) for row in rows)
    card = (train(*TFIDF, "data.augment=memes").model / "README.md").read_text(encoding="utf-8")
    assert "model-written and model-labelled examples" in card


def test_our_memes_share_no_long_passage_with_the_real_ones(shared):
    def passages(split):
        words = (re.findall(r"\w+", text.lower()) for text in split.texts)
        return {tuple(one[at : at + 8]) for one in words for at in range(len(one) - 7)}

    real = corpus("data=semeval2021", "data.augment=memes", "evaluate=false")
    assert len(real.added.split) == 1500
    assert not passages(real.added.split) & (passages(real.train) | passages(real.validation))


def test_every_technique_is_described():
    taxonomy = persuasion.semeval(with_image_techniques=True)
    assert set(load_descriptions(None, taxonomy)) == set(taxonomy.labels)


@pytest.fixture
def writer(api):
    def reply(message):
        label = re.search(r'must have the label "(.*?)"\.', message)
        word = label[1].lower() if label else "hello"
        evidence = [{"label": word, "words": word}, {"label": "invented", "words": "about"}]
        rows = [
            {"text": f"mail {digest([message, n])} about {word}", "evidence": evidence}
            for n in range(10)
        ]
        return {"content": "Here you are:\n```json\n" + json.dumps(rows, indent=1) + "\n```"}

    Path("labels.yaml").write_text("Card: about a card,\n  lost or new\nLoan: about a loan\n")
    api.usual = reply
    return api


def test_from_descriptions_to_a_model_without_labelled_data(writer):
    cli("augment", *OWN, "--per-label", 25)
    rows = rows_of()
    assert Counter(tuple(row["labels"]) for row in rows) == {("Card",): 25, ("Loan",): 25, (): 25}
    assert {row["text"][a:b] for row in rows for a, b, _ in row["spans"]} == {"card", "loan"}
    assert "about a card, lost or new" in writer.requests[0]["messages"][1]["content"]
    assert KEY not in Path("out.jsonl").read_text()

    run = train("data.train=out.jsonl", "data.taxonomy=infer", "system=tfidf", "tracking=false")
    assert persuasion.load(run.path).predict("mail about loan").labels == ["Loan"]
    assert "model-labelled: train, validation, test." in run.result["data"]["caveat"]
    real = write_rows("real.json", [{"text": f"my {x}", "labels": [x]} for x in ("Card", "Loan")])
    for more, written in {
        f"data.train=out.jsonl data.test={real}": "train, validation",
        f"data.train=out.jsonl data.validation={real}": "train",
        f"data.train={real} data.validation={real} +data.extra.more.path=out.jsonl": "more",
    }.items():
        assert (
            f"labelled: {written}."
            in corpus(*more.split(), "data.taxonomy=infer", "data.keep_copies=true").caveat
        )


def test_the_writer_s_own_labels_count_before_the_wanted_one(writer):
    writer.usual = lambda _: {"content": '{"text": "a", "evidence": [{"label": "loan"}]}'}
    assert "Loan: 1" in cli("augment", *OWN, "--label", "Card").err
    assert rows_of()[0]["labels"] == ["Loan"]


def test_nothing_is_paid_for_twice_or_in_a_dry_run(writer):
    assert "6 requests" in cli("augment", *OWN, "--dry-run").err
    assert not writer.requests and not Path("out.jsonl").exists()
    cli("augment", *OWN)
    first = rows_of()
    cli("augment", *OWN, "--per-label", 30)
    assert len(writer.requests) == 9 and rows_of()[:60] == first


def test_failed_requests_are_told_and_tried_again(writer):
    good = writer.usual
    writer.usual = lambda message: (
        {"content": "No."} if 'label "Loan"' in message else good(message)
    )
    assert "2 of 6" in refusal("augment", *OWN)
    assert len(rows_of()) == 40
    writer.usual = good
    cli("augment", *OWN)
    assert len(rows_of()) == 60 and len(writer.requests) == 8


@pytest.mark.parametrize(
    "odd",
    [
        '{"text": "a", "evidence": 3}',
        '{"text": "a", "evidence": [3, {"label": null}, {"label": "Card", "words": "absent"}]}',
        '{"text": 3}\n{"text": "..."}\n{"text": "\\ud83d"}\n{"text": "a"}\n{"text": "A!"} {"text',
        '{"examples": [{"text": "a"}]}',
    ],
)
def test_odd_replies_give_only_sound_rows(writer, odd):
    writer.usual = lambda _: {"content": odd}
    cli("augment", *OWN, "--label", "Card")
    assert [(row["text"], row["labels"], row["spans"]) for row in rows_of()] == [
        ("a", ["Card"], [])
    ]


def test_no_row_is_overwritten(writer):
    Path("out.jsonl").write_text('{"text": "mine"}\n')
    assert "would be lost" in refusal("augment", *OWN) and not writer.requests
    Path("out.jsonl").unlink()
    cli("augment", *OWN)
    assert "30 rows" in refusal("augment", *OWN, "--per-label", 10)
    Path("out.jsonl").write_text(fewer := Path("out.jsonl").read_text().partition("\n")[2])
    assert "edits" in refusal("augment", *OWN, "--per-label", 40)
    assert Path("out.jsonl").read_text() == fewer and len(writer.requests) == 6


def test_mistakes_cost_no_request(writer):
    Path("tree.yaml").write_text("Money: [Card, Loan, Fraud]\n")
    assert "Describe 'Fraud' in labels.yaml" in refusal("augment", *OWN, "--taxonomy", "tree.yaml")
    assert "'Card'" in refusal("augment", *OWN, "--label", "Cart")
    assert "--about" in refusal("augment", *OWN[:4])
    Path("labels.yaml").write_text("Card:\nLoan: a loan\n")
    assert "'Card'" in refusal("augment", *OWN)
    assert not writer.requests
