"""Translation against a mock of the OpenAI API on loopback, and with a small real model."""

import re
from collections import Counter
from pathlib import Path

import pytest
from chat_api import KEY
from helpers import (
    cli,
    read_rows,
    refusal,
    runs,
    start,
    train,
    trainings,
    wait_for,
    write_rows,
)

import persuasion
from persuasion.base.files import RESOURCES
from persuasion.data.chat_client import REFUSAL


def command(texts):
    write_rows(
        "in.json", [{"id": f"id-{n}", "text": t, "labels": ["Doubt"]} for n, t in enumerate(texts)]
    )
    return ["in.json", "-o", "out.json", "--translate", "openai"]


def test_requests_are_concurrent_bounded_and_cached_by_text_model_and_prompt(api):
    texts = [f"text {n}" for n in range(12)]
    api.script = {text: [{"hang": 0.2}] for text in texts}
    arguments = [*command([*texts, texts[0]]), "--concurrency", 3]
    cli("translate", *arguments)
    cli("translate", *arguments)

    assert read_rows("out.json")[1] == {
        "id": "id-1",
        "text": "english text 1",
        "labels": ["Doubt"],
        "original": "text 1",
    }
    assert (api.asked.total(), api.most_in_flight) == (12, 3)
    cli("translate", *arguments, "--prompt", "Translate.")
    cli("translate", *arguments, "--translate-model", "other")
    assert api.asked.total() == 36


@pytest.mark.slow
def test_429_waits_as_told_and_500_and_time_outs_are_tried_again(api):
    api.script = {
        "a": [{"status": 429, "headers": {"Retry-After": 1}}, {"status": 500}, {"hang": 60}]
    }
    cli("translate", *command(["a"]), "--timeout", 2)
    assert api.asked["a"] == 4 and api.times[1] - api.times[0] >= 1
    assert read_rows("out.json")[0]["text"] == "english a"


def test_refusals_and_empty_or_cut_replies_are_named_and_left_out(api):
    api.script = {
        "b": [{"content": None, "refusal": "No."}],
        "c": [{"content": "I’m sorry, but I can’t assist with that."}],
        "d": [{"content": " "}],
        "e": [{"finish": "length"}],
        "f": [{"status": 400, "code": "content_filter"}],
    }
    log = cli("translate", *command("abcdef"), code=1).err

    assert [row["id"] for row in read_rows("out.json")] == ["id-0"]
    for number, reason in enumerate(
        ["refused", "refused", "the reply was empty", "the reply was cut off", "refused"], 1
    ):
        assert f"'id-{number}' was not translated: {reason}" in log
    cli("translate", *command("abcdef"))
    assert len(read_rows("out.json")) == 6 and api.asked["a"] == 1


@pytest.mark.parametrize(
    "meme", ["I'm sorry, I can't hear you over my waffles", "I can't help falling for cats"]
)
def test_a_meme_that_apologises_is_no_refusal(meme):
    assert not REFUSAL.match(meme)


@pytest.mark.parametrize(
    ("status", "expected"), [(401, "Check OPENAI_API_KEY"), (500, "answered 500")]
)
def test_a_lasting_fault_stops_the_job_and_shows_no_key(api, status, expected):
    api.script = {"b": [{"status": status}] * 9}
    message = refusal("translate", *command("abc"), "--concurrency", 1, "--retries", 1)
    assert expected in message and KEY not in message
    assert "c" not in api.asked and not Path("out.json").exists()


def test_a_job_killed_halfway_pays_for_no_finished_text_again(api):
    api.script = {"d": [{"hang": 300}]}
    arguments = [*command("abcdef"), "--concurrency", 1]
    job = start("translate", *arguments)
    wait_for(lambda: api.asked["d"], job)
    job.kill()
    job.communicate()

    cli("translate", *arguments)
    assert api.asked == Counter("abcdefd") and len(read_rows("out.json")) == 6


def test_training_sends_nothing_unless_asked_and_translating_costs_no_training(api, watched):
    cli("train", *watched, "limit=30")
    (plain,) = runs()
    assert not api.asked and plain.result["splits"]["test_bg"]["translation"] == "zero-shot"

    refused = next(persuasion.read_examples(RESOURCES / "demo" / "test_bg.jsonl"))
    api.script = {refused.text: [{"refusal": "No."}]}
    cli("train", *watched, "limit=30", "translate=openai")

    (run,) = [run for run in runs() if run != plain]
    assert (trainings(), api.asked.total()) == (1, 72)
    assert [s["translation"] for s in run.result["splits"].values()] == ["none"] * 2 + [
        "openai"
    ] * 3
    assert run.result["splits"]["test_bg"]["untranslated"] == {refused.id: "refused"}
    first, second = read_rows(run.path / "predictions/test_bg.json")[:2]
    assert first["labels"] == [] and second["labels"]
    assert not any(
        KEY.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file()
    )


def test_predict_classifies_the_translation_and_never_a_refusal(api):
    run = train("data=demo", "system=tfidf", "tracking=false")
    api.script = {"a": [{"content": "What about your cat?"}], "b": [{"refusal": "No."}]}
    cli("predict", run.path, *command("ab"), code=1)
    expected = persuasion.load(run.path).predict("What about your cat?").labels
    assert [row["labels"] for row in read_rows("out.json")] == [expected, []] and expected


def test_a_real_local_model_translates():
    # t5-small knows English to German, and none of the task's languages.
    write_rows(
        "in.json", [{"text": "The house is small."}, {"text": "Thank you."}, {"text": "cat " * 30}]
    )
    model = [
        "--translate-model",
        "google-t5/t5-small",
        "--prompt",
        "translate English to German: {text}",
    ]
    log = cli("translate", "in.json", "-o", "out.json", *model, "--max-tokens", 20, code=1).err
    assert read_rows("out.json")[0]["text"] == "Das Haus ist klein."
    assert "'3' was not translated" in log


def test_the_default_model_is_one_that_openai_has_not_retired():
    from openai.types.shared import chat_model

    listed, _, retired = Path(chat_model.__file__).read_text().partition("Deprecated values")
    name = f'"{persuasion.compose("translate=openai").translate["model"]}"'
    assert name in listed and name not in retired and '"gpt-4"' in retired


@pytest.mark.parametrize(
    ("model", "first"),
    [
        ([], []),
        (["--translate-model", "new"], [{"status": 400, "param": "temperature"}]),
        (["--translate-model", "new"], [{"content": "", "finish": "length"}]),
    ],
)
def test_a_model_that_reasons_gets_no_temperature_and_room_to_think(api, model, first):
    api.script = {"a": [*first, {"content": "<think>Hm.</think>\nA cat"}]}
    cli("translate", *command("ab"), "--concurrency", 1, *model)

    assert [row["text"] for row in read_rows("out.json")] == ["A cat", "english b"]
    assert [request.get("temperature") for request in api.requests] == [0] * len(first) + [None] * 2
    assert api.requests[-1]["max_completion_tokens"] > 8000


def test_translation_is_into_the_language_of_the_training_data(api):
    demo = RESOURCES / "demo"
    data = ["data=custom", f"data.train={demo / 'test_bg.jsonl'}", "data.language=bg"]
    data += ["system=tfidf", "tracking=false", "translate=openai"]
    assert train(*data).result["splits"]["test"]["translation"] == "none" and not api.requests

    run = train(*data, f"+data.extra.en.path={demo / 'test.jsonl'}", "limit=5")
    cli("predict", run.path, *command("a"))

    found = {name: split["translation"] for name, split in run.result["splits"].items()}
    assert found == {"validation": "none", "test": "none", "en": "openai"}
    prompts = [request["messages"][0]["content"] for request in api.requests]
    assert len(prompts) == 6 and {re.search(r"into (\w+)", one)[1] for one in prompts} == {
        "Bulgarian"
    }
    assert "{language}" in refusal(
        "translate", *command("a"), "--to", "bg", "--prompt", "In English"
    )


def test_an_unknown_character_does_not_end_madlad_s_text():
    import transformers

    from persuasion.data.translation.local import LocalTranslator

    pieces = [(piece, -1.0) for piece in ("<unk>", "<s>", "</s>", "▁a", "▁")]  # MADLAD's order
    transformers.T5Tokenizer(pieces, pad_token="<s>", extra_ids=0).save_pretrained("madlad")
    config = transformers.T5Config(vocab_size=5, d_model=8, d_ff=8, num_layers=1, num_heads=1)
    transformers.T5ForConditionalGeneration(config).save_pretrained("madlad")

    tokenizer, _ = LocalTranslator("madlad", "{text}")._loaded

    assert tokenizer("a 😀 a")["input_ids"] == [3, 4, 0, 3, 2]


VLLM = (
    "'max_tokens' or 'max_completion_tokens' is too large: 1024. This model's maximum context "
    "length is 2048 tokens and your request has 1900 input tokens."
)


@pytest.mark.parametrize("fault", [{"code": "invalid_prompt"}, {"code": 400, "message": VLLM}])
def test_a_text_that_the_server_will_never_take_blocks_no_other(api, fault):
    api.script = {"bad": [{"status": 400, **fault}] * 9}
    assert (
        "'id-0'" in cli("translate", *command(["bad", "good"]), "--translate-model=own", code=1).err
    )
    assert [row["text"] for row in read_rows("out.json")] == ["english good"]
    assert api.asked["bad"] == 1


def test_thoughts_without_an_opening_tag_are_dropped_also_from_the_cache(api):
    api.script = {"a": [{"content": "let me see</think>\n\nthe answer"}]}
    arguments = command(["a", "the tag </think> itself"])
    cli("translate", *arguments)
    expected = ["the answer", "english the tag </think> itself"]
    assert [row["text"] for row in read_rows("out.json")] == expected

    for entry in Path("cache/translations").rglob("*.json"):
        entry.write_text(entry.read_text().replace("the answer", "hm</think>the answer"))
    cli("translate", *arguments)
    assert [row["text"] for row in read_rows("out.json")] == expected and len(api.requests) == 2


def test_an_account_without_credit_is_told_so(api):
    api.usual = lambda text: {"status": 429, "type": "insufficient_quota"}
    message = refusal("translate", *command(["a"]), "--retries=0")
    assert "credit" in message and "concurrency" not in message


def test_a_server_that_knows_only_max_tokens_keeps_its_cap_when_the_model_reasons(api):
    api.script = {"a": [{"content": "", "finish": "length"}]}
    cli("translate", *command(["a"]), "--translate-model=qwen3")
    assert [request["max_tokens"] for request in api.requests] == [1024, 1024 + 8192]

    refused = {"status": 400, "message": "Unsupported: 'max_tokens'. Use 'max_completion_tokens'."}
    api.script = {"b": [refused]}
    cli("translate", *command(["b"]))
    assert "max_tokens" not in api.requests[-1] and api.requests[-1]["max_completion_tokens"]
