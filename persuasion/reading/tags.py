"""This module turns token tags, in the schemes IO, BIO, BIOES and BILOU, into runs of tokens."""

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
    """Return whether the tags say where spans begin. `E-commerce` and `B` alone are mere names."""
    distinct_tags = set(tags)
    inside = {tag for tag in distinct_tags if not (is_outside(tag) or tag == "0")}
    if {"B", "I"} <= inside <= set(KINDS):
        return True
    marks = {mark for tag in inside if (mark := _kind_and_label(tag))}
    if not marks or 2 * len(marks) < len(inside):
        return False
    goes_on = any(("B", label) in marks for kind, label in marks if kind != "B")
    return inside < distinct_tags or goes_on


def runs(tags: Sequence[str], marked: bool, unnamed: str) -> list[tuple[int, int, str]]:
    """Return each span's first token, the one after its last, and its label."""
    spans: list[tuple[int, int, str]] = []
    is_open = False
    for index, tag in enumerate(tags):
        if is_outside(tag) or (marked and tag == "0"):
            is_open = is_open and tag == IGNORED
            continue
        mark = (tag, unnamed) if tag in tuple(KINDS) else _kind_and_label(tag)
        mark = mark if marked else ("I", tag)
        if not mark:
            raise BadCell(
                f"{tag[:40]!r} is no tag such as O or B-name, as the others are. Mend it."
            )
        kind, label = mark
        start = spans.pop()[0] if is_open and kind in GOES_ON and spans[-1][2] == label else index
        spans.append((start, index + 1, label))
        is_open = kind not in ENDS
    return spans


@lru_cache(maxsize=4096)
def _kind_and_label(tag: str) -> tuple[str, str] | None:
    match = MARKED.fullmatch(tag)
    return ((match[1] or match[4]).upper(), match[2] or match[3]) if match else None
