"""When two names mean the same, and what columns are usually called or were named by the user."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from persuasion.base.errors import some
from persuasion.config.settings import FileLayout

MOST_SHOWN = 30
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
    """The name without letter case, stray spaces, underscores and Unicode form."""
    plain = unicodedata.normalize("NFKC", name).translate(LOOK_ALIKES).casefold()
    return re.sub(r" ?([,/]) ?", r"\1", " ".join(plain.split()))


def spelt_out(separator: str) -> str:
    """A separator that is hard to type may be given by name."""
    return {"tab": "\t", "\\t": "\t", "space": " ", "\\n": "\n"}.get(separator, separator)


def chosen_columns(layout: FileLayout) -> dict[str, list[str]]:
    """For each role, what the user wrote, and then the names in it if it is a list."""
    chosen = {
        "text": layout.text_column,
        "label": layout.level_columns or layout.label_column,
        "id": layout.id_column,
    }
    chosen |= {"image": layout.image_column} if layout.image_column else {}
    return {role: [name, *listed(name)] if name else [] for role, name in chosen.items()}


def listed(names: str) -> list[str]:
    """`a,b` or `[a,b]`."""
    return [name.strip().strip("'\"") for name in names.strip("[]").split(",")]


def names_role(cells: Sequence[str], layout: FileLayout, role: str) -> bool:
    """Whether one of these is the name of the text's, the labels' or the id's column."""
    chosen = chosen_columns(layout)[role]
    wanted = {fold(part) for name in chosen for part in (name, name.partition(".")[0])}
    usual = {*USUAL[role], *OF_TOKENS.get(role, ())}
    return not (wanted or usual).isdisjoint(fold(c) for c in cells if len(c) < 200)


def header_score(cells: Sequence[str], layout: FileLayout) -> int:
    """How many of text, label and id the row names. 0 if it is no header."""
    score = 0
    for role, chosen in chosen_columns(layout).items():
        if chosen and chosen[-1].isdecimal():
            there = [fold(cell[:200]) for cell in cells[int(chosen[-1]) :][:1]]
            if not there or there[0] not in (*USUAL[role], chosen[-1]):
                return 0
            score += there[0] != chosen[-1]
        else:
            score += names_role(cells, layout, role)
    return score


def shown_columns(record: Mapping[str, Any]) -> str:
    """For a message. Of very many columns, those that hold numbers give way."""
    names = [name[:40] for name in record]
    if len(names) > MOST_SHOWN:
        numeric = [bool(re.fullmatch(r"[-+\d.,eE]*", str(cell))) for cell in record.values()]
        names = [name for _, name in sorted(zip(numeric, names, strict=True), key=itemgetter(0))]
    return some(names, MOST_SHOWN)


def path_steps(name: str, separator: str | None) -> list[str]:
    """The levels of `a > b`. `>50K`, `x>=1` and `<b>` are single names."""
    if separator == NO_SEPARATOR or (separator is None and "<" in name):
        return [name]
    cut = name.split(spelt_out(separator)) if separator else ARROW.split(name)
    steps = [step.strip() for step in cut]
    if separator and not steps[0]:
        del steps[0]  # as in /a/b
    while steps and not steps[-1]:
        steps.pop()
    return steps if steps and all(steps) else [name]
