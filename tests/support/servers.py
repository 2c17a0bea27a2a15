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

from helpers import ROOT, start, wait_for


@contextmanager
def server(model, *arguments, code=0):
    """Afterwards, `log` has all that it printed."""
    with (said := Path("server.log").resolve()).open("w") as log:
        process = start("serve", model, "--port", 0, *arguments, stdout=log, stderr=log)
    found = SimpleNamespace(process=process)
    try:
        wait_for(lambda: "Serving" in said.read_text(), process)
        found.url = re.search(r"http://[\d.]+:\d+", said.read_text())[0]
        yield found
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == code
    finally:
        process.kill()
        found.log = said.read_text()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def proxy(nginx, url):
    """nginx with the `location` that the manual shows. Yields the address of the page."""
    manual = (ROOT / "docs/guides/shipping.md").read_text(encoding="utf-8")
    location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    port, folders = free_port(), "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    Path("nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}"
        f"http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port};"
        f"{location.replace('http://127.0.0.1:8000', url)} }} }}"
    )
    process = subprocess.Popen([nginx, "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr"])
    try:
        wait_for(lambda: answers(port), process)
        yield f"http://127.0.0.1:{port}/persuasion/"
    finally:
        process.kill()


@contextmanager
def mlflow_server(uri):
    port = free_port()
    command = f"mlflow models serve -m {uri} --env-manager local --host 127.0.0.1 --port {port}"
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": f"sqlite:///{Path('mlflow.db').resolve()}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    process = subprocess.Popen(command.split(), env=environment, start_new_session=True)
    try:
        wait_for(lambda: answers(port), process)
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
