"""Write the reference of commands, settings and Python names from the source: `make docs`."""

import argparse
import importlib
import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import yaml

import persuasion
from persuasion.__main__ import COMMANDS
from persuasion.base.files import CONF, SWEEPS
from persuasion.config.settings import PART_GROUPS, MixedCorpus, Settings, SweepOptions, flattened
from persuasion.inference.model import Model

REFERENCE = Path(__file__).parent / "reference"
NOTICE = "<!-- Written by docs/generate.py. Edit the source, and run `make docs`. -->"
NO_OPTIONS = ("name", "_target_", "defaults")
# The members that are promised to users. A class's others may change.
MEMBERS = {
    "Model": "predict predict_proba classes_ with_threshold",
    "Classifier": "fit predict predict_proba score save set_params model_",
    "Predictions": "to_frame",
    "Findings": "to_dict to_frame",
    "Run": "open result metrics headline taxonomy scores predicted gold spans gold_spans",
    "Example": "to_row",
    "Taxonomy": "closure encode decode",
    "System": "fit score score_examples learns_spans save load",
}


def commands() -> Iterator[str]:
    yield "# Commands"
    yield "Run each as `persuasion COMMAND` or `python -m persuasion.COMMAND`. All take `--help`."
    for name in COMMANDS:
        module = importlib.import_module(f"persuasion.cli.{name}")
        summary, _, rest = inspect.cleandoc(module.__doc__ or "").partition("\n")
        yield f"## {name}\n\n{summary}"
        if rest := rest.replace("{groups}\n\n", "").strip("\n"):
            yield f"```text\n{rest}\n```"
        helping = mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True)
        with helping as shown, suppress(SystemExit), mock.patch("builtins.print"):
            module.main(["--help"])  # each command makes its parser in `main`
        if shown.called:
            actions = shown.call_args.args[0]._actions
            yield table(["argument", "meaning"], map(_argument, actions[1:]))


def _argument(action: argparse.Action) -> list[str]:
    value = "" if action.nargs == 0 else str(action.metavar or action.dest.upper())
    value = ",".join(action.choices).join("{}") if action.choices else value
    name = f"{', '.join(action.option_strings)} {value}".strip()
    return [f"`{name}`", (action.help or "") % vars(action)]


def settings() -> Iterator[str]:
    yield "# Settings"
    yield (
        "`persuasion train` takes each of these as `key=value`. [Train a model]"
        "(../guides/training.md) shows how, and [the method](method.md) says what each computes."
    )
    yield "## Groups\n\nEach choice is a file in `conf/GROUP/`. Set its options as `GROUP.OPTION`."
    listed = yaml.safe_load((CONF / "config.yaml").read_bytes())["defaults"]
    usual = {key: one for entry in listed if isinstance(entry, dict) for key, one in entry.items()}
    for folder in [*(CONF / group for group in usual if (CONF / group).is_dir()), SWEEPS]:
        default = f"The default is `{usual[folder.name]}`.\n\n" if usual[folder.name] else ""
        rows = map(_choice, sorted(folder.glob("*.yaml"), key=lambda path: path.stem))
        yield f"### {folder.name}\n\n{default}{table(['choice', 'what it is', 'options'], rows)}"
    yield "## Keys\n\nA group's choice may set another default, as each `recipe` and `model` does."
    yield table(["key", "default", "meaning"], [*_keys(Settings()), *_keys(SweepOptions())])
    yield "## An entry of a mixture\n\nSee [mixtures](../guides/mixtures.md)."
    own = _comments(MixedCorpus)
    listed = (row for row in _keys(MixedCorpus()) if row[0].strip("`") in own)
    yield table(["key", "default", "meaning"], listed)


def _choice(path: Path) -> list[str]:
    text, group = path.read_text(encoding="utf-8"), path.parent.name
    values: dict[str, Any] = yaml.safe_load(text) or {}
    comments = re.findall(r"^# (?!@)(.*)", re.split(r"(?m)^[^#]", text)[0], re.MULTILINE)
    own = values.get(group, values) if group in PART_GROUPS else {}
    options = {k: v for k, v in flattened(own).items() if k not in NO_OPTIONS}
    hub_id = [f"`{values['hub_id']}`"] if "hub_id" in values else []
    shown = [
        f"`{key}={value}`" if len(value) < 40 else f"`{key}`" for key, value in options.items()
    ]
    return [f"`{path.stem}`", " ".join([*hub_id, *comments]), ", ".join(shown)]


def _keys(values: Any, prefix: str = "") -> Iterator[list[str]]:
    comments = {k: v for kind in type(values).__mro__[:-1] for k, v in _comments(kind).items()}
    for key in fields(values):
        if is_dataclass(value := getattr(values, key.name)):
            yield from _keys(value, f"{prefix}{key.name}.")
        elif prefix or key.name not in (*PART_GROUPS, "given"):
            choices = re.search(r"Annotated\[str, \((.*?)\)\]", str(key.type))
            among = f" ({choices[1]})".replace("'", "`") if choices else ""
            yield [f"`{prefix}{key.name}`", f"`{json.dumps(value)}`", comments[key.name] + among]


def _comments(kind: type) -> dict[str, str]:
    """Each field's, from its line or the one above."""
    lines = r"(?:^    # (.*)\n)?^    (\w+): .*?(?:  # (.*))?$"
    found = re.findall(lines, inspect.getsource(kind), re.MULTILINE)
    return {name: own or above[:1].lower() + above[1:] for above, name, own in found}


def python() -> Iterator[str]:
    yield "# Python names"
    yield (
        "Import these from `persuasion`. They keep working in later releases, and any other name "
        "may change. `Model` is what `load` returns. [The guide](../guides/python.md) has examples."
    )
    named = {name: getattr(persuasion, name) for name in persuasion.__all__} | {"Model": Model}
    for name, one in named.items():
        call = f"`{name}{_signature(one)}`\n\n" if inspect.isroutine(inspect.unwrap(one)) else ""
        yield f"## {name}\n\n{call}{inspect.getdoc(one)}"
        if name in ("Prediction", "Example", "Output", "WordScores"):
            yield table(["field", "meaning"], ([f"`{k}`", v] for k, v in _comments(one).items()))
        if members := MEMBERS.get(name, "").split():
            yield table(["member", "meaning"], (_member(one, member) for member in members))


def _member(kind: type, name: str) -> list[str]:
    found = getattr(kind, name)
    call = _signature(found) if callable(found) else ""
    return [f"`{name}{call}`", " ".join((inspect.getdoc(found) or "").split())]


def _signature(function: Any) -> str:
    given = inspect.signature(function).parameters.values()
    plain = (one.replace(annotation=one.empty) for one in given if one.name != "self")
    return f"({', '.join(map(str, plain))})"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without its empty columns."""
    columns = [one for one in zip(header, *rows, strict=True) if any(one[1:])]
    lines = [[cell.replace("|", "/") for cell in row] for row in zip(*columns, strict=True)]
    lines.insert(1, ["---"] * len(columns))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def pages() -> dict[Path, str]:
    makers = (commands, settings, python)
    return {
        REFERENCE / f"{one.__name__}.md": "\n\n".join([NOTICE, *one()]) + "\n" for one in makers
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
