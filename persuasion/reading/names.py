"""This module tells when two names mean the same, and which names a header has."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from persuasion.base.errors import first_few
from persuasion.config.file_layout import FileLayout

MOST_SHOWN, LONGEST_SHOWN = 30, 300  # names, and characters of one
NO_IDS = "none"  # as `id_column`, it numbers the rows
NO_SEPARATOR = "none"
NO_LABEL = {"", "none", "null", "nan", "na", "n/a", "<na>", "set()"}
OUR_SHEET = "texts to label"  # the tab of the workbooks that `sample` writes
BETWEEN_LEVELS = " > "
ARROW = re.compile(r"(?:[-=]*>+|[›»→])(?![=>])(?!(?<! >)\d)")
LOOK_ALIKES = str.maketrans(
    {"_": " ", "’": "'", "‘": "'", "–": "-", "‐": "-", "\u200b": None, "\ufeff": None}
)

# Where several of a role's names stand in one file, only its very first settles the matter.
USUAL = {
    "text": (
        *("text", "texts", "sentence", "paragraph", "content", "comment", "comment text", "tweet"),
        *("tweet text", "meme text", "caption", "message", "body", "document", "review", "post"),
    ),
    "label": (
        *("labels", "label", "techniques", "technique", "tags", "tag", "classes", "class"),
        *("categories", "category", "targets", "target", "gold", "cats", "accept", "choices"),
    ),
    "image": ("image", "file", "file name", "filename", "path", "img"),
    "id": (
        *("id", "uid", "uuid", "text id", "example id", "sentence id", "paragraph id", "meme id"),
        *("comment id", "tweet id", "document id", "doc id", "post id"),
    ),
}
OF_TOKENS = {"text": ("tokens", "words"), "label": ("ner tags",)}  # these show a header too


@lru_cache(maxsize=65536)
def fold(name: str) -> str:
    """Return the name without letter case, stray spaces, underscores and Unicode form."""
    folded = unicodedata.normalize("NFKC", name).translate(LOOK_ALIKES).casefold()
    return re.sub(r" ?([,/]) ?", r"\1", " ".join(folded.split()))


def usual_keys(keys: Iterable[str], role: str) -> list[str]:
    """Return the keys that are usual names for the text, the label, the id or the image."""
    return [key for key in keys if fold(key) in USUAL[role]]


def spelt_out(separator: str) -> str:
    """Return the separator itself, for one that is hard to type and was given by name."""
    return {"tab": "\t", "\\t": "\t", "space": " ", "\\n": "\n"}.get(separator, separator)


def chosen_columns(layout: FileLayout) -> dict[str, list[str]]:
    """Return for each role what the user wrote, and then the names in it if it is a list."""
    by_role = {
        "text": layout.text_column,
        "label": layout.level_columns or layout.label_column,
        "id": None if layout.id_column == NO_IDS else layout.id_column,
    }
    by_role |= {"image": layout.image_column} if layout.image_column else {}
    return {role: [name, *listed(name)] if name else [] for role, name in by_role.items()}


def listed(names: str) -> list[str]:
    """Return the names in `a,b` or `[a,b]`."""
    return [name.strip().strip("'\"") for name in names.strip("[]").split(",")]


def names_role(cells: Sequence[str], layout: FileLayout, role: str) -> bool:
    """Return whether a cell is the name of the text's, the labels' or the id's column."""
    chosen_names = chosen_columns(layout)[role]
    names = {fold(part) for name in chosen_names for part in (name, name.partition(".")[0])}
    names = names or {*USUAL[role], *OF_TOKENS.get(role, ())}
    return any(fold(cell) in names for cell in cells if len(cell) < 200)


def header_score(cells: Sequence[str], layout: FileLayout) -> int:
    """Return how many of text, label and id the row names, and 0 if it is no header."""
    score = 0
    for role, chosen_names in chosen_columns(layout).items():
        if chosen_names and chosen_names[-1].isdecimal():
            cell_there = [fold(cell[:200]) for cell in cells[int(chosen_names[-1]) :][:1]]
            if not cell_there or cell_there[0] not in (*USUAL[role], chosen_names[-1]):
                return 0
            score += cell_there[0] != chosen_names[-1]
        else:
            score += names_role(cells, layout, role)
    return score


def shown_columns(record: Mapping[str, Any]) -> str:
    """Return the names for a message. Of very many columns, those with numbers give way."""
    names = [name[:LONGEST_SHOWN] for name in record]
    if len(names) > MOST_SHOWN:
        numeric = [bool(re.fullmatch(r"[-+\d.,eE]*", str(cell))) for cell in record.values()]
        names = [name for _, name in sorted(zip(numeric, names, strict=True), key=itemgetter(0))]
    return first_few(names, MOST_SHOWN)


def path_steps(name: str, separator: str | None) -> list[str]:
    """Return the levels of `a > b`. `>50K`, `x>=1` and `<b>` are single names."""
    if separator == NO_SEPARATOR or (separator is None and "<" in name):
        return [name]
    cut = name.split(spelt_out(separator)) if separator else ARROW.split(name)
    steps = [step.strip() for step in cut]
    if separator and not steps[0]:
        del steps[0]  # as in /a/b
    while steps and not steps[-1]:
        steps.pop()
    return steps if steps and all(steps) else [name]
