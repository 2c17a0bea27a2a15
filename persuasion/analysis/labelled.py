"""This module reads a labelled sheet, and finds its rows in the file that it was drawn from."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

from persuasion.analysis import provenance
from persuasion.analysis.provenance import Row
from persuasion.base.console import pluralize
from persuasion.base.errors import UserError, first_few
from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Example, Split
from persuasion.data.record_writers import as_text
from persuasion.data.taxonomy import Taxonomy
from persuasion.data.text_keys import text_key
from persuasion.data.unjudged import only_judged
from persuasion.reading import Reading
from persuasion.reading.layouts.ticks import is_improbable
from persuasion.reading.rows import Cells, Rows

LABEL_LAYOUT_KEYS = [
    "label_column",
    "level_columns",
    "label_names",
    "label_separator",
    "path_separator",
    "label_map",
    "label_threshold",
    "judged",
    "judged_column",
    "finished",
    "blanks",
    "span_column",
    "offsets",
]
MOSTLY_ALIKE = 0.7
MOST_COPIES = 1000  # of one text, among which its row is looked for


@dataclass
class Sheet:
    """A sheet is a sample as it came back from its labeller."""

    path: Path | str
    rows: list[Row]  # all of them, without their labels
    labelled: Split
    notes: list[str]  # on how it was read
    is_vouched_for: bool = False  # the user says that a person gave its labels


def read_sheet(
    path: Path | str, taxonomy: Taxonomy, layout: FileLayout, single: bool = False
) -> Sheet:
    """Read a labelled sheet, and stop if rows are missing or empty in a way that would bias it.

    With `single`, every text has one label, so that no row need say `none`.
    """
    sheet_layout = layout_for(path, layout)
    if has_tasks(Path(path)):
        raise UserError(f"{path} has the tasks, and no labels. Give Label Studio's JSON export.")
    labelled, reading = _read_labels(path, taxonomy, sheet_layout)
    if not len(labelled):
        raise UserError(
            f"{path}: no row is labelled yet. Fill in its labels, with `none` for a text without."
        )
    # A sheet may have only ids and labels.
    rows = rows_of(path, sheet_layout) if any(labelled.texts) else []
    if sheet_layout.finished:
        typed = labelled
        with suppress(UserError):  # rows of zeros are what `finished` answers for
            unfinished = replace(sheet_layout, finished=False)
            typed, _ = _read_labels(path, taxonomy, unfinished, quiet=True)
        _refuse_an_empty_end(path, rows, typed)
    elif sheet_layout.finished is None and reading.has_left_out:
        _ask_about_empty_rows(path, rows, labelled, single)
    if sheet_layout.finished is not False and (missing := provenance.missing_draws(rows)):
        raise UserError(
            f"{path} lacks {pluralize(missing, 'row')} drawn among its others. Put them "
            "back and label them, or repeat `persuasion sample` to get them again. If they were "
            "left out whatever they say, add --no-finished."
        )
    votes = sheet_layout.label_threshold
    rule = f"A text of the sample has a label if its votes for that label reach {votes or 0:g}."
    return Sheet(path, rows, labelled, [rule] if votes else [])


def _read_labels(
    path: Path | str, taxonomy: Taxonomy, layout: FileLayout, quiet: bool = False
) -> tuple[Split, Reading]:
    reading = Reading(
        path, taxonomy, layout, need_text=False, need_labels=True, as_sheet=True, quiet=quiet
    )
    return only_judged(Split.of(reading.examples()), taxonomy, path), reading


def _count_empty_rows(rows: Sequence[Row], labelled: Split) -> tuple[int, int]:
    """Count the empty rows above the last labelled one, and those below it."""
    keys = {(example.id, example.text) for example in labelled}
    places = [n for n, (example, _) in enumerate(rows) if (example.id, example.text) in keys]
    return (places[-1] + 1 - len(places), len(rows) - 1 - places[-1]) if places else (0, 0)


def _ask_about_empty_rows(
    path: Path | str, rows: Sequence[Row], labelled: Split, single: bool
) -> None:
    """Stop where empty rows may be texts without a label.

    Leaving those out would make all labels seem too frequent.
    """
    if skipped := _count_empty_rows(rows, labelled)[0]:
        fault = f"{pluralize(skipped, 'empty row')} above its last labelled one"
    elif all(labelled.gold) and not single:
        fault = "empty rows, and none that says `none`"
    else:
        return
    raise UserError(
        f"{path} has {fault}. If those texts have no label, write `none`, or add --finished. If "
        "they were hard, label them all the same. If nobody has reached them, add --no-finished."
    )


def _refuse_an_empty_end(path: Path | str, rows: Sequence[Row], labelled: Split) -> None:
    """Stop at more empty rows at the end than a random order would put there."""
    above, below = _count_empty_rows(rows, labelled)
    if is_improbable(below, above + below, len(rows)):
        raise UserError(
            f"{path}: its last {below:,} rows are all empty, as if nobody had reached them. Then "
            "remove them. If they are finished too, write `none` in the last one."
        )


def has_tasks(sheet: Path) -> bool:
    """Return whether a file has the tasks that `sample` writes for Label Studio.

    An export from Label Studio has more keys than `data`.
    """
    with suppress(OSError, ValueError, TypeError):
        tasks = json.loads(sheet.read_bytes()) if sheet.suffix.lower() == ".json" else []
        return {key for task in tasks for key in task} == {"data"}
    return False


def layout_for(sheet: Path | str, layout: FileLayout) -> FileLayout:
    """Return the layout by which a sheet is read.

    Our sheets have the usual columns. One that was cut from the file has the file's.
    """
    standard = FileLayout(**{key: getattr(layout, key) for key in LABEL_LAYOUT_KEYS})
    with_columns = replace(standard, text_column=layout.text_column, id_column=layout.id_column)
    for candidate in () if layout == standard else (with_columns, layout):
        with suppress(UserError):
            trial = Rows(sheet, candidate, quiet=True)
            next(iter(trial), None)
            return candidate
    return standard


def rows_of(sheet: Path | str, layout: FileLayout) -> list[Row]:
    """Return all rows of a sheet, without their labels."""
    rows = Rows(sheet, layout, quiet=True, as_sheet=True, keeps_places=False)
    return list(rows)


class RowFinder:
    """A row finder watches a file's rows for those of a sheet.

    A spreadsheet may have rounded an id, or a typo may have been mended.
    """

    def __init__(self, examples: Sequence[Example], sheet_rows: Sequence[Row]) -> None:
        self.examples = examples
        self._cells = {(example.id, example.text): cells for example, cells in sheet_rows}
        self._by_id: dict[str, list[tuple[int, str]]] = {example.id: [] for example in examples}
        self._has_codes = any(map(provenance.CODED_ID.fullmatch, self._by_id))
        self._by_text: dict[str, list[tuple[int, Cells]]] = {
            text_key(example.text): [] for example in examples if example.text
        }

    def __call__(self, row: int, example: Example, cells: Cells) -> None:
        for name in (
            [example.id, provenance.coded_id(example.id)] if self._has_codes else [example.id]
        ):
            if name in self._by_id:
                self._by_id[name].append((row, example.text))
        copies = self._by_text.get(text_key(example.text)) if self._by_text else None
        if copies is not None and len(copies) < MOST_COPIES:
            copies.append((row, cells))

    def rows(self, sheet: object, file: object) -> list[int]:
        """Return the file's row for each of the sheet's. The two arguments name them in errors."""
        matches: dict[int, int] = {}
        used_rows: set[int] = set()
        for candidates_of in (self._same_id_and_text, self._same_text, self._same_id):
            for place, example in enumerate(self.examples):
                candidates = () if place in matches else candidates_of(example)
                if (row := next((n for n in candidates if n not in used_rows), None)) is not None:
                    matches[place] = row
                    used_rows.add(row)
        if lost := [example for place, example in enumerate(self.examples) if place not in matches]:
            if twice := [row.id for row in lost if self._same_text(row) or self._same_id(row)]:
                raise UserError(f"{sheet} has the rows {first_few(twice)} twice. Keep one of each.")
            raise UserError(
                f"{sheet}: {file} has no such text as its rows "
                f"{first_few([row.id for row in lost])}. "
                "Give the file that the sample was drawn from, or remove those rows."
            )
        return [matches[place] for place in range(len(self.examples))]

    def _same_id_and_text(self, example: Example) -> list[int]:
        key = text_key(example.text)
        return [row for row, text in self._by_id[example.id] if text_key(text) == key]

    def _same_text(self, example: Example) -> list[int]:
        """Return the rows with this text, first those whose other cells are most alike."""
        sheet_cells = self._cells.get((example.id, example.text), {})

        def differences(cells: Cells) -> int:
            return sum(
                as_text(sheet_cells.get(key, sheet_cells.get(f"data.{key}"))) != as_text(cell)
                for key, cell in cells.items()
            )

        copies = self._by_text.get(text_key(example.text), [])
        return [row for row, _ in sorted(copies, key=lambda copy: differences(copy[1]))]

    def _same_id(self, example: Example) -> list[int]:
        copies = self._by_id[example.id]
        if not example.text:
            return [row for row, _ in copies] if len(copies) == 1 else []
        start = example.text[:2000]
        return [
            row
            for row, text in copies
            if SequenceMatcher(None, text[:2000], start, autojunk=False).ratio() > MOSTLY_ALIKE
        ]
