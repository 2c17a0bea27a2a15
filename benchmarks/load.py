"""Test the server on loopback with many clients and some bad requests, and check every answer.

python -m benchmarks.load MODEL [--requests 10000]
"""

import argparse
import http.client
import json
import random
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import psutil

import persuasion
from persuasion.exporting import sample_texts

CLIENTS, MAX_BYTES = 32, 20_000
MALFORMED = (
    *(b"", b"{", b"[]", b"\xff\xfe", b'{"texts": "one"}', b'{"texts": [1, null]}', b"[" * 1500),
    *(b'{"text": ["a"]}', b'{"texts": ["a"], "\\ud800": 1}'),
    *(b'{"texts": ["a"], "threshold": NaN}', b'{"texts": ["a"], "threshold": 2}'),
)


class LoadReport(NamedTuple):
    """A load test ends with these statuses, wrong answers and costs."""

    statuses: Counter[int]
    wrong: int
    megabytes: list[int]  # the server's, after each tenth of the requests
    seconds: float


class Client(threading.local):
    """Each thread keeps its connection."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def __call__(self, body: bytes) -> tuple[int, bytes]:
        self.connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        reply = self.connection.getresponse()
        return reply.status, reply.read()


@contextmanager
def served(model: str, options: Sequence[str] = ()) -> Iterator[tuple[Client, psutil.Process]]:
    command = [sys.executable, "-m", "persuasion.serve", model, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            port = next(filter(None, (re.search(r"0\.1:(\d+)", line) for line in process.stderr)))
            yield Client(int(port[1])), psutil.Process(process.pid)
        finally:
            process.kill()


def load_test(model: str, requests: int, options: Sequence[str] = ()) -> LoadReport:
    texts, predictor = sample_texts(200)[4:], persuasion.load(model, precision="fp32")
    alone = {text: predictor.predict(text).to_dict() for text in texts}

    def is_right(text: str, answer: dict[str, Any]) -> bool:
        expected = alone[text]
        places = [
            [list(span.values())[:3] for span in side["spans"]] for side in (expected, answer)
        ]
        scores = [list(side["probabilities"].values()) for side in (expected, answer)]
        is_same = answer["labels"] == expected["labels"] and places[0] == places[1]
        return is_same and np.allclose(scores[0], scores[1], atol=1e-5)

    def ask(number: int) -> tuple[int, bool]:
        chance = random.Random(number)
        if number % 10 == 0:
            status, _ = post(chance.choice([*MALFORMED, b" " * (2 * MAX_BYTES)]))
            return status, status in (400, 413, 422)
        sent = chance.sample(texts, chance.choice([1, 1, 1, 3]))
        status, reply = post(json.dumps({"texts": sent}).encode())
        if status != 200:
            return status, status == 503
        answers = json.loads(reply)["predictions"]
        return status, len(answers) == len(sent) and all(map(is_right, sent, answers))

    outcomes: list[tuple[int, bool]] = []
    megabytes, limits = [], ["--max-bytes", str(MAX_BYTES), *options]
    with served(model, limits) as (post, process), ThreadPoolExecutor(CLIENTS) as pool:
        start = time.perf_counter()
        for tenth in np.array_split(range(requests), 10):
            outcomes += pool.map(ask, tenth.tolist())
            megabytes.append(process.memory_info().rss // 10**6)
        seconds = time.perf_counter() - start
    statuses = Counter(status for status, _ in outcomes)
    return LoadReport(statuses, sum(not right for _, right in outcomes), megabytes, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--requests", type=int, default=10_000)
    options = parser.parse_args()
    print(load_test(options.model, options.requests))


if __name__ == "__main__":
    main()
