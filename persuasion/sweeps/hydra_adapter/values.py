"""From a value as the shell passed it to one that Hydra's grammar reads as the same."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Override
from hydra.errors import HydraException

from persuasion.base.files import CONF
from persuasion.config.settings import DataConfig, EvaluationFile, ModelConfig
from persuasion.sweeps.axes import names_a_file, quoted

TEXT_FIELDS = {
    key.name
    for kind in (DataConfig, EvaluationFile, ModelConfig)
    for key in fields(kind)
    if key.type in (str, str | None) or key.name == "train"
}
SEPARATORS = ("label_separator", "path_separator", "delimiter")
ASSIGNMENT = re.compile(r"(\+{0,2}([\w./@-]+))=(.*)", re.DOTALL)
FLAGS_WITH_A_VALUE = ("--config-dir", "-cd", "--config-path", "-cp", "--config-name", "-cn")
HYDRAS_OWN = re.compile(r"\w+\(.*\)|[\[{].*")


def as_passed(arguments: Sequence[str], sweeping: bool) -> Iterator[str]:
    """What is valid in Hydra's syntax keeps that meaning, unless it is a file's name."""
    for before, argument in zip(["", *arguments], arguments, strict=False):
        found = ASSIGNMENT.fullmatch(argument)
        if not found or argument.startswith("-") or before in FLAGS_WITH_A_VALUE:
            yield argument
        else:
            yield f"{found[1]}={_value(found[2], found[3], sweeping)}"


def _value(key: str, value: str, sweeping: bool) -> str:
    name = key.rpartition(".")[2]
    is_text = key == "output_dir" or (key.startswith(("data.", "model.")) and name in TEXT_FIELDS)
    # A part's option may be a path too, but not by being called 0.5 or true.
    may_be_path = is_text or ("." in key and not re.fullmatch(r"[\w.,+-]*", value, re.ASCII))
    parsed = _parsed(value)
    if parsed and (key == "sweeps" or (CONF / key).is_dir()):
        return _choices(parsed) or value
    if parsed and not parsed.is_sweep_override() and parsed.value() in (None, value):
        return quoted(value) if "${" in value and names_a_file(value) else value
    if may_be_path and names_a_file(value):
        return quoted(value)

    if key == "data.train" and value.startswith("["):
        return value if parsed else _listed(value)

    may_sweep = sweeping and name != "level_columns"
    if parsed is None:
        if not is_text and HYDRAS_OWN.fullmatch(value):
            return value  # a slip in its syntax, which Hydra names best
        several = may_sweep and name not in SEPARATORS and not value.startswith("[")
        pieces = value.split(",") if several else [value]
        return ",".join(one if one and _parsed(one) else quoted(one) for one in pieces)
    if not is_text or (may_sweep and parsed.is_sweep_override()):
        return value
    # Hydra would make 1000.0 of 1e3, a list of [a,b], and nothing of a space.
    read = None if parsed.is_sweep_override() else parsed.value()
    kept = str(read) == value or (isinstance(read, str) and (read or value[0] in "'\""))
    return value if kept else quoted(value)


def _listed(files: str) -> str:
    """Lists of names that Hydra's grammar takes only in quotes, such as [años.csv,b.csv]."""
    if "{" in files:
        return files  # a slip in its syntax, which Hydra names best
    return re.sub(r"[^\[\],]+", lambda one: one[0] if _parsed(one[0]) else quoted(one[0]), files)


def _choices(parsed: Override) -> str | None:
    """Of a config group, as text, if Hydra would read one as a number or null, and crash."""
    found = parsed.value()
    values = found.list if isinstance(found, ChoiceSweep) else [found]
    if any(one is None or isinstance(one, int | float) for one in values):
        return ",".join(quoted("null" if one is None else str(one)) for one in values)
    return None


def _parsed(value: str) -> Override | None:
    try:
        return OverridesParser.create().parse_overrides([f"key={value}"])[0]
    except HydraException:
        return None
