"""Which columns hold the id, the text and the labels."""

import difflib
import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from persuasion.base.errors import did_you_mean, some
from persuasion.config.settings import FileLayout
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading.data_file import BadCell, ErrorCell
from persuasion.reading.labels.naming import Naming
from persuasion.reading.labels.numbers import UNSCORED, amount
from persuasion.reading.names import USUAL, chosen_columns, fold, shown_columns

Record = dict[str, Any]

TOKEN_COLUMNS = ("tokens", "words", "post tokens")
SPAN_COLUMNS = ("spans", "entities")
ROW_NUMBERS = re.compile(r"Unnamed: .*|__index_level.*")


@dataclass(frozen=True)
class Columns:
    """Each is a column's name, or a dotted name that leads into one."""

    text: str | None = None
    id: str | None = None
    labels: tuple[str, ...] = ()

    @classmethod
    def among(cls, record: Record, layout: FileLayout, with_labels: bool) -> "Columns":
        wishes = chosen_columns(layout)
        if not with_labels:
            del wishes["label"]
        wishes.pop("image", None)
        found = {role: _chosen(record, names, role) for role, names in wishes.items() if names}
        free = [key for key in record if not any(key in taken for taken in found.values())]
        usual = {role: _usual(free, role) for role in wishes if role not in found}
        if usual.get("text") == ():  # the text may be its own id
            usual["text"] = _usual(found.get("id", ()), "text")
        found |= usual
        text = found["text"] or _less_usual_text(record, free)
        return cls(next(iter(text), None), next(iter(found["id"]), None), found.get("label", ()))

    @property
    def names(self) -> list[str]:
        return [name for name in (self.id, self.text, *self.labels) if name is not None]


def cell_at(record: Record, name: str) -> Any:
    value = record[name] if name in record else _nested(record, name.split("."))
    if isinstance(value, ErrorCell):
        raise BadCell(
            f"{name!r} holds {value.text!r}, an error or a formula with no value. Type the value."
        )
    return value


def with_nested(record: Mapping[str, Any], prefix: str = "") -> Record:
    """The record's fields by their dotted names, for a message."""
    found: Record = {}
    for key, value in record.items():
        inner = value[0] if isinstance(value, list) and value else value
        is_object = isinstance(inner, dict) and inner
        found |= with_nested(inner, f"{prefix}{key}.") if is_object else {f"{prefix}{key}": value}
    return found


def flag_columns(sample: Sequence[Record], columns: Columns, naming: Naming) -> list[str]:
    """The columns that each stand for one label, with a flag, votes or a fraction."""
    keys = dict.fromkeys(key for record in sample for key in record)
    others = [key for key in keys if key not in columns.names and not ROW_NUMBERS.fullmatch(key)]
    cells = {key: [record.get(key) for record in sample] for key in others}
    known = [key for key in others if naming.knows(key)]
    if not isinstance(naming.taxonomy, Taxonomy):
        return [key for key in others if key in known or _holds_flags(cells[key], or_votes=True)]
    for key in others:
        close = key not in known and difflib.get_close_matches(fold(key), naming.known, cutoff=0.8)
        if close and _holds_flags(cells[key], or_votes=True):
            hint = did_you_mean(key, naming.taxonomy.labels)
            raise BadCell(f"the column {key!r} is no label.{hint} Rename it, or use a `label_map`.")
    return known


def named_column(record: Record, wish: str | None) -> str | None:
    """Label Studio's fields lie under `data`."""
    found = (_matching(record, wish) or _matching(record, f"data.{wish}")) if wish else ()
    return found[0] if found else None


def span_column(sample: Sequence[Record]) -> str | None:
    """Tweets have `entities` too, so the content must fit."""

    def spans(key: str) -> bool:
        cells = [record.get(key) for record in sample]
        return any(cells) and all(str(cell).startswith("[") for cell in cells if cell)

    return next((key for key in sample[0] if fold(key) in SPAN_COLUMNS and spans(key)), None)


def refuse_more_label_columns(sample: Sequence[Record], column: str) -> None:
    """Beside `label`, `label 2` may be a second label, a second opinion or a lower level."""
    stem = re.escape(fold(column).removesuffix("s"))
    sibling = re.compile(rf"{stem}s?[ .#-]*\d+|(second|secondary|2nd|other|additional) {stem}s?")
    more = [key for key in sample[0] if sibling.fullmatch(fold(key))]
    if more := [key for key in more if not _holds_flags([one.get(key) for one in sample])]:
        raise BadCell(
            f"{some([column, *more])} could each hold labels. Set `label_column` to one, or to "
            f"several, as in '{column},{more[0]}'. For the levels of a tree, set `level_columns`."
        )


def refuse_values_as_labels(names: Sequence[str], cells: Sequence[Any]) -> None:
    """In several columns, numbers or the same two words tell how far each column applies."""
    values = sorted({str(cell).strip() for cell in cells if cell is not None} - {""})
    if values and None not in map(amount, values):
        raise BadCell(
            f"{some(names)} hold numbers. For votes, set `label_threshold`; for classes in a tree, "
            "`level_columns`; for indexes into one list, `label_names`."
        )
    if len(values) == 2 and all(cells) and len(cells) > 2 * len(names):
        raise BadCell(
            f"{some(names)} hold only {some(values)}. If those mean yes and no, write 1 and 0. "
            "If they are the labels, give a taxonomy."
        )


def _holds_flags(cells: Sequence[Any], or_votes: bool = False) -> bool:
    """A year or a rating is a number too, but it is never 0."""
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


def _nested(value: Any, steps: Sequence[str]) -> Any:
    """A step into a list is a position, or else is taken in each of its items."""
    if not steps or value is None:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(value, list):
        if step.isdecimal():
            return _nested(value[int(step)], rest) if int(step) < len(value) else None
        found = (_nested(item, steps) for item in value)
        return [one for item in found for one in (item if isinstance(item, list) else [item])]
    if isinstance(value, dict) and step in value:
        return _nested(value[step], rest)
    there = f"only {shown_columns(value)}" if isinstance(value, dict) else f"but {value!r:.40}"
    raise BadCell(f"there is no field {step!r} here, {there}. Check the dotted name.")


def _chosen(record: Record, names: list[str], role: str) -> tuple[str, ...]:
    whole, *several = names
    if found := _matching(record, whole):
        return found
    parts = [_matching(record, name) for name in several] if role == "label" else []
    if parts and all(parts):
        return tuple(dict.fromkeys(key for part in parts for key in part))
    name = several[parts.index(())] if parts else whole
    fields = with_nested(record)
    raise BadCell(
        f"there is no {role} column {name!r} among {shown_columns(fields)}."
        f"{did_you_mean(name, fields)} Set `{role}_column` to a name, or a position from 0."
    )


def _matching(record: Record, name: str) -> tuple[str, ...]:
    keys = list(record)
    if name in record:
        return (name,)
    if found := [key for key in keys if fold(key) == fold(name)]:
        return (found[0],)
    if name.isdecimal() and int(name) < len(keys):
        return (keys[int(name)],)
    root, dot, rest = name.partition(".")
    if dot and (
        roots := [k for k in keys if fold(k) == fold(root) and not isinstance(record[k], str)]
    ):
        return (f"{roots[0]}.{rest}",)
    return tuple(fnmatch.filter(keys, name)) if "*" in name else ()


def _usual(keys: Sequence[str], role: str) -> tuple[str, ...]:
    found = [key for key in keys if fold(key) in USUAL[role]]
    found = [key for key in found if fold(key) == USUAL[role][0]] or found
    if len(found) > 1:
        raise BadCell(f"{some(found)} could each be the {role}. Set `{role}_column` to one.")
    return tuple(found)


def _less_usual_text(record: Record, keys: Sequence[str]) -> tuple[str, ...]:
    """Tokens, or `data`, as doccano once called the text."""
    found = [key for key in keys if fold(key) in TOKEN_COLUMNS and str(record[key])[:1] == "["]
    found = found or [key for key in keys if key == "data" and isinstance(record[key], str)]
    return tuple(found) if len(found) == 1 else ()
