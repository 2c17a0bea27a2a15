"""Which columns hold the id, the text and the labels."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from persuasion.config import FileLayout
from persuasion.data.reading.grids import chosen_columns
from persuasion.data.reading.labels import LabelParser, is_flag
from persuasion.data.reading.names import USUAL, fold
from persuasion.data.reading.source import BadCell, Row, Source
from persuasion.errors import did_you_mean, some


@dataclass(frozen=True)
class Columns:
    text: str | None = None
    label: str | None = None
    id: str | None = None

    @classmethod
    def among(cls, keys: Sequence[str], layout: FileLayout, roles: Sequence[str]) -> "Columns":
        chosen = {role: chosen_columns(layout)[role] for role in roles}
        taken = {role: _chosen(keys, name, role) for role, name in chosen.items() if name}
        free = [key for key in keys if key not in taken.values()]
        return cls(**{role: taken.get(role) or _usual(free, role) for role in chosen})


def flag_columns(
    source: Source, sample: Sequence[Row], columns: Columns, parser: LabelParser
) -> list[str]:
    """The columns that each mark one label with 0 or 1."""
    keys = dict.fromkeys(key for row in sample for key in row.cells)
    others = [key for key in keys if key not in (columns.text, columns.id)]
    others = [key for key in others if not key.startswith(("Unnamed: ", "__index_level"))]
    known = [key for key in others if fold(key) in parser.known]
    binary = [
        key
        for key in others
        if key not in known
        and all(is_flag(row.cells.get(key)) for row in sample)
        and any(row.cells.get(key) not in (None, "") for row in sample)
    ]
    if parser.taxonomy is None:
        return known + binary
    for key in binary:
        if difflib.get_close_matches(fold(key), parser.known, cutoff=0.8):
            hint = did_you_mean(key, parser.taxonomy.labels)
            raise source.error(
                f"the column {key!r} is no label.{hint} Rename it, or use a `label_map`."
            )
    if known and binary:
        source.note(f"not reading the 0/1 columns {some(binary)}, which are not labels.")
    return known


def _chosen(keys: Sequence[str], name: str, role: str) -> str:
    if name in keys:
        return name
    for key in keys:
        if fold(key) == fold(name):
            return key
    if name.isdecimal() and int(name) < len(keys):
        return keys[int(name)]
    raise BadCell(
        f"`{role}_column` is {name!r}, but the columns are {some(keys, 12)}."
        f"{did_you_mean(name, keys)} Positions count from 0."
    )


def _usual(keys: Sequence[str], role: str) -> str | None:
    found = [key for key in keys if fold(key) in USUAL[role]]
    found = [key for key in found if fold(key) == USUAL[role][0]] or found
    if len(found) > 1:
        raise BadCell(f"{some(found)} could each be the {role}. Set `{role}_column` to one.")
    return found[0] if found else None
