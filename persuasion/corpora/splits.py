"""Seeded ways to cut and join splits. A cut is stratified, and keeps a text's copies together."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from persuasion.base.errors import UserError, did_you_mean
from persuasion.config.settings import DataConfig
from persuasion.data.examples import Corpus, Split
from persuasion.data.styles import all_lower

HELD_OUT_SHARE = 0.1


def stratify(split: Split, shares: Sequence[float], data: DataConfig) -> list[Split]:
    """Parts of about these shares, each with its share of every label.

    In a mixture, each has its share of every corpus too, but nothing of those that only train.
    """
    if not split.sources:
        return [split.take(sorted(part)) for part in _rows(split, shares, data)]
    corpora: dict[str, list[int]] = {}
    for row, source in enumerate(split.sources):
        if not (source and source.train_only):
            corpora.setdefault(source.corpus if source else "", []).append(row)
    parts: list[list[int]] = [[] for _ in shares]
    for rows in corpora.values():
        for part, own in zip(parts, _rows(split.take(rows), shares, data), strict=True):
            part += [rows[row] for row in own]
    return [split.take(sorted(part)) for part in parts]


def _rows(split: Split, shares: Sequence[float], data: DataConfig) -> list[list[int]]:
    if all(documents := [one and one.document for one in split.sources or [None]]):
        return _dealt(split, _grouped(map(str, documents)), shares, data.split_seed)
    # Runs are known by their data, so the cut by equal texts stands wherever it parts no copies.
    equal = _grouped(
        all_lower(text) or key for text, key in zip(split.texts, split.keys, strict=True)
    )
    parts = _dealt(split, equal, shares, data.split_seed)
    sides = {(split.keys[row], side) for side, part in enumerate(parts) for row in part}
    if len(sides) > len(set(split.keys)) and not data.keep_copies:
        parts = _dealt(split, _grouped(split.keys), shares, data.split_seed)
    return parts


def _grouped(keys: Iterable[str]) -> list[list[int]]:
    rows: dict[str, list[int]] = {}
    for row, key in enumerate(keys):
        rows.setdefault(key, []).append(row)
    return list(rows.values())


def _dealt(
    split: Split, groups: list[list[int]], shares: Sequence[float], seed: int
) -> list[list[int]]:
    """Groups of rows are dealt out rarest label first, each to the part that lacks it most.

    That is the iterative stratification of Sechidis et al. (2011).
    """
    labels = [row or ("",) for row in split.gold]  # no label is a stratum too
    totals = Counter(label for row in labels for label in row)

    def rarest(group: list[int]) -> tuple[int, str]:
        return min((totals[label], label) for row in group for label in labels[row])

    shuffled = [groups[number] for number in np.random.default_rng(seed).permutation(len(groups))]
    parts: list[list[int]] = [[] for _ in shares]
    held: list[Counter[str]] = [Counter() for _ in shares]
    for group in sorted(shuffled, key=rarest):
        label = rarest(group)[1]
        # How full each part is, of this label and then of rows, counting half of the next one.
        fullness = [
            (int((held[part][label] + 0.5) / share), (len(parts[part]) + 0.5) / share)
            for part, share in enumerate(shares)
        ]
        taker = fullness.index(min(fullness))
        parts[taker] += group
        held[taker].update(name for row in group for name in labels[row])

    for part in parts:  # in a tiny corpus every label is rare, and all go to the largest part
        if not part:
            largest = max(parts, key=len)
            moved = next(group for group in groups if largest[-1] in group)
            if len(moved) == len(largest):
                raise UserError(
                    f"{len(groups)} different texts are too few to cut into {len(shares)} parts. "
                    "Add examples, or give data.validation=FILE."
                )
            part += moved
            del largest[-len(moved) :]
    return parts


def without_copies(split: Split, held_out: Iterable[Split]) -> Split:
    known = {key for one in held_out for key in one.keys} - {""}
    kept = [row for row, key in enumerate(split.keys) if key not in known]
    return split.take(kept) if len(kept) < len(split) else split


def count_copies(split: Split, train: Split) -> int:
    known = set(train.keys) - {""}
    return sum(key in known for key in split.keys)


def complete(read: dict[str, Split], data: DataConfig, with_test: bool) -> dict[str, Split]:
    """Cut a validation split from train, and perhaps a test split too."""
    names = ["validation", "test"] if with_test else ["validation"]
    shares = [1 - HELD_OUT_SHARE * len(names)] + [HELD_OUT_SHARE] * len(names)
    return read | dict(zip(["train", *names], stratify(read["train"], shares, data), strict=True))


def train_on(corpus: Corpus, names: Sequence[str], data: DataConfig) -> Corpus:
    """Train on these splits together. None of them is held out any more.

    If validation is among them, a slice of the joined data takes its place. `dev` is passed
    over in a corpus that has none, so that one sweep serves all corpora.
    """
    known = {"train": corpus.train, **corpus.held_out}
    names = [name for name in known if name in names] + [
        name for name in names if name not in known and name != "dev"
    ]
    for name in names:
        if name not in known or known[name].labels is None:
            raise UserError(
                f"train_on: {corpus.name} has no labelled split {name!r}."
                f"{did_you_mean(name, known.keys() - {name})}"
            )
    if "train" not in names:
        raise UserError("train_on must name train, as in train_on=[train,validation].")
    if names == ["train"]:
        return corpus
    train, validation = pooled({name: known[name] for name in names}), corpus.validation
    if "validation" in names:
        validation = stratify(train, [1 - HELD_OUT_SHARE, HELD_OUT_SHARE], data)[1]
        train = rest_of(train, validation)
    evaluation = {name: split for name, split in corpus.evaluation.items() if name not in names}
    return replace(
        corpus, train=train, validation=validation, evaluation=evaluation, trained_on=tuple(names)
    )


def sample(split: Split, limit: int | None, seed: int) -> Split:
    if limit is None or len(split) <= limit:
        return split
    return split.take(np.sort(np.random.default_rng(seed).permutation(len(split))[:limit]).tolist())


def pooled(parts: dict[str, Split]) -> Split:
    """As one split, with no id twice."""
    whole = Split.joined(list(parts.values()))
    if len(set(whole.ids)) < len(whole):  # such as row numbers
        ids = [f"{part}:{row}" for part, split in parts.items() for row in range(len(split))]
        whole = replace(whole, ids=ids)
    return replace(whole, spans=whole.spans if any(whole.spans or ()) else None)


def rest_of(pool: Split, part: Split) -> Split:
    taken = set(part.ids)
    return pool.take([row for row, name in enumerate(pool.ids) if name not in taken])
