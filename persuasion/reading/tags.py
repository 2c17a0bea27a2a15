"""Token tags, in the schemes IO, BIO, BIOES and BILOU, as runs of tokens."""

import re
from collections.abc import Iterable, Sequence

from persuasion.reading.names import NO_LABEL, fold
from persuasion.reading.source import BadCell

OUTSIDE = "O"
PREFIXED = re.compile(r"([BIESLUM])(?:[-_](.+))?")
GOES_ON, ENDS = "IELM", "ELSU"


def is_outside(tag: str) -> bool:
    return tag == OUTSIDE or fold(tag) in NO_LABEL


def are_prefixed(tags: Iterable[str]) -> bool:
    """`E-commerce` alone is a name. `B-fear` is a tag, and so is `I-fear` beside `O`."""
    every = set(tags)
    found = [PREFIXED.fullmatch(tag) for tag in every if not is_outside(tag)]
    if not (parts := [one for one in found if one]) or len(parts) < len(found):
        return False
    begin = all(one[2] and one[1] in "BIU" for one in parts)
    return begin or OUTSIDE in every or {"B", "I"} <= {one[1] for one in parts}


def runs(tags: Sequence[str], prefixed: bool, unnamed: str) -> list[tuple[int, int, str]]:
    """Each span's first token, the one after its last, and its label."""
    found: list[tuple[int, int, str]] = []
    is_open = False
    for at, tag in enumerate(tags):
        if is_outside(tag):
            is_open = False
            continue
        kind, label = "I", tag
        if prefixed:
            if not (parts := PREFIXED.fullmatch(tag)):
                raise BadCell(f"{tag[:40]!r} is no tag such as O or B-name, as the others are.")
            kind, label = parts[1], parts[2] or unnamed
        first = found.pop()[0] if is_open and kind in GOES_ON and found[-1][2] == label else at
        found.append((first, at + 1, label))
        is_open = kind not in ENDS
    return found
