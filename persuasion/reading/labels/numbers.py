"""This module reads labels as numbers: flags, counts of votes, fractions, and vectors of those."""

import re
from collections.abc import Sequence
from typing import Any

FLAGS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "x", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("0", "0.0", "false", "no", "", "none", "nan", "falsch", "faux", "falso"), 0.0),
}
UNSCORED = -1
NUMBER = re.compile(r"-?(\d{1,18}[.,]?\d*|\.\d+)(e[-+]?\d{1,2})?")
WRAPPING = re.compile(r",?\s*dtype=[\w.]+|\b(array|tensor|np\.\w+)\(|[][(){}'\"]")


def amount(cell: Any) -> float | None:
    """Return the cell as a number, or None if it is neither a flag nor a number."""
    text = str(cell).strip().lower()
    if text in FLAGS:
        return FLAGS[text]
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else None


def numbers_in(cell: Any) -> list[float] | None:
    """Return the numbers of a list, however it is printed, or None for anything else."""
    if isinstance(cell, str):
        bits = re.fullmatch(r"[01]{3,}", cell)
        cell = list(cell) if bits else re.findall(r"[^\s,;|]+", WRAPPING.sub(" ", cell))
    if not isinstance(cell, list):
        return None
    numbers = [amount(item) for item in cell if str(item).lower() not in ("x", "yes", "no", "none")]
    return None if None in numbers or len(numbers) < len(cell) else numbers  # type: ignore[return-value]


def are_vectors(cells: Sequence[Any], names: Sequence[str] | None, votes: bool) -> bool:
    """Return whether the lists are vectors such as [0, 1, 0], and not lists of label indexes.

    Lists of indexes differ in length, repeat nothing and hold no fractions.
    """
    lists = [numbers_in(cell) for cell in cells if cell is not None]
    rows = [row for row in lists if row]
    if None in lists or not rows:
        return False
    widths, numbers = {len(row) for row in rows}, {number for row in rows for number in row}
    repeats = any(len(set(row)) < len(row) for row in rows)
    if numbers <= {0, 1} and repeats:
        # Classes may be numbered 100 and 101.
        return any(not str(cell).isdecimal() or str(cell)[0] == "0" for cell in cells if cell)
    if len(widths) > 1 or widths == {1}:
        return False
    if names is not None and widths != {len(names)}:
        return any(0 < number < 1 for number in numbers)
    return numbers <= {0, 1} or repeats or votes or any(0 < number < 1 for number in numbers)


def may_be_indexes(cells: Sequence[Any], names: Sequence[str] | None) -> bool:
    """Return whether the lists could be classes. Votes usually have one sum, and may be larger."""
    rows = [row for row in map(numbers_in, cells) if row]
    numbers = {number for row in rows for number in row}
    return len(set(map(sum, rows))) > 1 and numbers <= set(range(len(names or ())))
