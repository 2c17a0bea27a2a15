"""This module deals a sample's texts to its coders: some to all, and the others to one each."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from persuasion.analysis.grouping import Codes
from persuasion.base.errors import UserError

MOST_CODERS = 50
CODER_NAME = re.compile(r"\w[\w .-]{0,40}")


def sheets_of(sheet: Path, coders: int | Sequence[str] | None) -> list[Path]:
    """Return a sheet for each coder, which has their name or their number in its own."""
    if not coders or coders == 1:
        return [sheet]
    if (coders if isinstance(coders, int) else len(coders)) > MOST_CODERS:
        raise UserError(f"A sample can have {MOST_CODERS} coders at most. Give fewer.")
    names = list(map(str, range(1, coders + 1))) if isinstance(coders, int) else list(coders)
    if not all(map(CODER_NAME.fullmatch, names)) or len(set(map(str.lower, names))) < len(names):
        raise UserError("Give the coders' number, or a different plain name for each, as in a,b.")
    return [sheet.with_stem(f"{sheet.stem}-{name}") for name in names]


def deal(
    held: Sequence[Sequence[int]], new: Sequence[int], shared: int, order: Codes, strata: Codes
) -> list[list[int]]:
    """Return the rows to add to each coder's, so that at least `shared` are in every sheet.

    Each stratum is dealt evenly, lest a coder's habits pass for a difference between groups. The
    rows keep their random `order`, so nobody can tell the shared ones, and anybody can stop early.
    """
    holders = Counter(chain(*held))
    common = {row for row, count in holders.items() if count > 1}
    by_stratum = sorted(new, key=strata.__getitem__)
    for candidates in (by_stratum, sorted(holders.keys() - common, key=strata.__getitem__)):
        wanted = min(max(shared - len(common), 0), len(candidates))
        common |= {candidates[(2 * n + 1) * len(candidates) // (2 * wanted)] for n in range(wanted)}
    hands = [set(rows) | common for rows in held]
    for row in (row for row in by_stratum if row not in common):
        min(hands, key=len).add(row)
    added = (hand - set(rows) for hand, rows in zip(hands, held, strict=True))
    return [order[np.isin(order, list(rows))].tolist() for rows in added]
