"""Answer over HTTP, with a page on which to try the model.

  persuasion serve MODEL
  curl localhost:8000/predict --json '{"texts": ["Everyone is doing it"]}'

With --token, clients must send the token that is in PERSUASION_TOKEN.
"""

import argparse
import os
from contextlib import suppress
from functools import partial
from typing import Any

from persuasion.base import console
from persuasion.base.errors import UserError, import_extra
from persuasion.cli import arguments
from persuasion.cli.listening import listen
from persuasion.config.settings import PRECISIONS
from persuasion.reading.taxonomies import load_descriptions

TOKEN = "PERSUASION_TOKEN"


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("serve", __doc__)
    parser.add("model", "MODEL", arguments.MODEL_HELP)
    parser.add("--port", "N", "the port to listen on, or 0 for a free one", type=int, default=8000)
    meaning = "the address to listen on, which by default only this machine reaches"
    parser.add("--host", "HOST", meaning, default="127.0.0.1")
    parser.add_flag("--token", f"ask clients for the token in the variable {TOKEN}")
    parser.add_descriptions()
    parser.add_count("--max-bytes", "the largest body of a request", default=10**7)
    parser.add_count("--max-texts", "the most texts in a request, and in the queue", default=5000)
    meaning = "the precision to compute in, `auto` for the quickest"
    parser.add("--precision", None, meaning, choices=("auto", *PRECISIONS), default="fp32")
    parser.add("--ocr-script", "SCRIPT", arguments.OCR_SCRIPT_HELP)
    parser.add_model_options()
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    with console.command(), suppress(KeyboardInterrupt):
        _serve(options)


def _serve(options: argparse.Namespace) -> None:
    import_extra("fastapi", "serve")
    import_extra("prometheus_client", "serve")
    uvicorn = import_extra("uvicorn", "serve")
    from persuasion.serving.app import make_app
    from persuasion.serving.guards import LOOPBACK, Rules

    token = os.environ.get(TOKEN, "").strip() or None  # set without the flag, it still protects
    if (options.token and not token) or (token and not token.isascii()):
        raise UserError(f"Put a token of ASCII characters in the environment, as {TOKEN}.")
    rules = Rules(options.max_bytes, options.max_texts, token, options.host in LOOPBACK)
    with listen(options.host, options.port) as listener:
        model = arguments.model_of(options, options.model, options.precision)
        descriptions = load_descriptions(options.descriptions, model.taxonomy)
        app = make_app(model, descriptions, rules, options.ocr_script)
        if not (rules.local or token):
            console.log.warning("Warning: anyone who reaches this port can use it. Add --token.")
        if token:
            console.log.info("Clients must send the token in %s.", TOKEN)
        host = f"[{options.host}]" if ":" in options.host else options.host
        console.log.info("Serving on http://%s:%d. Ctrl-C stops.", host, listener.getsockname()[1])
        config = uvicorn.Config(app, access_log=False, log_level="warning")
        server = uvicorn.Server(config)
        server.handle_exit = partial(_stop, server)
        server.run([listener])


def _stop(server: Any, *_: object) -> None:
    if server.should_exit:
        os._exit(130)  # nothing is stored, and the model's thread cannot be interrupted
    console.log.info("Finishing the open requests. A second Ctrl-C does not wait.")
    server.should_exit = True


if __name__ == "__main__":
    main()
