"""This module turns a sweep's file and its command line into the overrides of each cell."""

import itertools
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from persuasion.base.errors import UserError
from persuasion.catalog.search_space import Range, Space
from persuasion.config.settings import ANNOTATION_KEYS, EXECUTION_KEYS, PART_GROUPS, REPEATS
from persuasion.config.sweep_options import is_sweep_option

Axes = dict[str, list[str]]  # key: its values, written as on the command line
Overrides = dict[str, str]
Parser = Callable[[Sequence[str]], Space]

# The keys that need no remark: a run's name shows them anyway, or they change no result.
IN_EVERY_NAME = {
    *("model", "model.name", "recipe", "teacher", "data", "lr", "refit"),
    *(group for group in PART_GROUPS if group != "vision"),
    *REPEATS,
    *EXECUTION_KEYS,
}


def cells(grids: Sequence[Axes], command_line: Axes) -> list[Overrides]:
    """Return the cells of all the grids, as the command line narrows or changes them.

    A value that some grids list narrows the sweep to them: `model=llama-2-7b` leaves Table 5
    with that one row. A value that none lists takes the place of the key's values in all.
    """
    listed_values = {
        (key, _number_or_text(value)) for grid in grids for key in grid for value in grid[key]
    }
    unique_cells: dict[frozenset[tuple[str, str]], Overrides] = {}
    for grid in grids or [{}]:
        axes = dict(grid)
        for key, values in command_line.items():
            grid_values = {_number_or_text(value) for value in grid.get(key, values)}
            axes[key] = [
                value
                for value in values
                if _number_or_text(value) in grid_values
                or (key, _number_or_text(value)) not in listed_values
                or key in (*REPEATS, *ANNOTATION_KEYS)
            ]
        # Repeats go last, so that a setting is judged, and its weights freed, early.
        keys = sorted(axes, key=lambda key: key in REPEATS)
        for values_of_cell in itertools.product(*(axes[key] for key in keys)):
            cell = dict(zip(keys, values_of_cell, strict=True))
            unique_cells.setdefault(frozenset(without_annotations(cell).items()), cell)
    return list(unique_cells.values())


def axes_of(grid: Mapping[str, Any]) -> Axes:
    """Return the axes of a grid in a sweep's file, where only a list has several values.

    A list of tags is one value.
    """
    return {
        key: list(map(value_as_override, values))
        if isinstance(values, list) and key not in ANNOTATION_KEYS
        else [_one_value(key, values)]
        for key, values in grid.items()
    }


def _one_value(key: str, value: Any) -> str:
    return annotation_as_override(value) if key in ANNOTATION_KEYS else value_as_override(value)


def without_annotations(overrides: Overrides) -> Overrides:
    """Return the overrides without tags and note, which tell no cell from another."""
    return {
        key: value for key, value in overrides.items() if key.lstrip("+") not in ANNOTATION_KEYS
    }


def is_hydra_key(key: str) -> bool:
    """Return whether the key is one of Hydra's own, such as a launcher or its option."""
    return key.lstrip("+~").startswith(("hydra.", "hydra/"))


def asks_for_a_refit(overrides: Overrides) -> bool:
    return overrides.get("refit", "").lower() == "true"


def varying_keys(all_cells: Sequence[Overrides]) -> list[str]:
    """Return the keys whose values differ between the cells, apart from Hydra's own."""
    keys = dict.fromkeys(key for cell in all_cells for key in cell if not is_hydra_key(key))
    return [key for key in keys if len({cell.get(key) for cell in all_cells}) > 1]


def as_command_line(overrides: Overrides) -> str:
    """Return the overrides as they are typed on a command line."""
    return " ".join(f"{key}={value}" for key, value in overrides.items())


def remarks(varied: Overrides) -> list[str]:
    """Return words to add to a run's name, for the varied keys that it would not show."""
    return [
        f"{key.rpartition('.')[2]}={value}"
        for key, value in varied.items()
        if key not in IN_EVERY_NAME
    ]


def value_as_override(value: Any) -> str:
    """Return a value in the syntax of Hydra's overrides."""
    if isinstance(value, list):
        return f"[{','.join(map(value_as_override, value))}]"
    if isinstance(value, dict):
        return (
            f"{{{','.join(f'{key}:{value_as_override(entry)}' for key, entry in value.items())}}}"
        )
    if not isinstance(value, str):
        return json.dumps(value)
    is_bare = value.replace("-", "").replace("_", "").replace(".", "").replace("/", "").isalnum()
    return value if is_bare and value.isascii() else quoted(value)


def annotation_as_override(value: Any) -> str:
    """Return a note, a tag or a list of tags in Hydra's syntax, as text whatever it looks like."""
    if isinstance(value, list):
        return f"[{','.join(map(annotation_as_override, value))}]"
    return "null" if value is None else quoted(str(value), is_literal=True)


def quoted(value: str, is_literal: bool = False) -> str:
    """Return the text in Hydra's quotes.

    `${…}` stays an interpolation, unless the text `is_literal` or a file's name.
    """
    if is_literal or names_a_file(value):
        value = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    escaped = re.sub(r"(\\*)('|\Z)", lambda match: 2 * match[1] + (match[2] and "\\'"), value)
    return f"'{escaped}'"


def names_a_file(value: str) -> bool:
    return os.path.lexists(os.path.expanduser(value))  # noqa: PTH111 (pathlib raises on odd values)


def _number_or_text(value: str) -> str | float:
    try:
        return float(value)
    except ValueError:
        return value


class SweepRequest(NamedTuple):
    """A sweep request holds what a sweep's file and its command line ask for."""

    grids: list[Space]  # of the sweep's file; there is always one
    command_line: Space
    options: Overrides  # the keys that hold for the whole sweep
    arguments: list[str]

    @classmethod
    def of(cls, file: Mapping[str, Any], arguments: list[str], parse: Parser) -> "SweepRequest":
        """Return the request, with the options of the whole sweep set apart from the axes."""
        command_line = parse(arguments)
        if len(cast(list[str], command_line.pop("sweeps", []))) > 1:
            raise UserError("Give one sweep at a time.")
        shared: Space = {key: [_one_value(key, value)] for key, value in file["set"].items()}
        for key, values in file["space"].items():
            shared |= (
                parse([f"{key}={values}"]) if isinstance(values, str) else axes_of({key: values})
            )

        options = {}
        for space in (shared, command_line):
            for key in list(filter(is_sweep_option, space)):
                values = space.pop(key)
                if isinstance(values, Range) or len(values) != 1:
                    raise UserError(f"{key} holds for a whole sweep. Give it one value.")
                options[key.lstrip("+")] = values[0]
        if key := next(
            (key for grid in file["grids"] for key in grid if is_sweep_option(key)), None
        ):
            raise UserError(
                f"{key} holds for a whole sweep. Put it under `set` in the sweep's file."
            )
        grids = [shared | axes_of(grid) for grid in file["grids"] or [{}]]
        return cls(grids, command_line, options, arguments)

    def cells(self) -> list[Overrides]:
        """Return the overrides of each cell, for a grid."""
        grids = [_as_axes(grid, unless=list(self.command_line)) for grid in self.grids]
        return cells(grids, _as_axes(self.command_line))

    def space(self) -> Space:
        """Return the values or the range of each key, for a search."""
        if len(self.grids) > 1:
            raise UserError("A search has one space, and this sweep has several grids.")
        return self.grids[0] | self.command_line


def _as_axes(space: Space, unless: Sequence[str] = ()) -> Axes:
    for key, values in space.items():
        if isinstance(values, Range) and key not in unless:
            raise UserError(
                f"{key} is an interval, and a grid needs a list of values, as in lr=1e-5,1e-4. "
                "To search it, add a budget: trials=20 or search.minutes=60."
            )
    return {key: values for key, values in space.items() if isinstance(values, list)}
