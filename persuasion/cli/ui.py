"""Serve the MLflow UI on this machine, and open it on the table of runs.

persuasion ui          all runs, in the order of `persuasion ls`
persuasion ui table5   those of one sweep
"""

import socket
import webbrowser
from contextlib import suppress

from persuasion.base import console
from persuasion.base.errors import UserError
from persuasion.cli import arguments
from persuasion.cli.listening import listen
from persuasion.execution import signals

HOST, USUAL_PORT = "127.0.0.1", 5000


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("ui", __doc__)
    parser.add("sweep", "SWEEP", "show only the runs of this sweep or search", nargs="?")
    parser.add("--port", "N", "the port to listen on; default: 5000, or else a free one", type=int)
    parser.add_flag("--no-browser", "only print the address, and open no browser")
    parser.add_runs()
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    signals.stop_like_ctrl_c()
    with console.command():
        from persuasion.catalog import standings, sweep_names
        from persuasion.tracking.mlflow_app import Focus, make_app, runs_page
        from persuasion.tracking.store import has_server, without_secrets
        from persuasion.tracking.tracker import Tracker

        if options.sweep and not sweep_names.is_sweep(options.sweep, options.runs):
            raise sweep_names.no_such_sweep(options.sweep, options.runs)
        tracker = Tracker()
        tracker.close_dead_runs()
        if tracker.failure:
            raise UserError("Cannot open MLflow's store. Check MLFLOW_TRACKING_URI.")
        if not has_server():  # there, another machine may have a folder of the same name
            tracker.drop_gone(options.runs)
        standings.mirror(tracker, options.runs)
        tracker.merge_annotations(options.runs)
        focus = Focus(options.sweep or sweep_names.latest(options.runs), bool(options.sweep))
        if tracker.uri.startswith("http"):
            page = runs_page(tracker, focus, shared=True)
            return _open(without_secrets(tracker.uri).rstrip("/") + page, options.no_browser)
        import uvicorn

        with _listener(options.port) as listener, suppress(KeyboardInterrupt):
            app, page = make_app(tracker, focus), runs_page(tracker, focus)
            _open(f"http://{HOST}:{listener.getsockname()[1]}{page}", options.no_browser)
            config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
            uvicorn.Server(config).run([listener])
        tracker.merge_annotations(options.runs)  # those that the user has just edited


def _listener(port: int | None) -> socket.socket:
    if port is None:
        with suppress(UserError):
            return listen(HOST, USUAL_PORT)
    return listen(HOST, port or 0)


def _open(url: str, no_browser: bool) -> None:
    print(f"The runs are at {url}", flush=True)
    if not no_browser:
        webbrowser.open(url)


if __name__ == "__main__":
    main()
