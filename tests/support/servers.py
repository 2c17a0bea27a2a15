"""Servers as real processes on loopback, and a client for them."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from helpers import start, wait_for


@contextmanager
def server(model, *arguments, code=0):
    """Afterwards, `log` has all that it printed."""
    with Path("server.log").open("w") as log:
        process = start("serve", model, "--port", 0, *arguments, stdout=log, stderr=log)
    found = SimpleNamespace(process=process)
    try:
        wait_for(lambda: "Serving" in Path("server.log").read_text(), process)
        found.url = re.search(r"http://[\d.]+:\d+", Path("server.log").read_text())[0]
        yield found
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == code
    finally:
        process.kill()
        found.log = Path("server.log").read_text()


@contextmanager
def mlflow_server(uri):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"mlflow models serve -m {uri} --env-manager local --host 127.0.0.1 --port {port}"
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": f"sqlite:///{Path('mlflow.db').resolve()}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    process = subprocess.Popen(command.split(), env=environment, start_new_session=True)

    def answers():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(answers, process)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)


def post(url, body=None, **headers):
    """Without a body it is a GET. Returns the status, and the reply as JSON or as bytes."""
    data = json.dumps(body).encode() if isinstance(body, dict | list) else body
    request = urllib.request.Request(url, data, {"Content-Type": "application/json", **headers})
    try:
        reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        is_json = "json" in reply.headers["Content-Type"]
        return reply.status, json.load(reply) if is_json else reply.read()
