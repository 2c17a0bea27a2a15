"""This module runs `persuasion <command>`, which is `python -m persuasion.<command>`."""

import importlib
import os
import re
import sys

import persuasion
from persuasion.base.console import plain_table
from persuasion.base.errors import did_you_mean

COMMANDS = {
    "preview": "show what is understood of a data file",
    "train": "train one run, a grid or a named sweep",
    "ls": "list the runs, the best first",
    "predict": "label texts with a run, a saved model or an ensemble",
    "sample": "draw a random sample of a file, to be labelled",
    "analyse": "estimate each label's share of a file, by group and over time",
    "adapt": "fit a model to a labelled sample of your own texts",
    "serve": "answer over HTTP, with a page to try the model on",
    "export": "write a model for ONNX, transformers or MLflow",
    "evaluate": "score a prediction file or a model",
    "compare": "score saved models on several corpora",
    "ensemble": "combine runs by vote, mean or stacking",
    "translate": "translate a data file",
    "augment": "have a chat model write labelled examples",
    "report": "make tables and figures from finished runs",
    "reproduce": "check, sweep and report one of the papers' tables",
    "review": "rank examples that are likely mislabelled, or worth labelling next",
    "clean": "free weights, or remove runs",
    "ui": "open the runs in MLflow",
    "sync": "fill MLflow from the run folders",
    "doctor": "check that this machine trains correctly",
}


def main() -> None:
    command, *arguments = sys.argv[1:] or ["--help"]
    if command in COMMANDS:
        importlib.import_module(f"persuasion.cli.{command}").main(arguments)
    elif command in ("-sc", "--shell-completion"):
        _complete(arguments)
    elif command == "--version":
        print(persuasion.__version__)
    elif command in ("-h", "--help"):
        print("usage: persuasion COMMAND [--help]\n")
        print(plain_table(["command", "job"], list(COMMANDS.items())))
    else:
        sys.exit(f"error: there is no command {command!r}.{did_you_mean(command, COMMANDS)}")


def _complete(request: list[str]) -> None:
    """Answer the shell's script that Hydra installs: with a command, or with `train`'s settings."""
    _, *words = re.split(r"\s+", os.environ.get("COMP_LINE", "").lstrip())
    if not any(argument.startswith("query=") for argument in request):
        importlib.import_module("persuasion.cli.train").main(["-sc", *request])
    elif len(words) < 2:
        print(*(name for name in COMMANDS if name.startswith("".join(words))), sep="\n")
    elif words[0] == "train":
        from persuasion.sweeps.hydra_adapter.completion import completions

        print(*completions(words[1:-1], words[-1]), sep="\n")


if __name__ == "__main__":
    main()
