"""Texts are dealt out to updates, ranks and micro-batches. Only the first changes the gradient."""

import bisect
import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from persuasion.models.batch import Packing, Rows, round_width

SHORTEST_SHARE = 0.75  # of a micro-batch's width, below which a text starts the next one
NARROWEST_ROW = 48  # packed rows any narrower are hard to fill; wider ones cost attention
ATTENTION_WIDTH = 900  # of a row whose attention costs about as much as all else
PASS_TOKENS = 64  # one more micro-batch costs about as much as so many tokens


def updates(examples: int, batch_size: int, seed: int, epoch: int) -> list[list[int]]:
    """Return the examples of each update. The shuffle has no state, so a resumed run repeats it."""
    order = np.random.default_rng([seed, epoch]).permutation(examples).tolist()
    return [order[start : start + batch_size] for start in range(0, examples, batch_size)]


def share_of(rank: int, ranks: int, texts: Sequence[int], lengths: Sequence[int]) -> list[int]:
    """Return one rank's texts. Each goes to exactly one rank, and tokens are spread evenly."""
    loads = [(0, taker) for taker in range(ranks)]
    share = []
    for text in _longest_first(texts, lengths):
        load, taker = loads[0]
        heapq.heapreplace(loads, (load + lengths[text], taker))
        if taker == rank:
            share.append(text)
    return share


def micro_batches(
    texts: Sequence[int], lengths: Sequence[int], budget: int, packing: Packing
) -> Iterator[Rows]:
    """Yield rows of at most `budget` tokens, padding included. A longer text goes alone."""
    ordered = _longest_first(texts, lengths)
    if packing is Packing.NONE:
        return _sorted(ordered, lengths, budget)
    return _packed(ordered, lengths, budget, packing)


def _sorted(texts: list[int], lengths: Sequence[int], budget: int) -> Iterator[Rows]:
    rows: Rows = []
    for text in texts:
        if rows:
            width = lengths[rows[0][0]]
            wasteful = lengths[text] < SHORTEST_SHARE * width and len(rows) * width >= budget / 8
            if wasteful or (len(rows) + 1) * width > budget:
                yield rows
                rows = []
        rows.append([text])
    if rows:
        yield rows


def _packed(
    texts: list[int], lengths: Sequence[int], budget: int, packing: Packing
) -> Iterator[Rows]:
    """Fill each row with short texts in place of padding, at the width that wastes the least."""
    waiting = texts[::-1]
    while waiting:
        widths = _widths_to_try(lengths[waiting[-1]], budget, packing)
        layouts = (_layout(width, waiting, lengths, budget) for width in widths)
        _, rows, waiting = min(layouts, key=lambda layout: layout.cost)
        yield rows


def _widths_to_try(longest: int, budget: int, packing: Packing) -> Sequence[int]:
    if packing is Packing.ROUND:
        return [max(longest, min(round_width(longest), budget))]
    narrowest = max(longest, min(NARROWEST_ROW, budget))
    return range(narrowest, max(narrowest, min(2 * narrowest, budget)) + 1, narrowest // 16 + 1)


class _Layout(NamedTuple):
    cost: float  # of each real token
    rows: Rows
    waiting: list[int]


def _layout(width: int, texts: list[int], lengths: Sequence[int], budget: int) -> _Layout:
    waiting, rows = texts.copy(), Rows()
    while waiting and len(rows) < max(1, budget // width):
        rows.append(_fill(width, waiting, lengths))
    filled = [sum(lengths[text] for text in row) for row in rows]
    work = len(rows) * max(filled) * (1 + max(filled) / ATTENTION_WIDTH)
    return _Layout((work + PASS_TOKENS * bool(waiting)) / sum(filled), rows, waiting)


def _fill(room: int, waiting: list[int], lengths: Sequence[int]) -> list[int]:
    """Take the longest texts that fit from `waiting`, which is sorted shortest first."""
    row = []
    while fitting := bisect.bisect_right(waiting, room, key=lengths.__getitem__):
        row.append(waiting.pop(fitting - 1))
        room -= lengths[row[-1]]
    return row


def _longest_first(texts: Sequence[int], lengths: Sequence[int]) -> list[int]:
    return sorted(texts, key=lengths.__getitem__, reverse=True)
