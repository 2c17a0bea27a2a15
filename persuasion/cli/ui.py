"""Serve the MLflow UI on this machine, and open it on the table of runs."""

import os
import socket
import subprocess
import sys
import time
import webbrowser

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments
from persuasion.execution import signals

HOST = "127.0.0.1"
# With MLflow's own defaults, the UI takes five times the time and memory to start.
LIGHT = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("ui", __doc__)
    parser.add_argument("--port", type=int, default=5000, help="default: 5000, or a free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    options = parser.parse_args(argv)
    signals.stop_like_ctrl_c()
    with console.command():
        from persuasion.tracking.store import without_secrets
        from persuasion.tracking.tracker import Tracker

        tracker = Tracker()
        tracker.close_dead_runs()
        if tracker.failure:
            raise UserError("Cannot open MLflow's store. Check MLFLOW_TRACKING_URI.")
        page = tracker.runs_page()
        if tracker.uri.startswith("http"):
            _open(without_secrets(tracker.uri).rstrip("/") + page, options.no_browser)
        else:
            _serve(tracker.uri, _free_port(options.port), page, options.no_browser)


def _serve(store: str, port: int, page: str, no_browser: bool) -> None:
    line = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    line += ["--workers", "1", "--uvicorn-opts", "--log-level warning"]
    environment = LIGHT | dict(os.environ) | {"MLFLOW_BACKEND_STORE_URI": store}
    server = subprocess.Popen(line, env=environment, stdout=subprocess.DEVNULL)
    try:
        while server.poll() is None and not _answers(port):
            time.sleep(0.2)
        if server.poll() is not None:
            raise UserError("The MLflow server did not start. Its message is above.")
        _open(f"http://{HOST}:{port}{page}", no_browser)
        server.wait()
    except KeyboardInterrupt:
        pass
    finally:
        _end(server.pid)


def _end(pid: int) -> None:
    import psutil

    if psutil.pid_exists(pid):
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        for process in family:
            process.terminate()
        psutil.wait_procs(family, timeout=10)


def _open(url: str, no_browser: bool) -> None:
    print(f"The runs are at {url}", flush=True)
    if not no_browser:
        webbrowser.open(url)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _free_port(wanted: int) -> int:
    with socket.socket() as holder:
        try:
            holder.bind((HOST, wanted))
        except (OSError, OverflowError):
            holder.bind((HOST, 0))
        return holder.getsockname()[1]


if __name__ == "__main__":
    main()
