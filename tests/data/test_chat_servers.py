"""Chat servers of one's own: each is itself, and none reads half a prompt unseen."""

import re

import pytest
from chat_api import mock_api
from helpers import cli, read_rows, refusal, runs, write_rows

PROMPTED = ["system=prompted", "system.model=default", "data=demo", "limit=4", "tracking=false"]
TRANSLATED = ["system=constant", "translate=openai", "translate.model=default", *PROMPTED[2:]]


@pytest.mark.parametrize("command", [PROMPTED, TRANSLATED])
def test_two_servers_with_one_name_for_their_models_share_no_reply(monkeypatch, command):
    with mock_api(monkeypatch) as first:
        first.usual = lambda text: {"content": '{"labels": ["Doubt"]}'}
        cli("train", *command)
        asked = len(first.requests)
        assert "already" in cli("train", *command).err
        with mock_api(monkeypatch) as second:
            second.usual = first.usual
            cli("train", *command)
    assert len(first.requests) == len(second.requests) == asked and len(runs()) == 2
    assert "127.0.0.1" not in str([run.result for run in runs()])


def test_a_model_does_not_answer_through_another_server_than_it_was_scored_on(monkeypatch):
    with mock_api(monkeypatch) as first:
        first.usual = lambda text: {"content": '{"labels": ["Doubt"]}'}
        cli("train", *PROMPTED)
        assert "Doubt" in cli("predict", "best", "--text", "Is he fit?").out
        with mock_api(monkeypatch) as second:
            assert "another server" in refusal("predict", "best", "--text", "Is she fit?")
    assert not second.requests


@pytest.mark.parametrize("model", ["gpt-5.5-2026-04-23", "default"])
def test_a_dry_run_s_most_tokens_include_the_thoughts(api, model):
    out = cli("train", *PROMPTED, f"system.model={model}", "dry_run=true").out
    most = int(re.search(r"at most ([\d,]+) out", out)[1].replace(",", ""))

    def thinks_first(text):
        has_room = "max_completion_tokens" in api.requests[-1]
        return {"content": '{"labels": []}'} if has_room else {"content": "", "finish": "length"}

    api.usual = thinks_first
    cli("train", *PROMPTED, f"system.model={model}", "system.concurrency=1")
    assert 0.9 * most < sum(request["max_tokens"] for request in api.requests) <= most


@pytest.mark.parametrize(
    ("read", "is_cut"), [(1000, True), (4096, True), (4300, False), (1, False)]
)
def test_a_prompt_that_the_server_cut_gives_no_answer(api, read, is_cut):
    api.usual = lambda text: {"prompt_tokens": read}
    write_rows("in.json", [{"id": "1", "text": "Wörter " * 3000}])
    log = cli("translate", "in.json", "--translate=openai", "-o", "out.json", code=is_cut).err
    assert ("OLLAMA_CONTEXT_LENGTH" in log) == is_cut
    assert is_cut or len(read_rows("out.json")) == 1


def test_a_run_whose_prompts_are_all_cut_fails(api):
    api.usual = lambda text: {"content": '{"labels": []}', "prompt_tokens": 256}
    assert "read only 256 tokens" in refusal("train", *PROMPTED)
