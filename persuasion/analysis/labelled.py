"""Reading a sheet, and finding its rows in the file that it was drawn from."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

from persuasion.analysis import provenance
from persuasion.base.console import counted
from persuasion.base.errors import UserError, some
from persuasion.config.settings import FileLayout
from persuasion.data.examples import Example, Split
from persuasion.data.record_writers import as_text
from persuasion.data.taxonomy import Taxonomy
from persuasion.data.text_keys import text_key
from persuasion.data.unjudged import only_judged
from persuasion.reading import Reading
from persuasion.reading.layouts.ticks import is_improbable
from persuasion.reading.rows import Cells, Rows

OF_THE_LABELS = [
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
    path: Path | str
    rows: list[tuple[Example, Cells]]  # all of them, without their labels
    labelled: Split
    notes: list[str]  # on how it was read
    is_vouched_for: bool = False  # the user says that a person gave its labels


def read_sheet(
    path: Path | str, taxonomy: Taxonomy, layout: FileLayout, single: bool = False
) -> Sheet:
    """`layout` says how its labels are written, and may name the columns of another file.

    With `single`, every text has one label, so that no row need say `none`.
    """
    own = layout_for(path, layout)
    if holds_tasks(Path(path)):
        raise UserError(f"{path} has the tasks, and no labels. Give Label Studio's JSON export.")
    labelled, reading = _labelled(path, taxonomy, own)
    if not len(labelled):
        raise UserError(
            f"{path}: no row is labelled yet. Fill in its labels, with `none` for a text without."
        )
    rows = rows_of(path, own) if any(labelled.texts) else []  # it may have only ids and labels
    if own.finished:
        typed = labelled
        with suppress(UserError):  # rows of zeros are what `finished` answers for
            typed = _labelled(path, taxonomy, replace(own, finished=False), quiet=True)[0]
        _refuse_an_empty_end(path, rows, typed)
    elif own.finished is None and reading.has_left_out:
        _ask_about_empty_rows(path, rows, labelled, single)
    if own.finished is not False and (missing := provenance.missing_draws(rows)):
        raise UserError(
            f"{path} lacks {counted(missing, 'row')} drawn among its others. Put them "
            "back and label them, or repeat `persuasion sample` to get them again. If they were "
            "left out whatever they say, add --no-finished."
        )
    votes = own.label_threshold
    rule = f"A text of the sample has a label if its votes for that label reach {votes or 0:g}."
    return Sheet(path, rows, labelled, [rule] if votes else [])


def _labelled(
    path: Path | str, taxonomy: Taxonomy, layout: FileLayout, quiet: bool = False
) -> tuple[Split, Reading]:
    reading = Reading(path, taxonomy, layout, need_text=False, need_labels=True)
    reading.as_sheet, reading.quiet = True, quiet
    return only_judged(Split.of(reading.examples()), taxonomy, path), reading


def _empty_rows(rows: Sequence[tuple[Example, Cells]], labelled: Split) -> tuple[int, int]:
    """How many stand above the last labelled one, and how many below it."""
    done = {(one.id, one.text) for one in labelled}
    places = [at for at, (one, _) in enumerate(rows) if (one.id, one.text) in done]
    return (places[-1] + 1 - len(places), len(rows) - 1 - places[-1]) if places else (0, 0)


def _ask_about_empty_rows(
    path: Path | str, rows: Sequence[tuple[Example, Cells]], labelled: Split, single: bool
) -> None:
    """Leaving out rows that have no label would make all labels seem too frequent."""
    if skipped := _empty_rows(rows, labelled)[0]:
        fault = f"{counted(skipped, 'empty row')} above its last labelled one"
    elif all(labelled.gold) and not single:
        fault = "empty rows, and none that says `none`"
    else:
        return
    raise UserError(
        f"{path} has {fault}. If those texts have no label, write `none`, or add --finished. If "
        "they were hard, label them all the same. If nobody has reached them, add --no-finished."
    )


def _refuse_an_empty_end(
    path: Path | str, rows: Sequence[tuple[Example, Cells]], labelled: Split
) -> None:
    """In random order, so many texts without a label hardly come one after another."""
    above, below = _empty_rows(rows, labelled)
    if is_improbable(below, above + below, len(rows)):
        raise UserError(
            f"{path}: its last {below:,} rows are all empty, as if nobody had reached them. Then "
            "remove them. If they are finished too, write `none` in the last one."
        )


def holds_tasks(sheet: Path) -> bool:
    """As `sample` writes them for Label Studio, whose export has more keys than `data`."""
    with suppress(OSError, ValueError, TypeError):
        tasks = json.loads(sheet.read_bytes()) if sheet.suffix.lower() == ".json" else []
        return {key for task in tasks for key in task} == {"data"}
    return False


def layout_for(sheet: Path | str, layout: FileLayout) -> FileLayout:
    """Our sheets have the usual columns. One that was cut from the file has the file's."""
    usual = FileLayout(**{key: getattr(layout, key) for key in OF_THE_LABELS})
    named = replace(usual, text_column=layout.text_column, id_column=layout.id_column)
    for one in () if layout == usual else (named, layout):
        with suppress(UserError):
            (trial := Rows(sheet, one)).quiet = True
            next(iter(trial), None)
            return one
    return usual


def rows_of(sheet: Path | str, layout: FileLayout) -> list[tuple[Example, Cells]]:
    rows = Rows(sheet, layout)
    rows.quiet, rows.as_sheet, rows.keeps_places = True, True, False
    return list(rows)


class RowFinder:
    """It watches a file's rows. A spreadsheet may have rounded an id, or a typo be gone."""

    def __init__(self, wanted: Sequence[Example], cells: Sequence[tuple[Example, Cells]]) -> None:
        self.wanted = wanted
        self._cells = {(one.id, one.text): own for one, own in cells}
        self._by_id: dict[str, list[tuple[int, str]]] = {one.id: [] for one in wanted}
        self._by_text: dict[str, list[tuple[int, Cells]]] = {
            text_key(one.text): [] for one in wanted if one.text
        }

    def __call__(self, row: int, example: Example, cells: Cells) -> None:
        if example.id in self._by_id:
            self._by_id[example.id].append((row, example.text))
        copies = self._by_text.get(text_key(example.text)) if self._by_text else None
        if copies is not None and len(copies) < MOST_COPIES:
            copies.append((row, cells))

    def rows(self, sheet: object, file: object) -> list[int]:
        """The file's row for each of the sheet's."""
        found: dict[int, int] = {}
        taken: set[int] = set()
        for way in (self._same_id_and_text, self._same_text, self._same_id):
            for at, one in enumerate(self.wanted):
                free = () if at in found else (row for row in way(one) if row not in taken)
                if (row := next(iter(free), None)) is not None:
                    taken.add(found.setdefault(at, row))
        if lost := [one for at, one in enumerate(self.wanted) if at not in found]:
            if twice := [one.id for one in lost if self._same_text(one) or self._same_id(one)]:
                raise UserError(f"{sheet} has the rows {some(twice)} twice. Keep one of each.")
            raise UserError(
                f"{sheet}: {file} has no such text as its rows {some([one.id for one in lost])}. "
                "Give the file that the sample was drawn from, or remove those rows."
            )
        return [found[at] for at in range(len(self.wanted))]

    def _same_id_and_text(self, one: Example) -> list[int]:
        return [row for row, text in self._by_id[one.id] if text_key(text) == text_key(one.text)]

    def _same_text(self, one: Example) -> list[int]:
        """Of its copies, first those whose other cells are most like its own."""
        own = self._cells.get((one.id, one.text), {})

        def differences(cells: Cells) -> int:
            return sum(
                as_text(own.get(key, own.get(f"data.{key}"))) != as_text(cell)
                for key, cell in cells.items()
            )

        copies = self._by_text.get(text_key(one.text), [])
        return [row for row, _ in sorted(copies, key=lambda copy: differences(copy[1]))]

    def _same_id(self, one: Example) -> list[int]:
        if not one.text:
            return [row for row, _ in self._by_id[one.id]] if len(self._by_id[one.id]) == 1 else []
        return [
            row
            for row, text in self._by_id[one.id]
            if SequenceMatcher(None, text[:2000], one.text[:2000], autojunk=False).ratio()
            > MOSTLY_ALIKE
        ]
