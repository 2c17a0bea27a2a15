"""This module cuts and joins splits. A cut is seeded and stratified, and parts no copies."""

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
    """Cut the split into parts of about these shares, each with its share of every label.

    In a mixture, each has its share of every corpus too, but nothing of those that only train.
    """
    if not split.sources:
        return [split.take(sorted(part)) for part in _rows_of_parts(split, shares, data)]
    corpora: dict[str, list[int]] = {}
    for row, source in enumerate(split.sources):
        if not (source and source.train_only):
            corpora.setdefault(source.corpus if source else "", []).append(row)
    parts: list[list[int]] = [[] for _ in shares]
    for rows in corpora.values():
        of_corpus = _rows_of_parts(split.take(rows), shares, data)
        for part, positions in zip(parts, of_corpus, strict=True):
            part += [rows[row] for row in positions]
    return [split.take(sorted(part)) for part in parts]


def _rows_of_parts(split: Split, shares: Sequence[float], data: DataConfig) -> list[list[int]]:
    if all(documents := [source and source.document for source in split.sources or [None]]):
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
    """Deal out groups of rows, rarest label first, each to the part that lacks it most.

    That is the iterative stratification of Sechidis et al. (2011).
    """
    labels = [row or ("",) for row in split.gold]  # no label is a stratum too
    totals = Counter(label for row in labels for label in row)

    def rarest(group: list[int]) -> tuple[int, str]:
        return min((totals[label], label) for row in group for label in labels[row])

    shuffled = [groups[number] for number in np.random.default_rng(seed).permutation(len(groups))]
    parts: list[list[int]] = [[] for _ in shares]
    label_counts: list[Counter[str]] = [Counter() for _ in shares]
    for group in sorted(shuffled, key=rarest):
        label = rarest(group)[1]
        # How full each part is, of this label and then of rows, counting half of the next one.
        fullness = [
            (int((label_counts[part][label] + 0.5) / share), (len(parts[part]) + 0.5) / share)
            for part, share in enumerate(shares)
        ]
        taker = fullness.index(min(fullness))
        parts[taker] += group
        label_counts[taker].update(name for row in group for name in labels[row])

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
    held_out_keys = {key for part in held_out for key in part.keys} - {""}
    rows = [row for row, key in enumerate(split.keys) if key not in held_out_keys]
    return split.take(rows) if len(rows) < len(split) else split


def count_copies(split: Split, train: Split) -> int:
    train_keys = set(train.keys) - {""}
    return sum(key in train_keys for key in split.keys)


def complete(by_name: dict[str, Split], data: DataConfig, with_test: bool) -> dict[str, Split]:
    """Cut a validation split from train, and perhaps a test split too."""
    names = ["validation", "test"] if with_test else ["validation"]
    shares = [1 - HELD_OUT_SHARE * len(names)] + [HELD_OUT_SHARE] * len(names)
    parts = stratify(by_name["train"], shares, data)
    return by_name | dict(zip(["train", *names], parts, strict=True))


def train_on(corpus: Corpus, names: Sequence[str], data: DataConfig) -> Corpus:
    """Train on these splits together. None of them is held out any more.

    If validation is among them, a slice of the joined data takes its place. `dev` is passed
    over in a corpus that has none, so that one sweep serves all corpora.
    """
    by_name = {"train": corpus.train, **corpus.held_out}
    unknown = [name for name in names if name not in by_name and name != "dev"]
    names = [name for name in by_name if name in names] + unknown
    for name in names:
        if name not in by_name or by_name[name].labels is None:
            raise UserError(
                f"train_on: {corpus.name} has no labelled split {name!r}."
                f"{did_you_mean(name, by_name.keys() - {name})}"
            )
    if "train" not in names:
        raise UserError("train_on must name train, as in train_on=[train,validation].")
    if names == ["train"]:
        return corpus
    train, validation = pooled({name: by_name[name] for name in names}), corpus.validation
    if "validation" in names:
        validation = stratify(train, [1 - HELD_OUT_SHARE, HELD_OUT_SHARE], data)[1]
        train = rest_of(train, validation)
    evaluation = {name: split for name, split in corpus.evaluation.items() if name not in names}
    return replace(
        corpus, train=train, validation=validation, evaluation=evaluation, trained_on=tuple(names)
    )


def sample(split: Split, limit: int | None, seed: int) -> Split:
    """Return at most `limit` random examples, in the split's order."""
    if limit is None or len(split) <= limit:
        return split
    return split.take(np.sort(np.random.default_rng(seed).permutation(len(split))[:limit]).tolist())


def pooled(parts: dict[str, Split]) -> Split:
    """Join the parts into one split, in which no id stands twice."""
    pool = Split.joined(list(parts.values()))
    if len(set(pool.ids)) < len(pool):  # such as row numbers
        ids = [f"{part}:{row}" for part, split in parts.items() for row in range(len(split))]
        pool = replace(pool, ids=ids)
    return replace(pool, spans=pool.spans if any(pool.spans or ()) else None)


def rest_of(pool: Split, part: Split) -> Split:
    part_ids = set(part.ids)
    return pool.take([row for row, name in enumerate(pool.ids) if name not in part_ids])
