"""Answer over HTTP, with a page on which to try the model.

  persuasion serve MODEL
  curl localhost:8000/predict --json '{"texts": ["Everyone is doing it"]}'

With --token, clients must send the token that is in PERSUASION_TOKEN.
"""

import argparse
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from persuasion.base import console
from persuasion.base.errors import UserError, import_extra
from persuasion.cli import arguments
from persuasion.cli.listening import listening
from persuasion.config.settings import PRECISIONS
from persuasion.reading.taxonomies import load_descriptions

TOKEN = "PERSUASION_TOKEN"


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("serve", __doc__)
    add, count = parser.add_argument, arguments.count
    add("model", metavar="MODEL")
    add("--port", type=int, default=8000, help="default: 8000; 0 takes a free one")
    add("--host", default="127.0.0.1", help="default: 127.0.0.1, for this machine alone")
    add("--token", action="store_true", help=f"ask for the token in {TOKEN}")
    add("--descriptions", type=Path, metavar="FILE", help="YAML: `label: a sentence`")
    add("--max-bytes", type=count, default=10**7, metavar="N", help="of a body; default: 10000000")
    add("--max-texts", type=count, default=5000, metavar="N", help="that may wait; default: 5000")
    add("--precision", choices=("auto", *PRECISIONS), default="fp32", help="default: fp32")
    add("--ocr-script", metavar="X", help=arguments.LAYOUT_HELP["ocr_script"])
    arguments.add_model(parser)
    options = parser.parse_args(argv)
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
    with listening(options.host, options.port) as listener:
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
