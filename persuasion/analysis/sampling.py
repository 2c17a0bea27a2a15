"""Drawing a random sample to label. Every text has the same chance, so no weights are needed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from persuasion.analysis import design, labelled, provenance, sheets
from persuasion.analysis.collection import counts, read_collection
from persuasion.analysis.grouping import Codes, Grouping
from persuasion.base.cache import cache_dir
from persuasion.base.errors import UserError
from persuasion.base.files import digest
from persuasion.base.outputs import refuse_inputs
from persuasion.config.settings import FileLayout
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.execution import locks
from persuasion.reading.rows import Rows
from persuasion.reading.taxonomies import load_descriptions


class Drawn(NamedTuple):
    """What `draw_sample` did."""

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
    descriptions: Path | None = None,
    layout: FileLayout | None = None,
    dates: str | None = None,
) -> Drawn:
    """Write `size` random texts of a file to a sheet, or add to one until it has that many.

    Each group of `by` gets its share. The sheet's name ends in .csv, .xlsx or, for Label Studio,
    .json.
    """
    sheet, layout, taxonomy = (
        Path(sheet).expanduser(),
        layout or FileLayout(),
        taxonomy or semeval(),
    )
    write = sheets.writer_for(sheet, taxonomy, load_descriptions(descriptions, taxonomy))
    if str(file) == "-" or Path(file).is_fifo():
        raise UserError("A sample needs a file, in which its rows are found again. Save the texts.")
    refuse_inputs(sheet, file)
    with locks.lock(cache_dir(), f"sheet-{digest(str(sheet.resolve()))}"):
        by = [by] if isinstance(by, str) else by
        return _extend(sheet, write, file, size, by, seed, layout, dates)


def _extend(
    sheet: Path,
    write: sheets.Writer,
    file: Path | str,
    size: int,
    by: Sequence[str],
    seed: int,
    layout: FileLayout,
    dates: str | None,
) -> Drawn:
    there = sheets.rows_in(sheet)
    finder = labelled.RowFinder([one for one, _ in there], there)
    with read_collection(file, layout, by, dates, finder) as collection:
        fault = provenance.fault_of(there, collection.origin)
        kept = [] if fault else finder.rows(sheet, file)
    if kept and not provenance.is_stamped(there):
        fault = design.missed_part(collection.size, kept)
    if fault:
        raise UserError(
            f"{sheet} is no random sample of {file}: {fault}. For a new one, give -o another name."
        )
    strata = Grouping.crossed(collection.groupings) if by else None
    order = random_order(strata.codes if strata else np.zeros(collection.size, int), seed)
    new = order[~np.isin(order, kept)][: max(size - len(kept), 0)].tolist()
    notes = collection.notes
    if new:
        (rows := Rows(file, layout)).quiet = True
        texts, wanted = enumerate(row for row in rows if counts(row[0])), set(new)
        chosen = {at: row for at, row in texts if at in wanted}
        notes += write(
            [chosen[at] for at in new], provenance.stamps(collection.origin, there, len(new))
        )
    groups = {}
    if strata:
        drawn = np.bincount(strata.codes[[*kept, *new]], minlength=len(strata.groups)).tolist()
        sizes = zip(drawn, np.bincount(strata.codes).tolist(), strict=True)
        groups = dict(zip(map(", ".join, strata.groups), sizes, strict=True))
    return Drawn(collection.size, len(kept), len(new), groups, notes)


def random_order(strata: Codes, seed: int) -> Codes:
    """Its first so many rows are a sample with each stratum's share, however many are taken."""
    random, sizes = np.random.default_rng(seed), np.bincount(strata)
    shuffled = random.permutation(len(strata))
    rows = shuffled[np.argsort(strata[shuffled], kind="stable")]
    own = strata[rows]
    ranks = np.arange(len(rows)) - (sizes.cumsum() - sizes)[own]
    return rows[np.argsort((ranks + random.random(len(sizes))[own]) / sizes[own])]
