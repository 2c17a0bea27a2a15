"""This module leads one file through every step, from its bytes to its examples."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, starmap
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from persuasion.base.console import pluralize
from persuasion.base.errors import first_few
from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import WRITTEN_BY, Example, Labels, Split, merged
from persuasion.data.languages import NO_WORDS
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading import documents, joining, layouts
from persuasion.reading.columns import Record
from persuasion.reading.data_file import BadCell, DataFile, Row, open_data_file
from persuasion.reading.file_spans import SpanReader
from persuasion.reading.joining import Entry, VoteCounter
from persuasion.reading.labels.marks import WithSpans
from persuasion.reading.labels.naming import Inferred, Naming
from persuasion.reading.layouts import predictions, sheet
from persuasion.reading.layouts.record_stream import RecordStream
from persuasion.reading.parsers import read_records
from persuasion.reading.records import RecordReader

if TYPE_CHECKING:
    from persuasion.reading.pictures import Pictures

MOST_GROUPS = 200
FEW_UNLABELLED = 0.01  # of the rows, which change nothing whatever they are
FOLDERS = "it has no label. Sort the images into a folder for each, or give a table with them."

Key = tuple[str, str]  # an example's id and text
Fields = tuple[Any, ...]  # an example's, in their order; those after the labels may be missing


class Reading:
    """A reading is one pass over a file. Afterwards its attributes tell what was understood."""

    source: DataFile
    spans: SpanReader  # once there is a `reader`
    record: Record  # of the latest example
    keeps_cells = False  # the other columns are of use, with their types

    def __init__(
        self,
        path: Path | str,
        taxonomy: Taxonomy | Inferred | None = None,
        layout: FileLayout | None = None,
        need_text: bool = True,
        need_labels: bool = False,
        skip_labels: bool = False,
        *,
        as_written: bool = False,  # a text keeps its CRLF
        as_sheet: bool | None = False,  # an empty cell is a row not yet labelled; None asks
        of_predictions: bool = False,  # an empty cell is a model's answer
        keeps_places: bool = False,  # an empty row or a damaged file gives a `skipped` example
        may_lack_images: bool = False,  # even if the layout names a column for them
        quiet: bool = False,  # notes are kept in `source.notes`, but not shown
    ) -> None:
        self.path, self.layout = path, (layout or FileLayout()).checked()
        self.taxonomy = Inferred() if taxonomy is None else taxonomy
        self.need_text, self.need_labels, self.skip_labels = need_text, need_labels, skip_labels
        self.as_written, self.as_sheet, self.of_predictions = as_written, as_sheet, of_predictions
        self.keeps_places, self.may_lack_images, self.quiet = keeps_places, may_lack_images, quiet

        self.reader: RecordReader | None = None
        self.pictures: Pictures | None = None
        self.of_documents = self.has_joined = self.has_left_out = False
        self.unused: list[str] = []  # columns
        self.spare_ids: set[str] = set()  # of rows that were left out, or joined to another
        self.places: dict[str, str] = {}  # without ids: each row's number, by that with the gaps
        self.groups: dict[Key, str] = {}
        self._judged: dict[Key, Labels | None] = {}
        self._translations: dict[Key, str | None] = {}

    @property
    def span_fault(self) -> str | None:
        """The fault says why some of the file's spans could not be read."""
        return self.spans.fault if self.reader else None

    def split(self, language: str = "en") -> Split:
        """Return the examples as a split, with their groups."""
        rows = list(self._read())
        if set(map(len, rows)) == {3}:  # an `Example` for each would take a quarter of the time
            ids, texts, labels = (list(map(itemgetter(field), rows)) for field in range(3))
            split = Split(ids, texts, None if None in labels else labels, language)
        else:
            split = Split.of(starmap(Example, rows), language)
        if (count := len(set(self.groups.values()))) > MOST_GROUPS:
            raise self.source.error(
                f"`group_column` has {count:,} different values. Choose one with {MOST_GROUPS} "
                "at most."
            )
        keys = zip(split.ids, split.texts, strict=True)
        return replace(split, groups=[self.groups[key] for key in keys] if self.groups else None)

    def examples(self) -> list[Example]:
        return list(self.stream())

    def stream(self) -> Iterator[Example]:
        """Yield the examples, each as soon as the rows after it can no longer change it."""
        return starmap(Example, self._read())

    def _read(self) -> Iterator[Fields]:
        opened = open_data_file(self.path, self.layout.encoding, self.quiet, or_images=True)
        with opened as self.source:
            self.source.keeps_types = self.keeps_cells
            if (first_row := next(rows := self._rows(), None)) is None:
                return
            with self.source.blamed(first_row.place):
                self.table = self._plain_table(chain([first_row], rows))
                if not self.table.sample:
                    return
                reader = self._record_reader()
            self.reader = reader
            self.spans = SpanReader(self.table, has_texts=reader.columns.text is not None)
            threshold = self.layout.label_threshold
            tally = VoteCounter(threshold) if threshold and reader.has_labels else None
            with self.source.blamed():
                entries = self._entries(reader)
                if reader.may_join or (reader.has_labels and self.table.by_text):
                    entries = self._joined(list(entries), reader)
                if reader.has_labels and not self.table.layout.finished:
                    entries = self._finished(entries)
                yield from self._fields(entries, tally)
                self._review(reader, tally)

    def _rows(self) -> Iterator[Row]:
        if not self.need_labels and documents.are_meant(self.source, self.layout):
            self.of_documents, self.source.of_images = True, False
            layout, self.layout = self.layout, FileLayout(text_column="text", id_column="id")
            table = _table_of_facts(layout.facts) if layout.facts else None
            return documents.as_rows(self.source, layout, table, self.keeps_places)
        if self.layout.facts:
            raise self.source.error("`facts` describes documents, and this is none. Leave it out.")
        if not self.source.of_images:
            return read_records(self.source, self.layout, lines_will_do=not self.need_labels)
        from persuasion.reading import pictures

        options = {key: getattr(self.layout, key) for key in ("label_map", "ocr", "ocr_script")}
        self.layout = FileLayout(image_column=pictures.COLUMN, **options)
        return pictures.as_rows(
            self.source, not self.skip_labels, self.need_labels, self.keeps_places
        )

    def _plain_table(self, rows: Iterator[Row]) -> RecordStream:
        source = self.source
        if "CoNLL" in source.formats:  # its columns were positions in a line
            self.layout = replace(self.layout, text_column=None, label_column=None)
        reads_labels = not (self.skip_labels or source.of_posts)
        naming = Naming(self.taxonomy, self.layout, source.note) if reads_labels else None
        table = RecordStream(source, rows, self.layout, naming, self.as_sheet, self.of_predictions)
        if not (self.of_documents or source.of_posts):
            table = layouts.as_plain_records(table)
        return predictions.read(table) if self.of_predictions and table.sample else table

    def _record_reader(self) -> RecordReader:
        """Find the columns, and stop if one that is needed is missing."""
        source, table = self.source, self.table
        reader = RecordReader(table.sample, table.naming, table.layout)
        layout = self.layout = replace(self.layout, image_column=table.layout.image_column)
        if reader.image:
            from persuasion.reading.pictures import Pictures

            path, has_ids = Path(self.path).expanduser(), reader.columns.id is not None
            skipped = source.skipped if self.keeps_places else None
            self.pictures = Pictures(path, reader.image, layout, has_ids, skipped)
        elif layout.image_column and not self.may_lack_images:
            raise BadCell(reader.lack_of("image", layout.image_column))
        elif layout.image_folder and not layout.image_column:
            raise BadCell("`image_folder` needs `image_column`, the column that names the images.")

        has_text = reader.columns.text is not None or self.pictures
        if self.need_text and not has_text:
            raise BadCell(reader.lack_of("text"))
        if not reader.has_labels and (self.need_labels or not has_text):
            raise BadCell(FOLDERS if source.of_images else reader.lack_of("label"))
        if layout.translation_column and not reader.translation:
            source.note(f"it has no column {layout.translation_column!r}, and no translations.")
        if layout.group_column and not reader.group:
            source.note(f"it has no column {layout.group_column!r}, and so no groups.")
        return reader

    def _entries(self, reader: RecordReader) -> Iterator[Entry]:
        """Yield each row's id, text and votes, and put aside what else it has."""
        source, reasons = self.source, Counter[str]()
        place, empty_rows = None, 0
        try:
            for number, (place, record) in enumerate(self.table.rows, 1):
                if source.gaps and (gap := source.gaps.pop(place, 0)):
                    yield from self._empty_entries(number + empty_rows, gap, reader)
                    empty_rows += gap
                if not record and self.keeps_places:
                    yield from self._empty_entries(number + empty_rows, 1, reader)
                    continue
                if empty_rows and not reader.columns.id:
                    self.places[str(number + empty_rows)] = str(number)
                entry = reader.entry(record, number + empty_rows * self.keeps_places)
                if self.pictures:
                    entry = self.pictures.with_words(record, entry)
                if source.uneven_cells or source.token_bounds:
                    entry = self.spans.as_counted(place, entry, self.as_written)
                if reader.group:
                    self.groups.setdefault(entry[:2], reader.text_in(record, reader.group))
                if reader.judged:
                    self._add_judged(entry[:2], reader.judged(record))
                if reader.translation:
                    translation = reader.text_in(record, reader.translation)
                    self._translations.setdefault(entry[:2], translation or None)
                if not entry[2] and (left_out := reader.left_out(record)):
                    reasons[left_out.reason] += 1
                    self.spare_ids.add(entry[0])
                else:
                    self.record = record
                    yield entry
        except BadCell as error:
            raise source.error(str(error), place) from None
        if empty_rows and not self.keeps_places:
            source.note(f"passing over {pluralize(empty_rows, 'empty row')}.")
        self.has_left_out = bool(reasons)
        for reason, count in reasons.items():
            source.note(f"leaving out {pluralize(count, 'row')} with {reason}.")

    def _empty_entries(self, start: int, count: int, reader: RecordReader) -> Iterator[Entry]:
        ids_count_lines = not {"one text a line", "fastText"}.isdisjoint(self.source.formats)
        has_ids = reader.columns.id and not ids_count_lines
        for number in range(start, start + count):
            row_id = f"(empty row {number})" if has_ids else str(number)
            if reader.columns.id:
                self.spare_ids.add(row_id)
            else:
                self.places[row_id] = ""
            if self.keeps_places:
                self.record, self.source.skipped[row_id] = {}, NO_WORDS
                yield row_id, "", None

    def _add_judged(self, key: Key, labels: Labels | None) -> None:
        """Unite the judged labels of rows that become one example. None stands for all."""
        earlier = self._judged.setdefault(key, labels)
        if earlier is None or labels is None:
            self._judged[key] = None
        elif earlier != labels:
            self._judged[key] = tuple(sorted({*earlier, *labels}))

    def _joined(self, entries: list[Entry], reader: RecordReader) -> Iterator[Entry]:
        """Join the rows that are one example. Mere copies stay, and the data report names them."""
        table, threshold = self.table, self.layout.label_threshold
        by_text = table.by_text and reader.columns.text is not None
        if len({text if by_text else row_id for row_id, text, _ in entries}) == len(entries):
            return iter(entries)
        groups = joining.grouped(entries, by_text)
        are_parts = threshold or table.by_annotator or any(map(joining.add_to_each_other, groups))
        if len(groups) == len(entries) or not are_parts:
            return iter(entries)
        for group in groups:
            row_id, text, _ = group[0]
            if self.as_sheet and len(group) < (threshold or 0):
                raise BadCell(f"id {row_id}: {sheet.too_few_answers(len(group))}")
            for entry in group[1:]:
                self.spare_ids.add(entry[0])
                if reader.judged:
                    self._add_judged((row_id, text), self._judged[entry[:2]])
        self.has_joined = True
        must_agree = bool(table.by_annotator or self.as_sheet) and not threshold
        joined = [joining.joined(group, must_agree) for group in groups]
        rule = ", each with all their labels. If rows are votes, set `label_threshold`"
        self.source.note(
            f"joining {len(entries):,} rows by {'text' if by_text else 'id'} into {len(groups):,}"
            f"{'' if threshold else rule}."
        )
        return iter(joined)

    def _finished(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        """Leave out the rows that nobody has looked at, or ask where that cannot be told."""
        if (self.layout.finished is None or self.as_sheet) and not self.table.may_be_unfinished:
            return entries
        all_entries = list(entries)
        unlabelled = [row_id for row_id, _, votes in all_entries if not votes]
        if self.layout.finished is None:
            if len(unlabelled) <= FEW_UNLABELLED * len(all_entries):
                return iter(all_entries)
            raise BadCell(
                f"{len(unlabelled):,} of its {len(all_entries):,} rows have no label, and the "
                "export does not say whether anybody looked at them. If so, set `finished` to "
                "true. To leave them out, set `finished` to false."
            )
        self.spare_ids.update(unlabelled)
        if unlabelled:
            self.source.note(f"leaving out {pluralize(len(unlabelled), 'row')} without a label.")
        return (entry for entry in all_entries if entry[2])

    def _fields(self, entries: Iterator[Entry], tally: VoteCounter | None) -> Iterator[Fields]:
        pictures = self.pictures.by_example if self.pictures else {}
        for row_id, text, votes in entries:
            if type(votes) is WithSpans and not (self.spans.unit or self.spans.is_undecided):
                remaining = [(row_id, text, votes), *entries]
                self.spans.decide_unit(remaining)
                yield from self._fields(iter(remaining), tally)
                return
            labels = None if votes is None else tally(votes) if tally else tuple(votes)
            spans = self.spans.placed(row_id, text, votes) if type(votes) is WithSpans else None
            if spans:
                spans = merged(spans) if self.has_joined else spans  # of several annotators
                spans = tuple(span for span in spans if span.label in (labels or ()))
            if not text and (reason := self.source.skipped.pop(row_id, None)):
                yield row_id, text, labels, *[None] * 5, reason
            elif spans is None and not (pictures or self._judged or self._translations):
                yield row_id, text, labels
            else:
                put_aside = (pictures, self._judged, self._translations)
                yield row_id, text, labels, spans, *(part.get((row_id, text)) for part in put_aside)

    def _review(self, reader: RecordReader, tally: VoteCounter | None) -> None:
        """Raise or note the doubts that only the whole file can show."""
        note, naming = self.source.note, reader.naming
        if reader.label_strings:
            strings = reader.label_strings.items()
            counts = {cell: count for cell, count in strings if reader.cells.needs_splitting(cell)}
            reader.cells.split.review(counts, note)
        if naming and naming.indexed and min(naming.indexes_used, default=0) == 1:
            note(
                f"no row has the index 0, which is {naming.indexed[0]!r}. Check that `label_names` "
                "has no header, and that the indexes count from 0."
            )
        if self.spans.is_undecided:
            fault = str(self.spans.fault).removeprefix(f"{self.source}: ")
            note(f"only its labels are read: {fault}")
        if tally:
            tally.review(note)
        elif reader.has_labels and reader.cells.has_met_repeats:
            note("a label that a row names twice counts once. For votes, set `label_threshold`.")
        consumed = (*self.table.consumed, WRITTEN_BY)
        self.unused = [column for column in reader.unused if column not in consumed]
        if self.pictures:
            self.pictures.review(note)
        if self.unused and not (
            self.keeps_cells or self.of_documents or self.of_predictions or self.as_sheet
        ):
            note(f"not reading the columns {first_few(self.unused, 12)}.")


def _table_of_facts(path: str) -> tuple[DataFile, list[Row]]:
    with open_data_file(path, None, quiet=True) as table:
        table.keeps_types = True
        return table, list(read_records(table, FileLayout(header=True), lines_will_do=False))
