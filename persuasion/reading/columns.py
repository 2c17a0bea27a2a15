"""This module finds the columns that hold the id, the text and the labels."""

import difflib
import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, filterfalse
from typing import Any

from persuasion.base.errors import did_you_mean, first_few
from persuasion.config.file_layout import FileLayout
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading.data_file import BadCell, ErrorCell
from persuasion.reading.labels.naming import Naming
from persuasion.reading.labels.numbers import UNSCORED, amount
from persuasion.reading.names import NO_IDS, USUAL, chosen_columns, fold, shown_columns, usual_keys

Record = dict[str, Any]

TOKEN_COLUMNS = ("tokens", "words", "post tokens")
SPAN_COLUMNS = ("spans", "entities")
ROW_NUMBERS = re.compile(r"Unnamed: .*|__index_level.*")


@dataclass(frozen=True)
class Columns:
    """These columns hold a record's parts. A dotted name leads into a column's objects."""

    text: str | None = None
    id: str | None = None
    labels: tuple[str, ...] = ()

    @classmethod
    def among(cls, record: Record, layout: FileLayout, with_labels: bool) -> "Columns":
        """Return the columns that the layout chooses, or else those with usual names."""
        wishes = chosen_columns(layout)
        roles = ("text", "label", "id") if with_labels else ("text", "id")
        keys = {role: _chosen_keys(record, wishes[role], role) for role in roles if wishes[role]}
        keys |= {"id": ()} if layout.id_column == NO_IDS else {}
        free_keys = [key for key in record if key not in chain(*keys.values())]
        chosen_id = keys.get("id", ())
        keys |= {role: _usual_key(free_keys, role) for role in roles if role not in keys}
        # The text may be its own id.
        text = keys["text"] or _usual_key(chosen_id, "text") or _less_usual_text(record, free_keys)
        return cls(next(iter(text), None), next(iter(keys["id"]), None), keys.get("label", ()))

    @property
    def names(self) -> list[str]:
        return [name for name in (self.id, self.text, *self.labels) if name is not None]


def cell_at(record: Record, name: str) -> Any:
    """Return the cell under a plain or a dotted name, and refuse a spreadsheet's error."""
    value = record[name] if name in record else _nested_value(record, name.split("."))
    if isinstance(value, ErrorCell):
        raise BadCell(
            f"{name!r} holds {value.text!r}, an error or a formula with no value. Type the value."
        )
    return value


def as_list(value: Any) -> list[Any]:
    """Return a list as it is, None as an empty one, and anything else as its only item."""
    return value if isinstance(value, list) else [] if value is None else [value]


def word_of(token: Any) -> Any:
    """Return the text of a token, which some tools write as an object."""
    return token.get("text") if isinstance(token, dict) else token


def with_nested(record: Mapping[str, Any], prefix: str = "") -> Record:
    """Return the record's fields by their dotted names, for a message."""
    fields: Record = {}
    for key, value in record.items():
        inner = value[0] if isinstance(value, list) and value else value
        is_object = isinstance(inner, dict) and inner
        fields |= with_nested(inner, f"{prefix}{key}.") if is_object else {f"{prefix}{key}": value}
    return fields


def flag_columns(sample: Sequence[Record], columns: Columns, naming: Naming) -> list[str]:
    """Return the columns that each stand for one label, with a flag, votes or a fraction."""
    keys = list(dict.fromkeys(chain(*sample)))
    keys = [key for key in keys if key not in columns.names and not ROW_NUMBERS.fullmatch(key)]

    def holds_votes(key: str) -> bool:
        return _holds_flags([record.get(key) for record in sample], or_votes=True)

    if not isinstance(naming.taxonomy, Taxonomy):
        return [key for key in keys if naming.knows(key) or holds_votes(key)]
    for key in filterfalse(naming.knows, keys):
        if difflib.get_close_matches(fold(key), naming.known, cutoff=0.8) and holds_votes(key):
            hint = did_you_mean(key, naming.taxonomy.labels)
            raise BadCell(f"the column {key!r} is no label.{hint} Rename it, or use a `label_map`.")
    return list(filter(naming.knows, keys))


def named_column(record: Record, wish: str | None) -> str | None:
    """Return the column that the user means, also under `data` as Label Studio has it."""
    matches = wish and (_matching_keys(record, wish) or _matching_keys(record, f"data.{wish}"))
    return matches[0] if matches else None


def span_column(sample: Sequence[Record]) -> str | None:
    """Return the column of spans. Tweets have `entities` too, so its content must fit."""

    def holds_spans(key: str) -> bool:
        cells = [record.get(key) for record in sample]
        return any(cells) and all(str(cell).startswith("[") for cell in cells if cell)

    return next((key for key in sample[0] if fold(key) in SPAN_COLUMNS and holds_spans(key)), None)


def refuse_more_label_columns(sample: Sequence[Record], column: str) -> None:
    """Stop at `label 2` beside `label`: it may be a label, an opinion or a lower level."""
    stem = re.escape(fold(column).removesuffix("s"))
    sibling = re.compile(rf"{stem}s?[ .#-]*\d+|(second|secondary|2nd|other|additional) {stem}s?")
    keys = [key for key in sample[0] if sibling.fullmatch(fold(key))]
    if keys := [key for key in keys if not _holds_flags([record.get(key) for record in sample])]:
        raise BadCell(
            f"{first_few([column, *keys])} could each hold labels. Set `label_column` to one, or "
            "to "
            f"several, as in '{column},{keys[0]}'. For the levels of a tree, set `level_columns`."
        )


def refuse_values_as_labels(names: Sequence[str], cells: Sequence[Any]) -> None:
    """Stop if several columns hold numbers or two words, which tell how far each applies."""
    values = sorted({str(cell).strip() for cell in cells if cell is not None} - {""})
    if values and None not in map(amount, values):
        raise BadCell(
            f"{first_few(names)} hold numbers. For votes, set `label_threshold`; for classes in a "
            "tree, `level_columns`; for indexes into one list, `label_names`."
        )
    if len(values) == 2 and all(cells) and len(cells) > 2 * len(names):
        raise BadCell(
            f"{first_few(names)} hold only {first_few(values)}. If those mean yes and no, write 1 "
            "and 0. If they are the labels, give a taxonomy."
        )


def _holds_flags(cells: Sequence[Any], or_votes: bool = False) -> bool:
    """Return whether the cells are flags or votes. A year or a rating is a number, but never 0."""
    numbers = [amount(cell) for cell in cells if cell not in (None, "")]
    flags = sum(number in (0, 1, UNSCORED) for number in numbers)
    if not numbers or not or_votes:
        return flags == len(numbers) > 0
    if None in numbers:
        return flags > 0.75 * len(numbers)  # the others are slips, which must not hide it
    ordered = sorted(filter(None, numbers))
    counts_rows = (
        len(cells) > 2 and len(set(numbers)) == len(cells) and all(n >= 1 for n in ordered)
    )
    has_none = 0 in numbers or (len(numbers) < len(cells) and 1 in numbers)
    return all(0 <= n <= 1 or n == UNSCORED for n in ordered) or (has_none and not counts_rows)


def _nested_value(value: Any, steps: Sequence[str]) -> Any:
    """Follow the steps. A step into a list is a position, or else is taken in each item."""
    if not steps or value is None:
        return value
    step, later_steps = steps[0], steps[1:]
    if isinstance(value, list):
        if step.isdecimal():
            return _nested_value(value[int(step)], later_steps) if int(step) < len(value) else None
        results = (_nested_value(element, steps) for element in value)
        return list(chain(*(cells if isinstance(cells, list) else [cells] for cells in results)))
    if isinstance(value, dict) and step in value:
        return _nested_value(value[step], later_steps)
    contents = f"only {shown_columns(value)}" if isinstance(value, dict) else f"but {value!r:.40}"
    raise BadCell(f"there is no field {step!r} here, {contents}. Check the dotted name.")


def _chosen_keys(record: Record, names: list[str], role: str) -> tuple[str, ...]:
    whole_name, *several = names
    if matches := _matching_keys(record, whole_name):
        return matches
    parts = [_matching_keys(record, name) for name in several] if role == "label" else []
    if parts and all(parts):
        return tuple(dict.fromkeys(key for part in parts for key in part))
    name = several[parts.index(())] if parts else whole_name
    fields = with_nested(record)
    raise BadCell(
        f"there is no {role} column {name!r} among {shown_columns(fields)}."
        f"{did_you_mean(name, fields)} Set `{role}_column` to a name, or a position from 0."
    )


def _matching_keys(record: Record, name: str) -> tuple[str, ...]:
    keys = list(record)
    if name in record:
        return (name,)
    if matches := [key for key in keys if fold(key) == fold(name)]:
        return (matches[0],)
    if name.isdecimal() and int(name) < len(keys):
        return (keys[int(name)],)
    root, dot, inner_name = name.partition(".")
    roots = [key for key in keys if fold(key) == fold(root) and not isinstance(record[key], str)]
    if dot and roots:
        return (f"{roots[0]}.{inner_name}",)
    return tuple(fnmatch.filter(keys, name)) if "*" in name else ()


def _usual_key(keys: Sequence[str], role: str) -> tuple[str, ...]:
    matches = usual_keys(keys, role)
    matches = [key for key in matches if fold(key) == USUAL[role][0]] or matches
    if len(matches) > 1:
        raise BadCell(f"{first_few(matches)} could each be the {role}. Set `{role}_column` to one.")
    return tuple(matches)


def _less_usual_text(record: Record, keys: Sequence[str]) -> tuple[str, ...]:
    """Return the column of tokens, or `data`, as doccano once called the text."""
    matches = [key for key in keys if fold(key) in TOKEN_COLUMNS and str(record[key])[:1] == "["]
    matches = matches or [key for key in keys if key == "data" and isinstance(record[key], str)]
    return tuple(matches) if len(matches) == 1 else ()
