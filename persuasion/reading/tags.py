"""Token tags, in the schemes IO, BIO, BIOES and BILOU, as runs of tokens."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from persuasion.reading.data_file import BadCell
from persuasion.reading.names import NO_LABEL, fold

OUTSIDE = "O"
IGNORED = "-100"  # Hugging Face's tag for a token that has none of its own
KINDS = "BIESLUM"
GOES_ON, ENDS = "IELM", "ELSU"
MARKED = re.compile(rf"([{KINDS}])[-_](.+)|(.+)-([{KINDS}])", re.IGNORECASE)


def is_outside(tag: str) -> bool:
    return tag in (OUTSIDE, OUTSIDE.lower(), IGNORED) or fold(tag) in NO_LABEL


def are_marked(tags: Iterable[str]) -> bool:
    """Whether they say where spans begin. `E-commerce` and `B` alone are names like any other."""
    every = set(tags)
    inside = {tag for tag in every if not (is_outside(tag) or tag == "0")}
    if {"B", "I"} <= inside <= set(KINDS):
        return True
    marks = {mark for tag in inside if (mark := _mark(tag))}
    if not marks or 2 * len(marks) < len(inside):
        return False
    return inside < every or any(("B", label) in marks for kind, label in marks if kind != "B")


def runs(tags: Sequence[str], marked: bool, unnamed: str) -> list[tuple[int, int, str]]:
    """Each span's first token, the one after its last, and its label."""
    found: list[tuple[int, int, str]] = []
    is_open = False
    for at, tag in enumerate(tags):
        if is_outside(tag) or (marked and tag == "0"):
            is_open = is_open and tag == IGNORED
            continue
        mark = ("I", tag) if not marked else (tag, unnamed) if tag in tuple(KINDS) else _mark(tag)
        if not mark:
            raise BadCell(
                f"{tag[:40]!r} is no tag such as O or B-name, as the others are. Mend it."
            )
        kind, label = mark
        first = found.pop()[0] if is_open and kind in GOES_ON and found[-1][2] == label else at
        found.append((first, at + 1, label))
        is_open = kind not in ENDS
    return found


@lru_cache(maxsize=4096)
def _mark(tag: str) -> tuple[str, str] | None:
    """Its kind and its label."""
    found = MARKED.fullmatch(tag)
    return ((found[1] or found[4]).upper(), found[2] or found[3]) if found else None
