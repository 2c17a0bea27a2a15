"""This module decides what a coder is shown: which labels to look for, and which columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from persuasion.analysis.provenance import CODED_ID, Row, coded_id
from persuasion.base.errors import UserError, did_you_mean, first_few
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading.documents import DOCUMENT
from persuasion.reading.judged import USUAL_NAME as JUDGED
from persuasion.reading.layouts.sheet import DRAWN_FROM
from persuasion.reading.layouts.ticks import LABELS, NONE
from persuasion.reading.names import fold
from persuasion.reading.rows import Cells, with_free_names

ID, EVERY_COLUMN = "id", "all"
# The columns in which `predict` and the page give a model's guesses
GUESSES = (
    *(LABELS, "probabilities", "spans", "evidence"),
    *("found_in", "most_specific", "bare_categories", "highest_score"),
)


@dataclass(frozen=True)
class Form:
    """A form is the layout of a sheet, apart from its rows and its format."""

    taxonomy: Taxonomy
    descriptions: Mapping[str, str]
    labels: Sequence[str] = ()  # those under study, if not all
    hidden: Collection[str] = ()  # columns, of which `id` is shown as a code

    @property
    def choices(self) -> dict[str, str]:
        """The choices are what may be marked, each with its description."""
        labels = self.labels or self.taxonomy.leaves
        choices = {label: self.descriptions.get(label, "") for label in labels}
        if NONE in map(fold, choices):
            return choices
        return {NONE: "The text has none of the labels."} | choices

    def hiding(self, names: Sequence[str], columns: Sequence[str]) -> "Form":
        """Return a copy that hides these of a file's columns. A passage's id names its document."""
        by_name, hidden = {fold(column): column for column in (ID, *columns)}, set[str]()
        for name in names:
            for part in [name] if fold(name) in by_name else name.split(","):
                if fold(part) in by_name:
                    hidden.add(by_name[fold(part)])
                elif part == EVERY_COLUMN:
                    hidden.update(by_name.values())
                else:
                    raise UserError(
                        f"There is no column {part!r} to hide.{did_you_mean(part, columns)} "
                        f"Give {first_few([EVERY_COLUMN, *by_name.values()], 20)}."
                    )
        return replace(self, hidden=hidden | ({ID} if DOCUMENT in hidden else set()))

    def continuing(self, sheet: Path, rows: Sequence[Row], columns: Sequence[str]) -> "Form":
        """Return the form that a sheet's rows have, and stop if another one was asked for."""
        if not rows:
            return self
        example, cells = rows[-1]
        shown = {fold(name.removeprefix("data.")): cell for name, cell in cells.items()}
        listed = str(shown.get(JUDGED) or "").split("; ")
        labels = [name for name in self.taxonomy.labels if name in listed or fold(name) in shown]
        if self.labels and set(self.labels) != set(labels or self.taxonomy.leaves):
            raise UserError(f"{sheet} asks for other labels. For these, give -o another name.")
        hidden = {name for name in columns if fold(self._title_of(name)) not in shown}
        hidden |= {ID} if CODED_ID.fullmatch(example.id) else set()
        if in_sight := sorted(set(self.hidden) - hidden):
            raise UserError(
                f"{sheet} shows {first_few(in_sight)} already. To hide that, give -o another name."
            )
        return replace(self, labels=labels, hidden=hidden)

    def records(self, rows: Sequence[Row]) -> Iterator[Cells]:
        """Yield each row as the coder sees it."""
        names = [name for name in _columns_of(rows) if not (name in self.hidden or _is_guess(name))]
        for example, cells in rows:
            yield (
                {ID: coded_id(example.id) if ID in self.hidden else example.id}
                | {"text": example.text}
                | ({"picture": example.image.name} if example.image else {})
                | with_free_names({name: cells.get(name) for name in names}, self._reserved)
            )

    def notes_on(self, rows: Sequence[Row]) -> list[str]:
        guesses = list(filter(_is_guess, _columns_of(rows)))
        note = f"Left out the columns {first_few(guesses)}, which could bias a labeller."
        return [note] if guesses else []

    def _title_of(self, column: str) -> str:
        return next(iter(with_free_names({column: None}, self._reserved)))

    @property
    def _reserved(self) -> set[str]:
        return {ID, "text", NONE, JUDGED, DRAWN_FROM, *map(str.lower, self.taxonomy.labels)}


def labels_called(names: Sequence[str], taxonomy: Taxonomy) -> list[str]:
    """Return the labels of these names, in whatever letter case they were typed."""
    labels = {fold(label): label for label in taxonomy.labels}
    names = [names] if isinstance(names, str) else names
    for name in (name for name in names if fold(name) not in labels):
        raise UserError(f"There is no label {name!r}.{did_you_mean(name, taxonomy.labels)}")
    chosen = (name if name in taxonomy.index else labels[fold(name)] for name in names)
    return list(dict.fromkeys(chosen))


def _columns_of(rows: Sequence[Row]) -> list[str]:
    return list({name: None for _, cells in rows for name in cells})


def _is_guess(column: str) -> bool:
    return column.lower().partition(": ")[0] in GUESSES
