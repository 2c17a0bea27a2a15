"""This module turns a record into its id, its text and the votes for its labels."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import well_formed
from persuasion.reading import columns as finding
from persuasion.reading.columns import Columns, Record, cell_at, word_of
from persuasion.reading.data_file import (
    HALF_AN_EMOJI,
    TEXT_CHARACTERS,
    BadCell,
    ErrorCell,
    TypedCell,
)
from persuasion.reading.joining import Entry
from persuasion.reading.judged import USUAL_NAME, JudgedReader
from persuasion.reading.labels.blanks import Blanks, is_blank
from persuasion.reading.labels.cells import PRINTED_LIST, CellReader, Votes, added, unprinted
from persuasion.reading.labels.marks import WithSpans, spans_of
from persuasion.reading.labels.naming import Naming
from persuasion.reading.labels.numbers import UNSCORED, amount, are_vectors, may_be_indexes
from persuasion.reading.layouts.record_stream import LeftOut
from persuasion.reading.names import NO_IDS, NO_LABEL, USUAL, fold, shown_columns


class RecordReader:
    """A record reader learns from the first records how to read all.

    Whatever parts those have, all must have. Without `naming`, labels are not read.
    """

    def __init__(self, sample: Sequence[Record], naming: Naming | None, layout: FileLayout) -> None:
        self.first_record, self.naming, self.layout = sample[0], naming, layout
        self.columns = Columns.among(sample[0], layout, naming is not None)
        self.group = finding.named_column(sample[0], layout.group_column)
        self.image = finding.named_column(sample[0], layout.image_column)
        self.by_keys: dict[tuple[str, ...], Columns] = {}
        self.keys: dict[str, None] = {}
        self.flags: list[str] = []  # a column for each label
        self.unfilled: list[str] = []  # and those that may yet turn out to be such
        self.label_strings: Counter[str] | None = None  # the cells, where labels are inferred
        self.is_yes_or_no = False  # then two rows cannot add to each other
        if naming is not None:
            self.cells = CellReader(naming, layout)
            self.cells.column = next(iter(self.columns.labels), None)
            if self.columns.labels:
                self._inspect_labels(sample, naming)
            else:
                self._find_flags(sample, naming)
        self.blanks = Blanks(sample, self.flags, layout.blanks)
        self.has_labels = bool(self.columns.labels or self.flags)
        self.spans = self._find_spans(sample) if self.has_labels else None  # beside the labels
        self.translation = finding.named_column(sample[0], layout.translation_column)
        self.judged = self._find_judged(sample) if self.has_labels else None

    @property
    def may_join(self) -> bool:
        """Rows with one id may be parts of one example, if this is true.

        An id with a list of names, as in a submission, is a whole answer and not a part.
        """
        first_cell = self.first_record.get(self.columns.labels[0]) if self.columns.labels else None
        is_answer = self.columns.text is None and not self.image and isinstance(first_cell, list)
        are_parts = self.layout.label_threshold is not None or not (is_answer or self.is_yes_or_no)
        has_ids = self.columns.id is not None or self.image is not None
        return self.has_labels and has_ids and are_parts

    @property
    def unused(self) -> list[str]:
        """The unused columns are those that were seen and not read."""
        used = {*self.flags, *(name for columns in self.by_keys.values() for name in columns.names)}
        used.update(filter(None, [self.group, self.spans, self.image, self.translation]))
        used |= {self.judged.column} if self.judged and self.judged.column else set()
        used |= {name.partition(".")[0] for name in used if name not in self.keys}
        return [key for key in self.keys if key not in used]

    def lack_of(self, role: str, name: str | None = None) -> str:
        """Return the message for a file that has no column for the role."""
        columns = shown_columns(finding.with_nested(self.first_record))
        alternative = " to one or several, or `level_columns` for a tree" if role == "label" else ""
        alternative = ", or for pictures `image_column`" if role == "text" else alternative
        column = repr(name) if name else role
        return f"no {column} column among {columns}. Set `{role}_column`{alternative}."

    def entry(self, record: Record, number: int) -> Entry:
        """Return the record's id, text and votes. Without an id, it gets the number."""
        columns = self.by_keys.get(tuple(record)) or self._columns_of(record)
        row_id = str(number) if columns.id is None else _text_at(record, columns.id).strip()
        if not row_id:
            raise BadCell(
                f"{columns.id!r} is empty. Give every row an id, or set `id_column` to {NO_IDS}."
            )
        text = "" if columns.text is None else _text_at(record, columns.text, tokens=True)
        votes = self._votes(record, columns) if self.has_labels else None
        if self.spans and votes is not None and _has(record, self.spans):
            votes = self._with_spans(votes, cell_at(record, self.spans))
        return row_id, text, votes

    def text_in(self, record: Record, column: str) -> str:
        """Return the text in a column that only some records need to have."""
        return _text_at(record, column).strip() if _has(record, column) else ""

    def left_out(self, record: Record) -> LeftOut | None:
        """Return why the record has no labels at all, if that is so."""
        if self.flags and all(amount(record.get(key)) == UNSCORED for key in self.flags):
            return LeftOut("-1 for every label")
        cell = record.get(self.columns.labels[0]) if self.columns.labels else None
        return cell if isinstance(cell, LeftOut) else None

    def _find_flags(self, sample: Sequence[Record], naming: Naming) -> None:
        """Without a column of labels, look for a column for each label, or else for spans."""
        self.flags = finding.flag_columns(sample, self.columns, naming)
        if naming.infers and self.group in self.flags:
            self.flags.remove(self.group)
        self.is_yes_or_no = len(self.flags) == 1
        if {str(record.get(key)) for record in sample for key in self.flags} == {"NONE"}:
            naming.note("every label is NONE, so it is read as a file without labels.")
            self.flags = []
        if self.flags and naming.infers:
            filled = {key for record in sample for key in record if record[key] not in (None, "")}
            filled.update(self.columns.names)
            self.unfilled = [key for key in sample[0] if key not in filled]
        if not self.flags and (spans := finding.span_column(sample)):
            self.layout = replace(self.layout, label_column=spans)
            self.columns = replace(self.columns, labels=(spans,))

    def _inspect_labels(self, sample: Sequence[Record], naming: Naming) -> None:
        """Decide whether the columns of labels hold names, flags or vectors."""
        layout, names = self.layout, self.columns.labels
        if layout.level_columns:
            return
        if layout.label_column is None:
            finding.refuse_more_label_columns(sample, names[0])
        sample = [record for record in sample if _has(record, *names) and not self.left_out(record)]
        sample = [record for record in sample if ErrorCell not in map(type, record.values())]
        cells = [cell_at(record, name) for record in sample for name in names]
        self.is_yes_or_no = (
            naming.indexed is None and set(map(str, cells)) == {"0", "1"} and len(names) == 1
        )
        if self._are_flags(names, cells, naming):
            self.flags = list(names)
            return
        if len(names) > 1 and naming.infers and naming.indexed is None:
            finding.refuse_values_as_labels(names, cells)
        counts_votes = self.cells.counts_votes
        self.cells.vectors = are_vectors(cells, naming.indexed, counts_votes)
        if self.cells.vectors and counts_votes and may_be_indexes(cells, naming.indexed):
            # Under a nested name, such as annotators.label, each number is one annotator's class.
            self.cells.vectors = "." not in names[0]
            meaning = "the votes for one label" if self.cells.vectors else "one annotator's class"
            naming.note(f"each number in a list is read as {meaning}.")
        if naming.infers and not layout.label_separator:
            self.label_strings = Counter()

    def _find_spans(self, sample: Sequence[Record]) -> str | None:
        """Return the column of spans beside the labels.

        `spans` may as well hold names of people, so it counts only if it has just the rows' labels.
        """
        keys, note = dict.fromkeys(chain(*sample)), self.cells.naming.note
        if name := self.layout.span_column:
            if (column := finding.named_column(keys, name)) is None:
                note(f"it has no column {name!r}, and so no spans from it.")
            return column
        if "spans" not in keys or "spans" in self.columns.labels:
            return None

        def fits(record: Record) -> bool:
            spans, votes = self.cells(record["spans"]), self._votes(record, self.columns)
            return not spans or bool(spans_of(spans) and spans.keys() <= votes.keys())

        with suppress(BadCell):
            if all(fits(row) for row in sample if row.get("spans") and not self.left_out(row)):
                return "spans"
        note("'spans' has labels that its rows lack. To read it, set `span_column`.")
        return None

    def _find_judged(self, sample: Sequence[Record]) -> JudgedReader | None:
        layout, labels = self.layout, set[str]()
        has_usual_name = finding.named_column(dict.fromkeys(chain(*sample)), USUAL_NAME)
        flags = self.flags if self.blanks.are_unjudged else []
        if not (has_usual_name or flags or layout.judged_column or layout.judged is not None):
            return None
        for record in sample:
            with suppress(BadCell):  # it is reported with its place later
                labels.update(self._votes(record, self.columns))
        return JudgedReader(sample, labels, CellReader(self.cells.naming, layout), layout, flags)

    def _with_spans(self, votes: Votes, cell: Any) -> Votes:
        if cell is None or cell == "" or isinstance(cell, LeftOut):
            return votes
        spans = self.cells(cell)
        if spans and not spans_of(spans):
            raise BadCell(f"{self.spans!r} holds no spans. Give each a start, an end and a label.")
        return WithSpans(spans | votes, [*spans_of(votes), *spans_of(spans)])

    def _are_flags(self, names: Sequence[str], cells: Sequence[Any], naming: Naming) -> bool:
        """Return whether the columns' names are the labels, and the cells their amounts."""
        numbers = [amount(cell) for cell in cells]
        if naming.indexed is not None or not any(numbers) or None in numbers:
            return False
        amounts = list(filter(None, numbers))
        if max(amounts) <= 1 and any(0 < number < 1 for number in amounts):
            return not any("," in str(cell) for cell in cells) or self.cells.counts_votes
        if len(names) > 1:
            return self.cells.counts_votes or set(numbers) <= {0, 1, UNSCORED}
        return self.cells.counts_votes and fold(names[0]) not in USUAL["label"]

    def _columns_of(self, record: Record) -> Columns:
        columns = Columns.among(record, self.layout, self.naming is not None)
        for role in ("text", "labels", "id"):
            in_this, in_first = getattr(columns, role), getattr(self.columns, role)
            if bool(in_this) != bool(in_first):
                name = (in_this or in_first)[0] if role == "labels" else in_this or in_first
                raise BadCell(
                    f"{name!r} is in {'this' if in_this else 'the first'} record but not in "
                    f"{'the first' if in_this else 'this one'}. Give it in all; [] means no labels."
                )
        self.keys |= dict.fromkeys(record)
        if len(self.by_keys) < 1000:
            self.by_keys[tuple(record)] = columns
        return columns

    def _votes(self, record: Record, columns: Columns) -> Votes:
        if self.flags:
            return {} if self.left_out(record) else self._flagged(record, columns)
        if self.layout.level_columns:
            return {} if self.left_out(record) else self._levels(record, columns.labels)
        if len(columns.labels) == 1:
            return self._cell_votes(record, columns.labels[0])
        return added(self._cell_votes(record, name) for name in columns.labels)

    def _cell_votes(self, record: Record, name: str) -> Votes:
        if type(cell := record.get(name)) not in (str, list):
            cell = cell_at(record, name)
        if type(cell) is str:
            if self.label_strings is not None:
                self.label_strings[cell] += 1
            return self.cells.of_text(cell)
        return {} if type(cell) is LeftOut else self.cells(cell)

    def _flagged(self, record: Record, columns: Columns) -> Votes:
        for key in [key for key in self.unfilled if record.get(key) not in (None, "")]:
            self.unfilled.remove(key)
            if amount(record[key]) == 1:
                self.flags.append(key)
        cells = (
            (key, cell_at(record, key) if columns.labels else record.get(key)) for key in self.flags
        )
        self.blanks.check(not_zeros := [(key, cell) for key, cell in cells if cell != "0"])
        return added(self.cells.weighed(key, cell) for key, cell in not_zeros if not is_blank(cell))

    def _levels(self, record: Record, names: Sequence[str]) -> Votes:
        naming = self.cells.naming
        cells = (cell_at(record, name) for name in names)
        steps = [_single_label(cell, name).strip() for cell, name in zip(cells, names, strict=True)]
        while steps and fold(steps[-1]) in NO_LABEL - {"none"}:
            steps.pop()
        if "" in steps:
            raise BadCell(
                f"{names[steps.index('')]!r} is empty, but a lower level is not. Fill it."
            )
        return dict.fromkeys(naming.path(steps), 1.0)


def _has(record: Record, *names: str) -> bool:
    return all(name in record or name.partition(".")[0] in record for name in names)


def _single_label(cell: Any, name: str) -> str:
    if isinstance(cell, list) and len(cell) < 2:
        cell = cell[0] if cell else None
    if isinstance(cell, list | dict) or re.search(r"[;|]|^\[.*\]$", str(cell)):
        raise BadCell(
            f"{name!r} holds several labels, and a level has one. Give each path its own row "
            "with the same id, or list the columns in `label_column`."
        )
    return "" if cell is None or isinstance(cell, LeftOut) else str(cell)


def _text_at(record: Record, name: str, tokens: bool = False) -> str:
    value = record.get(name)
    if type(value) is not str or (tokens and value[:1] == "["):
        value = _as_text(cell_at(record, name), name, tokens)
    if len(value) > TEXT_CHARACTERS:
        raise BadCell(f"{name!r} has over {TEXT_CHARACTERS:,} characters. Shorten it.")
    return value if value.isascii() else well_formed(value)


def _as_text(value: Any, name: str, tokens: bool) -> str:
    if tokens and fold(name) in finding.TOKEN_COLUMNS and PRINTED_LIST.fullmatch(str(value)):
        value = unprinted(value) if isinstance(value, str) else value
    if tokens and isinstance(value, list):
        words = list(map(word_of, value))
        are_ids = len(words) > 3 and all(str(word).isdecimal() for word in words)
        if all(isinstance(word, str | TypedCell) for word in words) and not are_ids:
            return " ".join(map(str, words))
    if isinstance(value, list | dict):
        fields = shown_columns(finding.with_nested({name: value}))
        raise BadCell(f"{name!r} is neither text nor a list of words. It has {fields}.")
    if isinstance(value, bytes):
        try:
            return value.decode(errors=HALF_AN_EMOJI)
        except UnicodeError:
            raise BadCell(f"{name!r} holds bytes that are not UTF-8. Save it as text.") from None
    if isinstance(value, str):
        return value
    return "" if value is None or value != value else str(value)  # null and NaN
