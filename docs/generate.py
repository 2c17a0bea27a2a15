"""Write the reference of commands, settings and Python names from the source: `make docs`."""

import argparse
import importlib
import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import griffe
import yaml

from persuasion.__main__ import COMMANDS
from persuasion.base.files import CONF, SWEEPS
from persuasion.config.file_layout import FileLayout
from persuasion.config.settings import PART_GROUPS, MixedCorpus, Settings
from persuasion.config.sweep_options import SweepOptions

REFERENCE = Path(__file__).parent / "reference"
NOTICE = "<!-- Written by docs/generate.py. Edit the source, and run `make docs`. -->"
NOT_OPTIONS = ("name", "_target_", "defaults")
LONGEST_DEFAULT = 60  # characters
KEY_COLUMNS = ("key", "default", "meaning")

# Every name of `persuasion.__all__`, by the section that shows it.
SECTIONS = {
    "Use a model": "load Model Prediction Predictions Span TextCut",
    "Fit with scikit-learn": "Classifier hf1 hf1_scorer",
    "Estimate shares": "draw_sample estimate_shares Findings write_findings",
    "Train and read runs": "compose Settings run Run find_run finished_runs mlflow_table",
    "Read data": "read_examples FileLayout Example load_corpus Taxonomy semeval",
    "Write your own parts": "System Output WordScores Head",
    "Errors": "UserError",
}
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
# Users get these classes from a function, so their constructors are not promised.
ONLY_RETURNED = ("Model", "Findings", "Settings")


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield "Run each as `persuasion COMMAND` or `python -m persuasion.COMMAND`. All take `--help`."
    layout_keys = {field.name for field in fields(FileLayout)}
    layout_rows: list[list[str]] = []
    for name in COMMANDS:
        command = importlib.import_module(f"persuasion.cli.{name}")
        summary, _, usage = inspect.cleandoc(command.__doc__ or "").partition("\n")
        yield f"## {name}\n\n{_escaped(summary)}"
        if usage := usage.replace("{groups}\n\n", "").strip("\n"):
            yield f"```text\n{usage}\n```"
        actions = _actions_of(command)
        rows = [_argument_row(action) for action in actions]
        if reads_files := layout_keys <= {action.dest for action in actions}:
            layout_rows = layout_rows or [
                _argument_row(action) for action in actions if action.dest in layout_keys
            ]
            rows = [row for row in rows if row not in layout_rows]
        if rows:
            yield table(["argument", "meaning"], rows)
        if reads_files:
            yield "It also takes the [options for reading a file](#options-for-reading-a-file)."
    yield "## Options for reading a file"
    yield "Most files need none of these. [File formats](file-formats.md) says when to set which."
    yield table(["argument", "meaning"], layout_rows)


def _actions_of(command: ModuleType) -> list[argparse.Action]:
    """Return the command's arguments, `--help` aside. `train` has no parser, and so none."""
    return command.make_parser()._actions[1:] if hasattr(command, "make_parser") else []


def _argument_row(action: argparse.Action) -> list[str]:
    value = "" if action.nargs == 0 else str(action.metavar or action.dest.upper())
    name = f"{', '.join(action.option_strings)} {value}".strip()
    meaning = (action.help or "") % vars(action)
    if action.choices:
        meaning += f" ({', '.join(f'`{choice}`' for choice in action.choices)})"
    return [f"`{name}`", meaning.strip()]


def settings_page() -> Iterator[str]:
    yield "# Settings"
    yield (
        "`persuasion train` takes each of these as `key=value`. [Train a model]"
        "(../guides/training.md) shows how, and [the method](method.md) says what each computes."
    )
    yield "## Groups\n\nEach choice is a file in `conf/GROUP/`, and is set as `GROUP=CHOICE`."
    for entry in yaml.safe_load((CONF / "config.yaml").read_bytes())["defaults"]:
        for group, default in entry.items() if isinstance(entry, dict) else ():
            if (folder := SWEEPS if group == "sweeps" else CONF / group).is_dir():
                yield from _group_section(folder, default)

    yield "## Keys\n\nA group's choice may set another default, as each `recipe` and `model` does."
    settings = Settings()
    groups = [key for key, value in vars(settings).items() if is_dataclass(value)]
    run_keys = [key for key in vars(settings) if key not in (*groups, *PART_GROUPS, "given")]
    yield "### Keys of a run"
    yield table(KEY_COLUMNS, _key_rows(settings, run_keys))
    for group in groups:
        values = getattr(settings, group)
        # The group's own keys come before those that it inherits.
        keys = field_meanings(type(values))
        yield f"### Keys of {group}"
        yield table(KEY_COLUMNS, _key_rows(values, keys, f"{group}."))
    yield "### Keys of a sweep"
    yield table(KEY_COLUMNS, _key_rows(SweepOptions(), field_meanings(SweepOptions)))

    yield "## An entry of a mixture"
    yield "An entry also takes the keys of a file's layout. See [mixtures](../guides/mixtures.md)."
    entry_keys = inspect.get_annotations(MixedCorpus)
    yield table(KEY_COLUMNS, _key_rows(MixedCorpus(), entry_keys))


def _group_section(folder: Path, default: str | None) -> Iterator[str]:
    paths = sorted(folder.glob("*.yaml"), key=lambda path: path.stem)
    yield f"### {folder.name}"
    if default:
        yield f"The default is `{default}`."
    yield table(["choice", "hub id", "what it is"], map(_choice_row, paths))
    if folder.name in PART_GROUPS and (rows := [row for path in paths for row in _options(path)]):
        yield table(["choice", "option", "default", "meaning"], rows)


def _choice_row(path: Path) -> list[str]:
    """Describe a choice by the comment at the top of its file."""
    text = path.read_text(encoding="utf-8")
    opening = re.split(r"(?m)^[^#]", text)[0]
    comments = re.findall(r"(?m)^# (?!@)(.*)", opening)
    hub_id = yaml.safe_load(text).get("hub_id")
    return [f"`{path.stem}`", f"`{hub_id}`" if hub_id else "", " ".join(comments)]


def _options(path: Path) -> Iterator[list[str]]:
    """Describe each option of a part by the comment on its line, or on the line above."""
    text, group = path.read_text(encoding="utf-8"), path.parent.name
    values = yaml.safe_load(text)
    comments = re.findall(r"(?m)(?:^ *# (.*)\n)?^ *(\w+): .*?(?:  # (.*))?$", text)
    meanings = {key: beside or above for above, key, beside in comments}
    for key, value in values.get(group, values).items():
        if key not in NOT_OPTIONS:
            default = _as_typed(value)
            default = default if len(default) <= LONGEST_DEFAULT else "in its file"
            yield [f"`{path.stem}`", f"`{group}.{key}`", default, meanings[key]]


def _key_rows(values: Any, keys: Iterable[str], prefix: str = "") -> Iterator[list[str]]:
    meanings = field_meanings(type(values))
    for key in keys:
        if is_dataclass(value := getattr(values, key)):
            yield from _key_rows(value, vars(value), f"{prefix}{key}.")
        else:
            yield [f"`{prefix}{key}`", _as_typed(value), meanings[key]]


def _as_typed(value: Any) -> str:
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"


def field_meanings(data_class: type) -> dict[str, str]:
    """Return what the `Attributes` of a class's docstring and of its bases' say of each field."""
    meanings: dict[str, str] = {}
    for base in data_class.__mro__[:-1]:
        for section in griffe.Docstring(base.__doc__ or "").parse("google", warnings=False):
            if isinstance(section, griffe.DocstringSectionAttributes):
                for attribute in section.value:
                    meanings.setdefault(attribute.name, " ".join(attribute.description.split()))
    return meanings


def python_page() -> Iterator[str]:
    """Yield the directives that mkdocstrings fills in from the docstrings, on the site."""
    yield "# Python names"
    yield (
        "Import these from `persuasion`. They and the members shown here keep working in later "
        "releases, and any other name may change. [The guide](../guides/python.md) is a tour, and "
        "`help(persuasion.load)` gives a name's entry in Python."
    )
    for title, names in SECTIONS.items():
        yield f"## {title}"
        for name in names.split():
            members = ", ".join(MEMBERS.get(name, "").split())
            hidden = ", merge_init_into_class: false" if name in ONLY_RETURNED else ""
            yield f"::: persuasion.{name}\n    options: {{members: [{members}]{hidden}}}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table, without its empty columns."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    lines = [list(map(_escaped, row)) for row in zip(*columns, strict=True)]
    lines.insert(1, ["---"] * len(columns))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escaped(text: str) -> str:
    """Keep Markdown from taking `<name>` for a tag, `*` for emphasis or `|` for a cell's end."""

    def escape(match: re.Match[str]) -> str:
        if not (code := match[1]):
            return {"<": "&lt;", "*": r"\*", "|": "&#124;"}[match[0]]
        # No escape within backticks reads alike on GitHub and on the site.
        return f"<code>{_escaped(code)}</code>" if "|" in code else match[0]

    return re.sub(r"`([^`]+)`|[<*|]", escape, text)


def pages() -> dict[Path, str]:
    blocks = {"commands": commands_page(), "settings": settings_page(), "python": python_page()}
    return {
        REFERENCE / f"{name}.md": "\n\n".join([NOTICE, *page]) + "\n"
        for name, page in blocks.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
