"""This module draws a sample to label. Every text has the same chance, so none needs a weight."""

import math
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from persuasion.analysis import dealing, design, labelled, provenance, sheets
from persuasion.analysis.collection import Collection, has_content, read_collection
from persuasion.analysis.forms import Form, labels_called
from persuasion.analysis.grouping import Codes, Grouping
from persuasion.analysis.provenance import Row
from persuasion.base.cache import cache_dir
from persuasion.base.errors import UserError
from persuasion.base.files import digest
from persuasion.base.outputs import refuse_inputs
from persuasion.config.file_layout import FileLayout
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.execution import locks
from persuasion.reading.rows import Rows
from persuasion.reading.taxonomies import load_descriptions

SHARED = 0.25  # of the sample goes to every coder, by default


class Drawn(NamedTuple):
    """A draw tells what `draw_sample` found in the file and the sheet, and what it added."""

    texts: int  # in the file
    kept: int  # texts that the sample had already
    added: int
    groups: dict[str, tuple[int, int]]  # each group's texts in the sheet, and in the file
    notes: list[str]
    sheets: dict[Path, int]  # each with its rows
    shared: int  # texts that all of several coders have


def draw_sample(
    file: Path | str,
    size: int,
    sheet: Path | str,
    by: Sequence[str] = (),
    seed: int = 0,
    taxonomy: Taxonomy | None = None,
    descriptions: Path | str | None = None,
    layout: FileLayout | None = None,
    dates: str | None = None,
    coders: int | Sequence[str] | None = None,
    shared: int | None = None,
    labels: Sequence[str] = (),
    hide: Sequence[str] = (),
) -> Drawn:
    """Write a random sample of a file's texts to a sheet, for a person to label.

    This is `persuasion sample` as a function. If the sheet exists, its rows and labels stay, and
    new rows are added until it has `size`. Give the labelled sheet to `estimate_shares`.

    Args:
        file: The texts: a data file, a document, or a folder of documents. It cannot be a pipe.
        size: How many different texts the sample should have in all.
        sheet: The file to write. Its name ends in `.csv`, `.xlsx` or, for Label Studio, `.json`.
        by: Columns whose groups each get their share of the sample, written as for
            `estimate_shares`. Several are crossed.
        seed: The seed of the random order.
        taxonomy: The labels that the sheet offers, such as a model's `taxonomy`. By default they
            are SemEval's.
        descriptions: A file that describes each label, for the labeller.
        layout: How to read the file, where the defaults do not fit.
        dates: How to read dates that could mean several days, as for `estimate_shares`.
        coders: The number of coders, or their names. Each gets a sheet, such as `sheet-1.csv`.
        shared: How many of the texts every coder gets. By default it is a quarter. Each other text
            goes to one coder.
        labels: The labels to look for, if not all. The others then get no share.
        hide: The columns to leave out, or `"all"`. If `id` or `document` is among them, the ids
            are replaced by codes.

    Returns:
        A named tuple. It has the number of `texts` in the file, of texts that the sample `kept`,
        and of texts `added`. Its `groups` give each group's texts in the sample and in the file,
        and its `notes` are for the user. `sheets` gives each sheet's rows, and `shared` the number
        of texts that all coders have.

    Raises:
        UserError: If the file cannot be read, or the sheet exists and is no sample of it.

    Examples:
        >>> import pandas as pd
        >>> import persuasion
        >>> texts = [f"Post number {n}" for n in range(100)]
        >>> posts = pd.DataFrame({"text": texts, "party": ["red"] * 80 + ["blue"] * 20})
        >>> posts.to_csv("posts.csv", index=False)
        >>> persuasion.draw_sample("posts.csv", 10, "sheet.csv", by=["party"]).groups
        {'blue': (2, 20), 'red': (8, 80)}
        >>> drawn = persuasion.draw_sample("posts.csv", 25, "sheet.csv", by=["party"])
        >>> drawn.kept, drawn.added
        (10, 15)
    """
    sheet, by = Path(sheet).expanduser(), [by] if isinstance(by, str) else by
    layout, taxonomy = layout or FileLayout(), taxonomy or semeval()
    paths = dealing.sheets_of(sheet, coders.split(",") if isinstance(coders, str) else coders)
    _check_request(file, paths, size, shared, layout)
    meanings = load_descriptions(Path(descriptions) if descriptions else None, taxonomy)
    form = Form(taxonomy, meanings, labels_called(labels, taxonomy))
    with locks.lock(cache_dir(), f"sheet-{digest(str(sheet.resolve()))}"):
        old_rows = {path: sheets.rows_in(path, layout.encoding) for path in paths}
        finders = [labelled.RowFinder([row[0] for row in rows], rows) for rows in old_rows.values()]
        with read_collection(file, layout, by, dates, finders) as collection:
            pairs = zip(paths, finders, strict=True)
            held = [_find_rows(path, old_rows[path], finder, collection) for path, finder in pairs]
        columns = collection.column_names
        form = form.hiding([hide] if isinstance(hide, str) else hide, columns)
        forms = [form.continuing(path, rows, columns) for path, rows in old_rows.items()]

        strata = Grouping.crossed(collection.groupings) if by else None
        codes = strata.codes if strata else np.zeros(collection.size, int)
        order, old = random_order(codes, seed), list(set(chain(*held)))
        new = order[~np.isin(order, old)][: max(size - len(old), 0)].tolist()
        shared = math.ceil(SHARED * (len(old) + len(new))) if shared is None else shared
        added = dealing.deal(held, new, shared, order, codes)

        by_number, notes = _read_rows(file, layout, set(chain(*added))), collection.notes
        for path, its_form, numbers in zip(paths, forms, added, strict=True):
            if numbers:
                stamps = provenance.stamps(collection.origin, old_rows[path], len(numbers))
                rows = [by_number[number] for number in numbers]
                notes += sheets.add_rows(path, its_form, rows, stamps, layout.encoding)
    hands = {path: {*rows, *more} for path, rows, more in zip(paths, held, added, strict=True)}
    return Drawn(
        collection.size,
        len(old),
        len(new),
        _group_sizes(strata, [*old, *new]) if strata else {},
        list(dict.fromkeys(notes)),
        {path: len(rows) for path, rows in hands.items()},
        len(set.intersection(*hands.values())) if len(paths) > 1 else 0,
    )


def _check_request(
    file: Path | str, paths: Sequence[Path], size: int, shared: int | None, layout: FileLayout
) -> None:
    if size < 1:
        raise UserError(f"A sample of {size} texts is none. Give a size of 1 or more.")
    if shared is not None and len(paths) < 2:
        raise UserError("--shared is for several coders. Add --coders 2.")
    if not 0 <= (shared or 0) <= size:
        raise UserError(f"The sample has {size:,} texts in all. Give --shared 0 to {size}.")
    sheets.require_known_format(paths[0])
    if str(file) == "-" or Path(file).is_fifo():
        raise UserError("A sample needs a file, in which its rows are found again. Save the texts.")
    for path in paths:
        refuse_inputs(path, file, *filter(None, [layout.facts]))


def _find_rows(
    sheet: Path, rows: Sequence[Row], finder: labelled.RowFinder, collection: Collection
) -> list[int]:
    """Return the file's rows that a sheet has, and stop if they are no random sample of it."""
    fault = provenance.fault_of(rows, collection.origin)
    numbers = [] if fault else finder.rows(sheet, collection.name)
    if numbers and not provenance.is_stamped(rows):
        fault = design.missed_part(collection.size, numbers)
    if fault:
        raise UserError(
            f"{sheet} is no random sample of {collection.name}: {fault}. "
            "For a new one, give -o another name."
        )
    return numbers


def _read_rows(file: Path | str, layout: FileLayout, numbers: set[int]) -> dict[int, Row]:
    rows = Rows(file, layout, quiet=True) if numbers else ()
    texts = enumerate(row for row in rows if has_content(row[0]))
    return {number: row for number, row in texts if number in numbers}


def _group_sizes(strata: Grouping, sample: list[int]) -> dict[str, tuple[int, int]]:
    drawn = np.bincount(strata.codes[sample], minlength=len(strata.groups)).tolist()
    sizes = zip(drawn, np.bincount(strata.codes).tolist(), strict=True)
    return dict(zip(map(", ".join, strata.groups), sizes, strict=True))


def random_order(strata: Codes, seed: int) -> Codes:
    """Shuffle the rows so that any number from the start gives each stratum its share."""
    random, sizes = np.random.default_rng(seed), np.bincount(strata)
    shuffled = random.permutation(len(strata))
    rows = shuffled[np.argsort(strata[shuffled], kind="stable")]
    codes = strata[rows]
    ranks = np.arange(len(rows)) - (sizes.cumsum() - sizes)[codes]
    return rows[np.argsort((ranks + random.random(len(sizes))[codes]) / sizes[codes])]
