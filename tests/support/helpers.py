"""Ways to drive the product: from Python, through a command's `main`, or as a process."""

import csv
import http.server
import importlib
import io
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

TESTS = Path(__file__).parents[1]
ROOT = TESTS.parent
SHARED = Path(os.environ.get("PERSUASION_REFERENCE", ROOT.parent / "shared"))
OWN_CONFIGS = ["--config-dir", str(TESTS / "plugin" / "conf")]
CURVE = [*OWN_CONFIGS, "system=curve", "data=demo", "epochs=4", "tracking=false"]
FAMILIES = ["bert", "xlm-roberta", "llama"]
NO_DROPOUT = ["model.dropout=0", "model.lora.dropout=0"]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def cli(command, *arguments, code=0) -> Outcome:
    """Run a command in this process, which saves importing torch again."""
    from persuasion.execution.signals import STOP_SIGNALS

    out, err, exit_code = io.StringIO(), io.StringIO(), 0
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        with redirect_stdout(out), redirect_stderr(err):
            importlib.import_module(f"persuasion.{command}").main([str(a) for a in arguments])
    except SystemExit as stop:
        exit_code = stop.code or 0
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert exit_code == code, out.getvalue() + err.getvalue()
    return Outcome(exit_code, out.getvalue(), err.getvalue())


def refusal(command, *arguments) -> str:
    """The message of a command that must stop on the user's mistake."""
    err = cli(command, *arguments, code=1).err
    assert "Traceback" not in err
    return err[err.index("error: ") :]


def start(command, *arguments, launcher=(), **options) -> subprocess.Popen:
    line = [sys.executable, *launcher, "-m", f"persuasion.{command}", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen(line, text=True, **(pipes | options))


def finish(process, code=0) -> Outcome:
    try:
        out, err = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == code, out + err
    return Outcome(code, out, err)


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)


def train(*overrides):
    import persuasion

    return persuasion.run(persuasion.compose(*map(str, overrides)))


def runs(folder="runs"):
    from persuasion.runs.listing import finished_runs

    return finished_runs(folder)


def weights(run):
    from safetensors.torch import load_file

    files = sorted(run.model.rglob("*.safetensors"))
    return {f"{path.name}/{key}": value for path in files for key, value in load_file(path).items()}


def assert_same_weights(first, second, tolerance=0.0):
    import torch

    first, second = weights(first), weights(second)
    assert first.keys() == second.keys() and first
    for name in first:
        # Softmax ignores a key's bias, so its gradient is rounding noise, which Adam scales up.
        if not (tolerance and name.endswith("key.bias")):
            torch.testing.assert_close(first[name], second[name], atol=tolerance, rtol=0, msg=name)


def write_rows(path, rows) -> Path:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(rows), encoding="utf-8")
    return Path(path)


def write_manual_files(*names):
    """Write the files that the guide to users' own parts shows."""
    page = (ROOT / "docs/guides/extending.md").read_text(encoding="utf-8")
    for name in names:
        (block,) = re.findall(rf"^# {name}\n.*?(?=^```)", page, re.MULTILINE | re.DOTALL)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(block, encoding="utf-8")


def read_rows(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


class QuietHandler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


@contextmanager
def serving(handler):
    """A server on loopback; yields its URL."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def trainings() -> int:
    """How many trainings have started with `loss=watched`."""
    log = Path("trainings.log")
    return len(log.read_text().split()) if log.exists() else 0


def mlflow_runs():
    from persuasion.tracking.tracker import Tracker

    tracker = Tracker()
    return tracker.client.search_runs([tracker.experiment_id])


def folder_of(mlflow_run):
    return mlflow_run.info.run_name.partition(" ")[2]


def mlflow_history(run, key):
    from persuasion.tracking.tracker import Tracker

    return [
        (row.step, row.value) for row in Tracker().client.get_metric_history(run.info.run_id, key)
    ]


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))
