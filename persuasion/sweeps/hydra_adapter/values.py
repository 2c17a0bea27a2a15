"""This module reads values in Hydra's grammar, and quotes those that the grammar would misread."""

import re
from collections.abc import Sequence
from dataclasses import fields
from functools import lru_cache
from typing import cast

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, IntervalSweep, Override
from hydra.errors import HydraException

from persuasion.base.errors import UserError
from persuasion.base.files import CONF
from persuasion.catalog.search_space import Range, Space
from persuasion.config.settings import ANNOTATION_KEYS, DataConfig, EvaluationFile, ModelConfig
from persuasion.data.examples import well_formed
from persuasion.sweeps.axes import annotation_as_override, names_a_file, quoted

ALL_FOLDS = "all"
TEXT_FIELDS = {
    key.name
    for kind in (DataConfig, EvaluationFile, ModelConfig)
    for key in fields(kind)
    if key.type in (str, str | None) or key.name == "train"
}
SEPARATORS = ("label_separator", "path_separator", "delimiter")
ASSIGNMENT = re.compile(r"(\+{0,2}([\w./@-]+))=(.*)", re.DOTALL)
FUNCTION_OR_CONTAINER = re.compile(r"\w+\(.*\)|[\[{].*")


@lru_cache(maxsize=4096)
def parse_override(override: str) -> Override:
    return OverridesParser.create().parse_overrides([override])[0]


def parse_space(overrides: Sequence[str], loader: ConfigLoader) -> Space:
    """Return the values that the overrides give each key. The loader answers `glob(…)`."""
    parsed = OverridesParser.create(loader).parse_overrides(list(overrides))
    return {override.get_key_element(): _swept_values(override) for override in parsed}


def in_hydra_syntax(override: str, is_sweep: bool) -> str:
    """Return an override from the shell in a form that Hydra reads as the user meant it.

    What is valid in Hydra's syntax keeps that meaning, unless it is a file's name.
    """
    if not (assignment := ASSIGNMENT.fullmatch(override)):
        return override
    signed_key, key, value = assignment.groups()
    if key in ANNOTATION_KEYS:
        return f"{key}={annotation_as_override(_annotation(key, value))}"
    return f"{signed_key}={_quote_where_needed(key, value, is_sweep)}"


def _annotation(key: str, value: str) -> str | list[str] | None:
    """Return the note or the tags that a value means. Its commas never make a sweep."""
    if value == "null":
        return None
    value = well_formed(value)  # a terminal may send bytes that are no UTF-8
    if key == "tags":
        words = value.removeprefix("[").removesuffix("]").split(",")
        return [_unquoted(word.strip()) for word in words if word.strip()]
    return _unquoted(value)


def _unquoted(value: str) -> str:
    parsed = _parse_value(value) if value.startswith(("'", '"')) else None
    return str(parsed.value()) if parsed and not parsed.is_sweep_override() else value


def _swept_values(override: Override) -> list[str] | Range:
    if not override.is_sweep_override():
        return [override.get_value_element_as_str()]
    if override.is_discrete_sweep():
        return list(dict.fromkeys(map(str, override.sweep_string_iterator())))
    interval = cast(IntervalSweep, override.value())
    span = Range(cast(float, interval.start), cast(float, interval.end), "log" in interval.tags)
    if interval.tags - {"log"} or not (0 if span.log else -1e300) < span.low < span.high < 1e300:
        raise UserError(
            f"{override.input_line}: write interval(LOW, HIGH) with the lower number first, "
            "or tag(log, interval(LOW, HIGH)) with both above 0."
        )
    return span


def _quote_where_needed(key: str, value: str, is_sweep: bool) -> str:
    name = key.rpartition(".")[2]
    is_text = key == "output_dir" or (key.startswith(("data.", "model.")) and name in TEXT_FIELDS)
    # A part's option may be a path too, but not by being called 0.5 or true.
    may_be_path = is_text or ("." in key and not re.fullmatch(r"[\w.,+-]*", value, re.ASCII))
    parsed = _parse_value(value)
    if parsed and (key == "sweeps" or (CONF / key).is_dir()):
        return _quote_config_names(parsed) or value
    if parsed and not parsed.is_sweep_override() and parsed.value() in (None, value):
        return quoted(value) if "${" in value and names_a_file(value) else value
    if may_be_path and names_a_file(value):
        return quoted(value)

    if key == "data.train" and value.startswith("["):
        # Hydra takes some lists of names only with quotes, such as [años.csv,b.csv].
        if parsed or "{" in value:
            return value
        return re.sub(r"[^\[\],]+", lambda match: _quote_if_invalid(match[0]), value)

    may_sweep = is_sweep and name != "level_columns"
    if parsed is None:
        if not is_text and FUNCTION_OR_CONTAINER.fullmatch(value):
            return value  # a slip in its syntax, which Hydra names best
        has_several = may_sweep and name not in SEPARATORS and not value.startswith("[")
        return ",".join(map(_quote_if_invalid, value.split(",") if has_several else [value]))
    if not is_text or (may_sweep and parsed.is_sweep_override()):
        return value
    # Hydra would make 1000.0 of 1e3, a list of [a,b], and nothing of a space.
    meaning = None if parsed.is_sweep_override() else parsed.value()
    is_read_as_text = isinstance(meaning, str) and (meaning or value[0] in "'\"")
    return value if str(meaning) == value or is_read_as_text else quoted(value)


def _quote_if_invalid(value: str) -> str:
    return value if value and _parse_value(value) else quoted(value)


def _quote_config_names(parsed: Override) -> str | None:
    """Return a group's choices in quotes if Hydra would read one as a number or null, and crash."""
    choice = parsed.value()
    names = choice.list if isinstance(choice, ChoiceSweep) else [choice]
    if any(name is None or isinstance(name, int | float) for name in names):
        return ",".join(quoted("null" if name is None else str(name)) for name in names)
    return None


def _parse_value(value: str) -> Override | None:
    try:
        return parse_override(f"key={value}")
    except HydraException:
        return None
