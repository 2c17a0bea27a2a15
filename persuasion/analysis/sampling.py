"""This module draws a sample to label. Every text has the same chance, so none needs a weight."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from persuasion.analysis import design, labelled, provenance, sheets
from persuasion.analysis.collection import has_content, read_collection
from persuasion.analysis.grouping import Codes, Grouping
from persuasion.base.cache import cache_dir
from persuasion.base.errors import UserError
from persuasion.base.files import digest
from persuasion.base.outputs import refuse_inputs
from persuasion.config.file_layout import FileLayout
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.execution import locks
from persuasion.reading.rows import Rows
from persuasion.reading.taxonomies import load_descriptions


class Drawn(NamedTuple):
    """A draw tells what `draw_sample` found in the file and the sheet, and what it added."""

    texts: int  # in the file
    kept: int  # rows that the sheet had already
    added: int
    groups: dict[str, tuple[int, int]]  # each group's texts in the sheet, and in the file
    notes: list[str]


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
) -> Drawn:
    """Write a random sample of a file's texts to a sheet, for a person to label.

    This is `persuasion sample` as a function. If the sheet exists, its rows and labels stay, and
    new rows are added until it has `size`. Give the labelled sheet to `estimate_shares`.

    Args:
        file: The texts: a data file, a document, or a folder of documents. It cannot be a pipe.
        size: How many texts the sheet should have in all.
        sheet: The file to write. Its name ends in `.csv`, `.xlsx` or, for Label Studio, `.json`.
        by: Columns whose groups each get their share of the sample, written as for
            `estimate_shares`. Several are crossed.
        seed: The seed of the random order.
        taxonomy: The labels that the sheet offers, such as a model's `taxonomy`. By default they
            are SemEval's.
        descriptions: A file that describes each label, for the labeller of a workbook or in
            Label Studio.
        layout: How to read the file, where the defaults do not fit.
        dates: How to read dates that could mean several days, as for `estimate_shares`.

    Returns:
        A named tuple. It has the number of `texts` in the file, of rows that the sheet `kept`,
        and of rows `added`. Its `groups` give each group's texts in the sheet and in the file,
        and its `notes` are for the user.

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
    if size < 1:
        raise UserError(f"A sample of {size} texts is none. Give a size of 1 or more.")
    descriptions = Path(descriptions) if descriptions else None
    write = sheets.writer_for(sheet, taxonomy, load_descriptions(descriptions, taxonomy))
    if str(file) == "-" or Path(file).is_fifo():
        raise UserError("A sample needs a file, in which its rows are found again. Save the texts.")
    refuse_inputs(sheet, file)
    with locks.lock(cache_dir(), f"sheet-{digest(str(sheet.resolve()))}"):
        sheet_rows = sheets.rows_in(sheet)
        finder = labelled.RowFinder([example for example, _ in sheet_rows], sheet_rows)
        with read_collection(file, layout, by, dates, finder) as collection:
            fault = provenance.fault_of(sheet_rows, collection.origin)
            old = [] if fault else finder.rows(sheet, file)
        if old and not provenance.is_stamped(sheet_rows):
            fault = design.missed_part(collection.size, old)
        if fault:
            raise UserError(
                f"{sheet} is no random sample of {file}: {fault}. "
                "For a new one, give -o another name."
            )
        strata = Grouping.crossed(collection.groupings) if by else None
        order = random_order(strata.codes if strata else np.zeros(collection.size, int), seed)
        new = order[~np.isin(order, old)][: max(size - len(old), 0)].tolist()
        notes = collection.notes
        if new:
            stamps = provenance.stamps(collection.origin, sheet_rows, len(new))
            notes += write(_read_rows(file, layout, new), stamps)
    groups = _group_sizes(strata, [*old, *new]) if strata else {}
    return Drawn(collection.size, len(old), len(new), groups, notes)


def _read_rows(file: Path | str, layout: FileLayout, numbers: list[int]) -> list[provenance.Row]:
    rows = Rows(file, layout, quiet=True)
    texts, needed = enumerate(row for row in rows if has_content(row[0])), set(numbers)
    by_number = {number: row for number, row in texts if number in needed}
    return [by_number[number] for number in numbers]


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
