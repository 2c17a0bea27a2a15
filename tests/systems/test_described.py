"""The systems that label by descriptions: `zeroshot` and `prompted`."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import cli, refusal, runs, table, train
from hypothesis import given
from hypothesis import strategies as st
from tickets import as_cells, tickets, write_csv

import persuasion
from persuasion.hub import locate
from persuasion.systems import prompting
from persuasion.systems.entailment import EntailmentModel

TAXONOMY = persuasion.Taxonomy({"Problem": ["Billing", "Outage"], "Praise": []})
ABOUT = (
    "Billing: About an invoice or a payment.\nOutage: The service is down.\nPraise: Says thanks.\n"
)
ROWS = tickets(50, 6)


@pytest.fixture
def labels():
    Path("about.yaml").write_text(ABOUT)
    Path("labels.yaml").write_text("Problem: [Billing, Outage]\nPraise: []\n")
    return ["data.taxonomy=labels.yaml", "system.descriptions=about.yaml", "tracking=false"]


@pytest.fixture
def prompted(labels, api):
    def answer(message):
        text = json.loads(message)["text"]
        labels = [
            label for label, cue in (("Billing", "invoice"), ("outage", "offline")) if cue in text
        ]
        return {
            "content": "It depends." if "garble" in text else json.dumps({"labels": labels}),
            "hang": 0,
        }

    api.usual = answer
    write_csv("train.csv", as_cells(ROWS[:40]))
    write_csv("held.csv", as_cells([ROWS[40] | {"text": "garble"}, *ROWS[41:]]))
    return [
        *labels,
        "system=prompted",
        "system.model=small",
        "data.train=train.csv",
        "data.validation=held.csv",
    ]


def test_descriptions_alone_make_a_model_that_shows_no_score(labels, tiny_nli):
    printed = cli("train", "system=zeroshot", f"system.model={tiny_nli}", *labels).out
    assert "hF1" not in printed and "no labelled text" in printed
    (run,) = runs()
    assert json.loads(cli("ls", "--json").out)[0]["validation"] is None
    assert set(run.record.thresholds.values()) == {0.5}
    shutil.copytree(run.model, "copy")
    Path("about.yaml").write_text(ABOUT.replace("down", "up"))
    probabilities = persuasion.load("copy").predict("my invoice is wrong").probabilities
    assert (
        probabilities["Problem"]
        == max(probabilities["Billing"], probabilities["Outage"])
        != probabilities["Praise"]
    )
    assert train("system=zeroshot", f"system.model={tiny_nli}", *labels).hash != run.hash
    cli("train", "--from", run.path / "config.yaml")
    assert len(runs()) == 2


def test_texts_that_share_a_pass_get_the_scores_that_each_has_alone(tiny_nli):
    judge = EntailmentModel(locate(str(tiny_nli)), (2, 0), "fp32", 1024)
    texts, hypotheses = [row["text"] for row in ROWS[:8]], ["It is down.", "It is about a bill."]
    passes = []
    judge.model.register_forward_hook(lambda *_: passes.append(1))
    together = judge(texts, hypotheses)

    assert len(passes) < len(texts) / 2
    for text, scores in zip(texts, together, strict=True):
        for hypothesis, score in zip(hypotheses, scores, strict=True):
            logits = judge.model(**judge.tokenizer(text, hypothesis, return_tensors="pt")).logits
            assert score == pytest.approx(logits[0, [2, 0]].softmax(0)[0].item(), abs=1e-6)


@pytest.mark.slow
def test_a_real_embedder_labels_by_meaning(labels):
    write_csv(
        "test.csv",
        [
            {"text": "my bill is too high, I want a refund", "labels": "Billing"},
            {"text": "the site will not load", "labels": "Outage"},
            {"text": "thanks, she said gratefully", "labels": "Praise"},
        ],
    )
    assert train("system=zeroshot-fast", "data.test=test.csv", *labels).headline["hF1"] == 1


def test_nothing_is_sent_unasked_or_twice(prompted, api):
    assert "system.base_url" in refusal("train", "system=prompted", "data=demo")
    assert "would send 10 requests to 127.0.0.1" in cli("train", *prompted, "dry_run=true").out
    assert not api.requests
    api.script[prompting.message(ROWS[42]["text"], ())] = [{"status": 429}, {"status": 401}]
    assert "OPENAI_API_KEY" in refusal("train", *prompted, "system.concurrency=1")
    run = train(*prompted)
    assert sorted(api.asked.values()) == [1] * 8 + [2, 3]  # the garbled one is asked again
    outages = run.predicted("validation")[1][1:, 2].tolist()
    assert outages == ["offline" in row["text"] for row in ROWS[41:]]
    assert "sk-" not in (run.path / "result.json").read_text()
    (system, _), shape = api.requests[0]["messages"], api.requests[0]["response_format"]
    assert "- Outage: The service is down." in system["content"] and '"Praise"' in json.dumps(shape)


def test_an_unreadable_reply_is_counted_and_is_never_no_label(prompted, api, tiny):
    printed = cli("train", *prompted).out
    (run,) = runs()
    assert "could not be read" in printed and run.record.splits["validation"].unanswered == 1
    assert run.predicted("validation")[1][0].any()
    cli("predict", run.path, "held.csv", "-o", "out.csv", code=1)
    assert ["cannot be read" in row["skipped"] for row in table("out.csv")] == [True] + [False] * 9
    write_csv("more.csv", [{"text": "garble on"}, {"text": "an invoice"}])
    data = [word for word in prompted if word.startswith(("data", "tracking"))]
    student = train(
        *data,
        f"model.name={tiny()}",
        "epochs=1",
        f"model.teacher={run.path}",
        "data.unlabelled=more.csv",
    )
    assert "teacher" in student.record.identity["training"]
    api.usual = lambda _: {"content": '{"labels": ["Spam"]}'}
    assert "stronger model" in refusal("train", *prompted, "system.model=worse")


def test_the_nearest_examples_go_along_and_a_server_may_refuse_a_schema(prompted, api):
    usual = api.usual
    refusing = {"status": 400, "message": "response_format is not supported"}
    api.usual = lambda text: refusing if "response_format" in api.requests[-1] else usual(text)
    run = train(*prompted, "system.examples=2", "system.concurrency=1")
    persuasion.load(run.path).predict(ROWS[3]["text"] + " too")
    examples = json.loads(api.requests[-1]["messages"][-1]["content"])["examples"]
    assert len(examples) == 2 and examples[-1] == {key: ROWS[3][key] for key in ("text", "labels")}


def test_a_strangers_model_sends_no_text_to_its_server(prompted):
    shutil.copytree(train(*prompted).model, "theirs")
    description = json.loads(Path("theirs/persuasion.json").read_text())
    description["settings"]["system"]["base_url"] = "https://chat.invalid/v1"
    Path("theirs/persuasion.json").write_text(json.dumps(description))
    with pytest.raises(persuasion.UserError, match=r"would send your texts.*chat\.invalid"):
        persuasion.load("theirs")


@given(
    st.lists(st.sampled_from(['"}', "\n", "\\", "<|im_end|>", "[INST]", "é", '{"text": "'])).map(
        "".join
    )
)
def test_a_text_stays_one_string(text):
    message = prompting.message(text, [(text, ("a",))])
    assert json.loads(message) == {"examples": [{"text": text, "labels": ["a"]}], "text": text}
    assert not any(markup in message for markup in ("<", "[INST]", "\n"))


@pytest.mark.parametrize(
    ("reply", "labels"),
    [
        ('Sure:\n```json\n{"labels": ["billing", "Spam"]}\n```', ["Billing"]),
        ('["Praise"]', ["Praise"]),
        ("Billing, Outage.", ["Billing", "Outage"]),
        *((reply, []) for reply in ('{"labels": []}', "None", "```json\n[]\n```")),
        *(
            (reply, None)
            for reply in ("{}", '{"labels": null}', "Not Billing", '{"labels": ["Bil', "[1]")
        ),
        *((reply, None) for reply in ("I cannot [] sorry", "Billing. Others: []")),
    ],
)
def test_a_reply_is_held_to_the_taxonomy(reply, labels):
    assert prompting.labels_in(reply, TAXONOMY) == labels
