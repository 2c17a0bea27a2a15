"""From a cell, however it spells its labels, to the taxonomy's names."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from persuasion.config import FileLayout
from persuasion.data.examples import Labels
from persuasion.data.reading.names import fold
from persuasion.data.reading.source import BadCell
from persuasion.data.reading.taxonomies import load_label_map, load_label_names
from persuasion.errors import UserError, did_you_mean
from persuasion.taxonomy import Taxonomy

NO_LABEL = {"", "none", "null", "nan", "na", "n/a", "<na>", "set()"}
FLAGS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "x"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no", "", "none"), False),
}
SEPARATOR = re.compile(r"([,;|\n])")
QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
PRINTED_LIST = re.compile(r"(?:array\()?[\[({](.*?)[\])}](?:,\s*dtype=[^)]*)?\)?", re.DOTALL)
BETWEEN_ITEMS = re.compile(r"(?:[\s,()]|np\.str_)*")


class LabelParser:
    """Without a taxonomy, any name is a label."""

    def __init__(self, taxonomy: Taxonomy | None, layout: FileLayout) -> None:
        self.taxonomy, self.separator = taxonomy, layout.label_separator
        self.names = load_label_names(Path(layout.label_names)) if layout.label_names else None
        self.known: dict[str, Labels] = {}
        if taxonomy is not None:
            self.known = {fold(label): (label,) for label in taxonomy.labels}
        if layout.label_map:
            self.known |= self._mapped(Path(layout.label_map))
        self._most_pieces = max((len(SEPARATOR.split(name)) for name in self.known), default=1)
        self._parse_text = lru_cache(maxsize=65536)(self._text)

    def __call__(self, cell: Any) -> Labels:
        """The cell's labels, each once."""
        if isinstance(cell, str):
            return self._parse_text(cell)
        if cell is None or cell != cell:  # NaN
            return ()
        if isinstance(cell, dict):  # as annotation tools write
            if "choices" in cell:
                return self(cell["choices"])
            return self._all(name for name, flag in cell.items() if is_on(flag, name))
        return self._all(cell if isinstance(cell, list) else [cell])

    def one(self, item: Any) -> Labels:
        """What a single name or index stands for: usually one label, and none if it is dropped."""
        if isinstance(item, list | dict):
            raise BadCell(f"{str(item)[:60]} is not a label. Give names, or indexes.")
        name = "" if item is None else str(item).strip()
        if self.names is not None and (index := re.fullmatch(r"(\d{1,9})(\.0+)?", name)):
            if int(index[1]) >= len(self.names):
                raise BadCell(
                    f"index {name} is past the {len(self.names)} label names. Count from 0."
                )
            name = self.names[int(index[1])]
        key = fold(name)
        for spelling in (key, re.sub(r"^(\d+)\.0$", r"\1", key)):
            if spelling in self.known:
                return self.known[spelling]
        # Where labels are inferred, "none" may well be one of them.
        if key in NO_LABEL and (self.taxonomy is not None or key != "none"):
            return ()
        if self.taxonomy is None:
            return (name,)
        hint = did_you_mean(name[:200], self.taxonomy.labels)
        if name.isdecimal():
            hint = " If it is an index, set `label_names` to the file of names."
        raise BadCell(
            f"unknown label {name[:80]!r}.{hint} A `label_map` renames or drops labels, "
            "and `taxonomy` sets your own."
        )

    def _all(self, items: Iterable[Any]) -> Labels:
        return tuple(dict.fromkeys(label for item in items for label in self.one(item)))

    def _text(self, cell: str) -> Labels:
        cell = cell.strip()
        if fold(cell) in self.known or not (printed := PRINTED_LIST.fullmatch(cell)):
            return self._all(self._pieces(cell))
        inside = printed[1]
        if inside.lstrip()[:1] not in "'\"" and not inside.startswith("np.str_"):
            return self._all(self._pieces(inside))
        try:
            return self(json.loads(cell))
        except (ValueError, RecursionError):
            pass
        # Item by item: NumPy prints no commas, and Python would join its strings into one.
        if not BETWEEN_ITEMS.fullmatch(QUOTED.sub("", inside)):
            raise BadCell(
                f"cannot read the list {cell[:80]!r}. Is it cut short, or a quote missing?"
            )
        try:
            with warnings.catch_warnings(action="ignore"):
                items = [ast.literal_eval(item) for item in QUOTED.findall(inside)]
        except (SyntaxError, ValueError):
            raise BadCell(f"cannot read the list {cell[:80]!r}. Write it as JSON.") from None
        return self._all(items)

    def _pieces(self, cell: str) -> list[str]:
        """Split at separators, except those inside a known label."""
        if self.separator:
            return cell.split(self.separator)
        if self.names is not None and re.fullmatch(r"[\d\s,;|]*", cell):
            return re.findall(r"\d+", cell)
        if self.taxonomy is None and re.search(r"[;|\n]", cell):
            return re.split(r"[;|\n]", cell)
        pieces, found, start = SEPARATOR.split(cell), [], 0  # names, with separators between
        while start < len(pieces):
            ends = range(min(len(pieces), start + self._most_pieces), start, -2)
            known = (end for end in ends if fold("".join(pieces[start:end])) in self.known)
            end = next(known, start + 1)
            found.append("".join(pieces[start:end]))
            start = end + 1
        return found

    def _mapped(self, path: Path) -> dict[str, Labels]:
        try:
            return {fold(old): self._all(new) for old, new in load_label_map(path).items()}
        except BadCell as error:
            raise UserError(f"{path}: {str(error).partition(' A `label_map`')[0]}") from None


def is_flag(cell: Any) -> bool:
    return str(cell).strip().lower() in FLAGS


def is_on(cell: Any, column: str) -> bool:
    if not is_flag(cell):
        raise BadCell(f"{str(cell)[:40]!r} under {column!r} is neither 0 nor 1. Use one of those.")
    return FLAGS[str(cell).strip().lower()]
