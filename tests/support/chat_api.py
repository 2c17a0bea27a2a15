"""A mock of the OpenAI API on loopback."""

import json
import threading
import time
from collections import Counter
from contextlib import contextmanager

from helpers import QuietHandler, serving

KEY = "sk-very-secret"


class Api:
    """Answers "english <text>". `script[text]` lists what happens to its first requests."""

    def __init__(self):
        self.usual = lambda text: {}  # the step for a request without a script
        self.script, self.asked, self.times = {}, Counter(), []
        self.requests = []
        self.in_flight = self.most_in_flight = 0
        self.lock, self.release = threading.Lock(), threading.Event()

    def answer(self, text):
        with self.lock:
            turn, steps = self.asked[text], self.script.get(text, [])
            self.asked[text] += 1
            self.times.append(time.monotonic())
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        step = steps[turn] if turn < len(steps) else self.usual(text)
        self.release.wait(step.get("hang", 0.02))
        with self.lock:
            self.in_flight -= 1
        if "status" in step:
            error = {
                "message": step.get("message", f"bad key {KEY}"),
                "type": step.get("type"),
                "code": step.get("code"),
                "param": step.get("param"),
            }
            return step["status"], {"error": error}, step.get("headers", {"retry-after-ms": 1})
        message = {
            "role": "assistant",
            "content": step.get("content", f"english {text}"),
            "refusal": step.get("refusal"),
        }
        choice = {"message": message, "finish_reason": step.get("finish", "stop")}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": step.get("prompt_tokens")}}, {}


@contextmanager
def mock_api(monkeypatch):
    mock = Api()

    class Handler(QuietHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            mock.requests.append(request)
            status, body, headers = mock.answer(request["messages"][-1]["content"])
            try:
                self.reply(
                    status,
                    json.dumps(body).encode(),
                    {"Content-Type": "application/json", **headers},
                )
            except ConnectionError:
                return  # the client has stopped waiting

    with serving(Handler) as url:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        yield mock
        mock.release.set()
