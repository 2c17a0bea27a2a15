"""The server, its queue, and operating points."""

import csv
import io
import json
import signal
import socket
import threading
import time
from pathlib import Path

import pytest
from helpers import cli, read_rows, refusal, train, wait_for
from servers import post, server

import persuasion
from benchmarks import load
from persuasion.data.examples import numbered
from persuasion.inference.model import Options
from persuasion.serving import uploads
from persuasion.serving.queue import Full, Queue
from persuasion.serving.schema import Upload

TFIDF = ["data=demo", "system=tfidf", "tracking=false"]
SECRET = "The whole zebra office has switched. Join us"


@pytest.fixture
def run():
    return train(*TFIDF)


def test_the_api_answers_as_predict_does_refuses_clearly_and_logs_no_text(run):
    model = persuasion.load(run.path)
    with server(run.path, "--max-bytes", 2000, "--max-texts", 5) as up:
        url = f"{up.url}/predict"
        assert post(url, {"texts": [SECRET, ""]}) == (
            200,
            {"predictions": [one.to_dict() for one in model.predict([SECRET, ""])]},
        )
        assert post(url, {"texts": []}) == (200, {"predictions": []})
        moved = post(url, {"texts": [SECRET], "threshold": 0.01, "spans": True})[1]["predictions"]
        assert moved == [model.with_threshold(0.01).predict(SECRET, spans=True).to_dict()]
        moved = post(url, {"texts": [SECRET], "threshold": {"Bandwagon": 0}})[1]["predictions"]
        assert "Bandwagon" in set(moved[0]["labels"]) - set(model.predict(SECRET).labels)
        assert post(url, {"texts": [SECRET], "threshold": {"Bandwagn": 0}})[0] == 422
        assert post(f"{up.url}/health", Host="elsewhere.invalid") == (200, {"status": "ok"})
        assert "/predict" in post(f"{up.url}/openapi.json")[1]["paths"]

        for body in load.MALFORMED:
            status, reply = post(url, body)
            assert status in (400, 422) and isinstance(reply["detail"], str), body
        assert "5 texts" in post(url, {"texts": [SECRET] * 6})[1]["detail"]
        assert "2,000 bytes" in post(url, {"texts": [SECRET * 99]})[1]["detail"]
        assert post(url, iter([b" " * 1500] * 3))[0] == 413  # in chunks, with no length
        assert post(url, {"texts": ["a"]}, Host="elsewhere.invalid")[0] == 400

        table = f"ref;body\n7;{SECRET}\n8;=1+1\n".encode("utf-16")
        status, reply = post(f"{up.url}/label-file?name=../../a.csv&text_column=body", table)
        rows = list(csv.DictReader(io.StringIO(reply.decode("utf-8-sig"))))
        assert [row["text"] for row in rows] == [SECRET, "'=1+1"]
        assert [row["ref"] for row in rows] == ["7", "8"]
        assert json.loads(rows[0]["most_specific"]) == model.predict(SECRET).most_specific != []
        form = {"Content-Type": "multipart/form-data; boundary=x"}
        assert "--data-binary" in post(f"{up.url}/label-file", b"--x\na", **form)[1]["detail"]
        assert post(f"{up.url}/label-file", b"one text\n" * 6)[0] == 413
        assert post(f"{url}?threshold=0.9", {"texts": ["a"]})[0] == 422
        assert post(f"{up.url}/model")[1]["name"] == f"tfidf on demo ({run.hash})"
        status, reply = post(f"{up.url}/label-file?name=zebra.pdf", b"%PDF-1.4")
        assert (status, reply["detail"][:24]) == (422, "zebra.pdf: this is a doc")
    assert up.url.startswith("http://127.0.0.1:")
    assert "zebra" not in up.log and "Traceback" not in up.log


def test_an_uploaded_file_comes_back_with_its_other_columns(run):
    sent = [
        {"text": "a", "highest_score": 3, "by": {"name": "é"}},
        {"text": "b", "link": "=A1", "by": "\ud800"},
    ]
    upload = uploads.read_upload(
        "\n".join(map(json.dumps, sent)).encode(), Upload(name="a.jsonl"), 5
    )
    found = persuasion.load(run.path).predict(upload.examples)
    table = uploads.as_csv(list(zip(upload.examples, found, strict=True)), upload.other_cells)
    assert [row[5:8] for row in csv.reader(io.StringIO(table.decode("utf-8-sig")))] == [
        ["highest_score (yours)", "by", "link"],
        ["3", '{"name": "é"}', ""],
        ["", "\ufffd", "'=A1"],
    ]
    assert not upload.notes


@pytest.mark.slow
def test_an_uploaded_long_text_is_read_whole_and_a_second_ctrl_c_does_not_wait(small_run):
    run, long = train(*small_run, "model.max_length=8"), f"{SECRET}. " * 30
    with server(run.path, code=130) as up:
        reply = post(f"{up.url}/label-file?name=a.txt", f"{long}\nshort\n".encode())[1]
        with socket.create_connection(("127.0.0.1", int(up.url.rpartition(":")[2]))) as slow:
            slow.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
            post(f"{up.url}/health")
            up.process.send_signal(signal.SIGINT)
            wait_for(lambda: "Finishing" in Path("server.log").read_text(), up.process)
            up.process.send_signal(signal.SIGINT)
            up.process.wait(30)
    rows = list(csv.DictReader(io.StringIO(reply.decode("utf-8-sig"))))
    assert [row["read_in_windows"] for row in rows] == ["True", "False"]
    assert "Traceback" not in up.log


def test_what_is_no_text_or_no_description_is_named(run):
    with pytest.raises(persuasion.UserError, match="Text 2 is nan"):
        persuasion.load(run.path).predict(["a", float("nan")])
    for sentence in ("posts with #ad in them", "!important names"):
        Path("about.yaml").write_text(f"Smears: fine  # a comment\nDoubt: {sentence}\n")
        said = refusal("serve", run.path, "--port", 0, "--descriptions", "about.yaml")
        assert "line 2" in said and "outside quotes" in said


def test_a_token_guards_all_but_the_page_and_health_and_refusals_are_counted(run, monkeypatch):
    assert "PERSUASION_TOKEN" in refusal("serve", run.path, "--token")
    monkeypatch.setenv("PERSUASION_TOKEN", "s3cret")
    with server(run.path, "--token") as up:
        statuses = [
            post(f"{up.url}/predict", {"texts": ["a"]}, Authorization=given)[0]
            for given in ("", "Bearer é", "Basic s3cret", "Bearer s3cret")
        ]
        paths = [post(f"{up.url}/{path}")[0] for path in ("", "health", "model", "metrics")]
        described = post(f"{up.url}/openapi.json")[1]
        post(f"{up.url}/zebra", Authorization="Bearer s3cret")
        found = post(f"{up.url}/predict", {"texts": [SECRET, ""]}, Authorization="Bearer s3cret")
        counted = post(f"{up.url}/metrics", Authorization="Bearer s3cret")[1].decode()
    assert (statuses, paths) == ([401, 401, 401, 200], [200, 200, 401, 401])
    assert described["paths"]["/predict"]["post"]["security"] == [{"token": []}]
    assert "security" not in described["paths"]["/health"]["get"]
    assert described["components"]["securitySchemes"]["token"]["scheme"] == "bearer"
    for line in (
        'requests_total{route="/predict",status="401"} 3.0',
        'request_seconds_count{route="/predict"} 5.0',
        'texts_total{outcome="skipped"} 1.0',
        "queue_texts 0.0",
    ):
        assert f"persuasion_{line}" in counted
    label = found[1]["predictions"][0]["labels"][0]
    assert f'labels_total{{label="{label}"}} 0' not in counted and label in counted
    assert "s3cret" not in up.log + counted and "zebra" not in counted


def test_a_port_that_is_taken_is_a_short_error(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal("serve", run.path, "--port", taken.getsockname()[1])


def test_waiting_requests_share_a_batch_and_nothing_else(run, monkeypatch):
    model, batches = persuasion.load(run.path), []
    label, began, go = type(model).label, threading.Event(), threading.Event()

    def held(self, examples, options):
        batches.append([one.text for one in examples])
        began.set()
        go.wait()
        if "poison" in batches[-1]:
            raise ValueError
        return label(self, examples, options)

    expected = model.predict(SECRET), model.with_threshold(0.01).predict(SECRET)
    monkeypatch.setattr(type(model), "label", held)
    queue = Queue(model, room=6)
    queue.submit(numbered(["first"]), None, Options())
    began.wait()
    sent = [("poison", None), (SECRET, 0.01), (SECRET, None), ("gone", None), ("last", None)]
    poison, moved, plain, gone, last = (queue.submit(numbered([t]), x, Options()) for t, x in sent)
    with pytest.raises(Full):
        queue.submit(numbered(["one more"]), None, Options())
    gone.cancel()
    go.set()

    assert (plain.result()[0], moved.result()[0]) == expected and last.result()
    assert isinstance(poison.exception(), ValueError)
    assert batches[1] == ["poison", SECRET, "last"]
    assert (
        len(queue.submit(numbered(["a"] * 100), None, Options()).result()) == 100
    )  # it is idle again


@pytest.mark.slow
def test_ten_thousand_requests_get_right_answers_in_flat_memory(small_run):
    run = train(*small_run, "head=evidence")
    cli("export", run.path, "--to", "onnx", "-o", "onnx")
    found = load.load_test("onnx", requests=10_000, options=["--max-texts", "40"])
    assert found.statuses.total() == 10_000 and found.wrong == 0
    assert {200, 413, 422} <= found.statuses.keys() <= {200, 400, 413, 422, 503}
    assert found.megabytes[-1] - found.megabytes[1] < 15


def test_predict_takes_a_threshold(run):
    Path("texts.txt").write_text(f"{SECRET}\nWhat a vile printer\n")
    for threshold in (0.05, 0.6):
        cli(
            "predict",
            run.path,
            "texts.txt",
            "--probabilities",
            "--threshold",
            threshold,
            "-o",
            "o.json",
        )
        for row in read_rows("o.json"):
            passing = [label for label, p in row["probabilities"].items() if p > threshold]
            assert set(row["labels"]) == run.taxonomy.closure(passing)
    assert "from 0 to 1" in cli("predict", run.path, "--threshold", "nan", code=2).err
    single = persuasion.load(train(*TFIDF, "threshold=single").path)
    assert single.predict("a").labels and not single.with_threshold(0.99).predict("a").labels


@pytest.mark.parametrize(
    ("rule", "key", "other"), [("precision", "hP", "hR"), ("recall", "hR", "hP")]
)
def test_a_rule_meets_what_is_wanted_at_the_least_cost(rule, key, other):
    low, high = (train(*TFIDF, f"threshold={rule}", f"threshold.wanted={x}") for x in (0.5, 0.7))
    assert low.metrics["validation"][key] >= 0.5 and high.metrics["validation"][key] >= 0.7
    assert low.metrics["validation"][other] > high.metrics["validation"][other]
    assert f"meets a {rule} of 0.7" in (high.model / "README.md").read_text(encoding="utf-8")


def test_a_rule_says_when_it_cannot():
    command = ["data=demo", "system=constant", "tracking=false", "threshold=precision"]
    for _ in range(2):  # also when the run is found finished
        assert "precision of 0.8" in cli("train", *command).out
    grid = cli("train", "-m", *command, "threshold.wanted=0.9,0.05")
    assert (grid.out + grid.err).count("no threshold meets") == 1


@pytest.fixture
def counting(small_run):
    """A model, and the number of texts in each of its passes."""
    model, passes = persuasion.load(train(*small_run).path), []
    model.system.model.head.register_forward_hook(lambda _, __, out: passes.append(len(out)))
    return model, passes


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.mark.parametrize("options", [Options(), Options(True, True)], ids=["default", "explained"])
def test_a_long_text_lets_others_go_first_and_ends_when_its_client_leaves(counting, options):
    model, passes = counting
    queue = Queue(model.with_threshold(0.0), room=100)
    long = queue.submit(numbered(["Everyone is doing it. " * 45_000]), None, options)
    wait_until(lambda: passes)

    assert queue.submit(numbered([SECRET]), None, Options()).result(120)[0].labels
    assert not long.done()

    long.cancel()
    before = len(passes)
    wait_until(lambda: not queue.long_jobs)
    assert len(passes) <= before + 1 and max(passes) <= 64 and queue.load == 0


def test_texts_that_take_turns_get_the_answers_that_they_get_alone(counting):
    model, _ = counting
    texts = [f"{word} is doing it. " * 1200 for word in ("Everyone", "Nobody", "The office")]
    queue = Queue(model, room=100)
    answers = [queue.submit(numbered([text]), None, Options()) for text in (*texts, SECRET)]
    assert [one.result(120)[0] for one in answers] == [model.predict(t) for t in (*texts, SECRET)]


@pytest.mark.slow
def test_the_server_reads_whole_texts_skips_foreign_ones_and_bounds_a_text(small_run):
    run = train(*small_run)
    long, german = (
        "Everyone is doing it. " * 99,
        "Die Bibliothek öffnet um neun und schließt um fünf.",
    )
    with server(run.path) as up:
        url = f"{up.url}/predict"
        whole, foreign, halved = post(url, {"texts": [long, german, "Join \ud83d"]})[1][
            "predictions"
        ]
        assert whole == persuasion.load(run.path).predict(long).to_dict() and not whole["cut"]
        assert "German" in foreign["skipped"] and not foreign["labels"] and not halved["skipped"]
        asked = {"texts": [long, german], "windows": False, "any_language": True}
        cut, forced = post(url, asked)[1]["predictions"]
        assert cut["cut"] and forced["labels"] and not forced["skipped"]
        table = post(f"{up.url}/label-file", f"text,n\nJoin us,-3\n{german},4".encode())[1]
        rows = list(csv.DictReader(io.StringIO(table.decode("utf-8-sig"))))
        assert [(row["n"], row["skipped"][:6]) for row in rows] == [("-3", ""), ("4", "German")]
        status, reply = post(url, {"texts": ["word " * 1_900_000], "spans": True})
        assert status == 413 and "1,000,000" in reply["detail"]
