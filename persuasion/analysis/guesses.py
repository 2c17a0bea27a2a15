"""This module tells a model's output from a person's labels. No share may rest on the former."""

import re
from pathlib import Path

import numpy as np

from persuasion.analysis.labelled import Sheet, read_sheet
from persuasion.analysis.lineage import seen_hashes
from persuasion.analysis.provenance import is_stamped
from persuasion.base.errors import UserError
from persuasion.base.outputs import is_as_written
from persuasion.config.file_layout import FileLayout
from persuasion.data.taxonomy import Taxonomy, known_in
from persuasion.formats.sketch import hash_of_text
from persuasion.inference.model import Model
from persuasion.reading.layouts.sheet import DISPLACED_LABELS
from persuasion.scoring.metrics import leaves_of
from persuasion.scoring.scores import Probabilities

PREDICTS_COLUMNS = ("probabilities", "evidence", "found_in", DISPLACED_LABELS)
JSON_LIST = re.compile(r'\[(".*")?\]')
FEWEST_ROWS = 20  # that must show a sign which a person's labels could show by chance


def read_persons_sheet(path: Path | str, model: Model, layout: FileLayout, by_hand: bool) -> Sheet:
    """Read a sheet in the model's labels, and stop if it looks like the output of `predict`."""
    sheet = read_sheet(path, model.taxonomy, layout, model.decision.single)
    sheet.is_vouched_for = by_hand
    _refuse_output(sheet, model.taxonomy)
    return sheet


def _refuse_output(sheet: Sheet, taxonomy: Taxonomy) -> None:
    if is_as_written(Path(sheet.path).expanduser(), "predict"):
        raise UserError(
            f"{sheet.path} is the output of `persuasion predict`, and has a model's guesses. "
            "Label a sample yourself: see `persuasion sample`."
        )
    names = {name.partition(": ")[0] for _, cells in sheet.rows[:1] for name in cells}
    if is_stamped(sheet.rows) and DISPLACED_LABELS not in names:
        return
    if columns := [name for name in PREDICTS_COLUMNS if name in names]:
        _refuse(sheet, f"it has the column {columns[0]!r}")
    cells = [cells.get("labels") for _, cells in sheet.rows]
    are_lists = all(isinstance(cell, str) and JSON_LIST.fullmatch(cell) for cell in cells)
    if len(cells) >= FEWEST_ROWS and are_lists:
        _refuse(sheet, "its cells are lists in JSON")
    implying = [set(row) for row in sheet.labelled.gold if any(map(taxonomy.parents.get, row))]
    if len(implying) >= FEWEST_ROWS and all(row == taxonomy.closure(row) for row in implying):
        _refuse(sheet, "every row lists all the ancestors of its labels")


def refuse_census(sheet: Sheet) -> None:
    """Stop at labels of a whole file, for which an interval would have no width."""
    if not is_stamped(sheet.rows):
        _refuse(sheet, "it has labels for every text")


def refuse_echo(sheet: Sheet, model: Model, scores: Probabilities) -> None:
    """Stop if some thresholds give exactly the sheet's labels of texts new to the model."""
    familiar, taxonomy = seen_hashes(model), model.taxonomy
    is_new = np.array([hash_of_text(text) not in familiar for text in sheet.labelled.texts])
    gold = leaves_of(taxonomy, sheet.labelled.gold_matrix(taxonomy)[is_new])
    scores, is_positive = leaves_of(taxonomy, scores[is_new]), np.ma.filled(gold, False)
    is_negative = known_in(gold) & ~is_positive
    lowest = np.where(is_positive, scores, np.inf).min(axis=0, initial=np.inf)
    highest = np.where(is_negative, scores, -np.inf).max(axis=0, initial=-np.inf)
    rarer = np.minimum(is_positive.sum(axis=0), is_negative.sum(axis=0))
    if rarer.sum() >= FEWEST_ROWS and (lowest > highest).all():
        _refuse(sheet, "its labels follow the model's scores without one exception")


def _refuse(sheet: Sheet, sign: str) -> None:
    if not sheet.is_vouched_for:
        raise UserError(
            f"{sheet.path} looks like the output of `persuasion predict`: {sign}. Label a sample "
            "yourself: see `persuasion sample`. If a person gave these labels, add --by-hand."
        )
