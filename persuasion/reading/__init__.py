"""The one reader of data files. docs/reference/file-formats.md lists what it accepts.

Its rule: read a file right, or stop and name the cause and the option. What it leaves out, splits
or joins, it says. A file goes through `source` (bytes to text), `formats` (text to records),
`layouts` (a tool's records to plain ones), `records` and `labels` (to votes), `joining`
and `spans`.
"""

import gc
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from persuasion.base.console import counted
from persuasion.base.errors import some
from persuasion.config.settings import FileLayout
from persuasion.data.examples import (
    WRITTEN_BY,
    Example,
    Labels,
    Split,
    Unread,
    merged,
    plain_example,
)
from persuasion.data.languages import NO_WORDS
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading import documents, joining, layouts
from persuasion.reading.columns import Record
from persuasion.reading.data_file import BadCell, DataFile, Evened, Row, open_source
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


def read_examples(
    path: Path | str,
    taxonomy: Taxonomy | Inferred | None = None,
    layout: FileLayout | None = None,
    *,
    need_text: bool = True,
    need_labels: bool = False,
    skip_labels: bool = False,
    as_written: bool = False,
) -> Iterator[Example]:
    """Yield a file's examples. `-` is standard input. Missing ids count from 1.

    Labels take the taxonomy's spelling; without one, any label goes. Memory does not grow with
    the file, unless it has spans, or rows to be joined. `as_written` keeps a cell's CRLF.
    """
    reading = Reading(path, taxonomy, layout, need_text, need_labels, skip_labels)
    reading.as_written = as_written
    return reading.stream()


class Reading:
    """One pass over a file. After it, the attributes tell what was understood."""

    source: DataFile
    reader: RecordReader | None = None
    spans: SpanReader | None = None
    pictures: "Pictures | None" = None
    record: Record  # of the latest example, with `keeps_cells`
    as_written = has_joined = has_left_out = may_lack_images = of_documents = False
    of_predictions = False
    keeps_places = False  # an empty row or a damaged file gives an `Unread` text
    keeps_cells = False  # the other columns are of use, with their types
    as_sheet: bool | None = False  # whether an empty cell is a row not yet labelled; None asks
    quiet = False  # for files that we know, whose notes would tell nothing

    def __init__(
        self,
        path: Path | str,
        taxonomy: Taxonomy | Inferred | None = None,
        layout: FileLayout | None = None,
        need_text: bool = True,
        need_labels: bool = False,
        skip_labels: bool = False,
    ) -> None:
        self.path, self.layout = path, (layout or FileLayout()).checked()
        self.taxonomy = Inferred() if taxonomy is None else taxonomy
        self.need_text, self.need_labels, self.skip_labels = need_text, need_labels, skip_labels
        self.unused: list[str] = []
        self.spare_ids: set[str] = set()  # of rows that were left out, or joined to another
        self.places: dict[str, str] = {}  # without ids: each row's number, by that with the gaps
        self.groups: dict[tuple[str, str], str] = {}  # by id and text
        self._judged: dict[tuple[str, str], Labels | None] = {}
        self._translations: dict[tuple[str, str], str | None] = {}

    @property
    def span_fault(self) -> str | None:
        return self.spans.fault if self.spans else None

    def split(self, language: str = "en") -> Split:
        split = Split.of(self.examples(), language)
        if (count := len(set(self.groups.values()))) > MOST_GROUPS:
            raise self.source.error(
                f"`group_column` has {count:,} different values. Choose one with {MOST_GROUPS} "
                "at most."
            )
        groups = [self.groups[one.id, one.text] for one in split] if self.groups else None
        return replace(split, groups=groups)

    def examples(self) -> list[Example]:
        with _without_garbage_collection():
            return list(self.stream())

    def stream(self) -> Iterator[Example]:
        with open_source(self.path, self.layout.encoding, self.quiet, True) as self.source:
            self.source.keeps_types = self.keeps_cells
            if (first := next(rows := self._rows(), None)) is None:
                return
            with self._explained(first.place):
                reader = self.reader = self._start(chain([first], rows))
            if reader is None:
                return
            entries, threshold = self._entries(reader), self.layout.label_threshold
            tally = VoteCounter(threshold) if threshold and reader.has_labels else None
            self.spans = SpanReader(self.table, reader.columns.text is not None, self.as_written)
            with self._explained():
                if reader.may_join or (reader.has_labels and self.table.by_text):
                    entries = self._joined(list(entries), reader)
                if reader.has_labels and not self.table.layout.finished:
                    entries = self._finished(entries)
                yield from self._examples(entries, reader, tally, self.spans)
                self._review(reader, tally)

    def _examples(
        self,
        entries: Iterator[Entry],
        reader: RecordReader,
        tally: VoteCounter | None,
        read: SpanReader,
    ) -> Iterator[Example]:
        is_plain = not (tally or self.pictures or reader.judged or reader.translation)
        for name, text, votes in entries:
            if is_plain and type(votes) is dict and type(text) is str:
                yield plain_example(name, text, tuple(votes))
                continue
            spans = None
            if type(votes) is WithSpans:
                if not (read.unit or read.is_undecided):
                    read.decide(rest := [(name, text, votes), *entries])
                    yield from self._examples(iter(rest), reader, tally, read)
                    return
                spans = read(name, text, votes)
            labels = votes if votes is None else tally(votes) if tally else tuple(votes)
            if spans:
                spans = merged(spans) if self.has_joined else spans  # of several annotators
                spans = tuple(one for one in spans if one.label in (labels or ()))
            image = self.pictures.found.get((name, text)) if self.pictures else None
            more = self._more(name, text) if reader.judged or reader.translation else ()
            if type(text) is not str and type(text) is not Unread:
                text = text.written if type(text) is Evened and self.as_written else str(text)
            yield Example(name, text, labels, spans, image, *more)

    def _finished(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        """Without the rows that nobody has looked at. Where that cannot be told, it asks."""
        if (self.layout.finished is None or self.as_sheet) and not self.table.may_be_unfinished:
            return entries
        every = list(entries)
        bare = [name for name, _, votes in every if not votes]
        if self.layout.finished is None:
            if len(bare) <= FEW_UNLABELLED * len(every):
                return iter(every)
            raise BadCell(
                f"{len(bare):,} of its {len(every):,} rows have no label, and the export does not "
                "say whether anybody looked at them. If so, set `finished` to true. To leave "
                "them out, set `finished` to false."
            )
        self.spare_ids.update(bare)
        if bare:
            self.source.note(f"leaving out {counted(len(bare), 'row')} without a label.")
        return (entry for entry in every if entry[2])

    def _more(self, *key: str) -> Any:
        return self._judged.get(key), self._translations.get(key)  # type: ignore[arg-type]

    def _rows(self) -> Iterator[Row]:
        if not self.need_labels and documents.are_meant(self.source, self.layout):
            self.of_documents, self.source.of_images = True, False
            encoding, self.layout = self.layout.encoding, FileLayout()
            return documents.as_rows(self.source, encoding, self.keeps_places)
        if not self.source.of_images:
            return read_records(self.source, self.layout, lines_will_do=not self.need_labels)
        from persuasion.reading import pictures

        kept = {key: getattr(self.layout, key) for key in ("label_map", "ocr", "ocr_script")}
        self.layout = FileLayout(image_column=pictures.COLUMN, **kept)
        return pictures.as_rows(
            self.source, not self.skip_labels, self.need_labels, self.keeps_places
        )

    def _find_pictures(self, reader: RecordReader) -> None:
        if reader.image:
            from persuasion.reading.pictures import Pictures

            table, has_ids = Path(self.path).expanduser(), reader.columns.id is not None
            self.pictures = Pictures(table, reader.image, self.layout, has_ids, self.keeps_places)
        elif self.layout.image_column and not self.may_lack_images:
            raise BadCell(reader.lack_of("image", self.layout.image_column))
        elif self.layout.image_folder and not self.layout.image_column:
            raise BadCell("`image_folder` needs `image_column`, the column that names the images.")

    def _start(self, rows: Iterator[Row]) -> RecordReader | None:
        source = self.source
        if "CoNLL" in source.formats:  # its columns were positions in a line
            self.layout = replace(self.layout, text_column=None, label_column=None)
        naming = None if self.skip_labels else Naming(self.taxonomy, self.layout, source.note)
        table = RecordStream(source, rows, self.layout, naming, self.as_sheet, self.of_predictions)
        table = self.table = (
            table if self.of_documents or not table.sample else layouts.plain(table)
        )
        if not table.sample:
            return None
        if self.of_predictions:
            table = self.table = predictions.read(table)
        reader = RecordReader(table.sample, naming, layout := table.layout)
        self.layout = replace(self.layout, image_column=layout.image_column)
        self._find_pictures(reader)
        has_text = reader.columns.text is not None or self.pictures
        if self.need_text and not has_text:
            raise BadCell(reader.lack_of("text"))
        if not reader.has_labels and (self.need_labels or not has_text):
            raise BadCell(FOLDERS if source.of_images else reader.lack_of("label"))
        if self.layout.translation_column and not reader.translation:
            source.note(
                f"it has no column {self.layout.translation_column!r}, and no translations."
            )
        if self.layout.group_column and not reader.group:
            source.note(f"it has no column {self.layout.group_column!r}, and so no groups.")
        return reader

    def _entries(self, reader: RecordReader) -> Iterator[Entry]:
        reasons: Counter[str] = Counter()
        place, gaps, empty = None, self.source.gaps, 0
        has_more = self.pictures or reader.group or reader.judged or reader.translation
        is_plain = not (has_more or self.keeps_places or self.keeps_cells)
        try:
            for number, (place, record) in enumerate(self.table.rows, 1):
                if is_plain and not (gaps or empty):
                    entry = reader(record, number)
                    if entry[2] or not (reason := reader.left_out(record)):
                        yield entry
                    else:
                        reasons[reason] += 1
                        self.spare_ids.add(entry[0])
                    continue
                if gaps and (gap := gaps.pop(place, 0) if type(place) is str else 0):
                    yield from self._empty_rows(range(number + empty, number + empty + gap), reader)
                    empty += gap
                if not record and self.keeps_places:
                    yield from self._empty_rows(range(number + empty, number + empty + 1), reader)
                    continue
                if empty and not reader.columns.id:
                    self.places[str(number + empty)] = str(number)
                name, text, votes = entry = reader(record, number + empty * self.keeps_places)
                if self.pictures:
                    name, text, votes = entry = self.pictures(record, entry)
                if reader.group:
                    self.groups.setdefault((name, text), reader.group_of(record))
                if reader.judged:
                    self._add_judged((name, text), reader.judged(record))
                if reader.translation:
                    self._translations.setdefault((name, text), reader.translation_of(record))
                if not votes and (reason := reader.left_out(record)):
                    reasons[reason] += 1
                    self.spare_ids.add(name)
                else:
                    self.record = record
                    yield entry
        except BadCell as error:
            raise self.source.error(str(error), place) from None
        if empty and not self.keeps_places:
            self.source.note(f"passing over {counted(empty, 'empty row')}.")
        self.has_left_out = bool(reasons)
        for why, count in reasons.items():
            self.source.note(f"leaving out {counted(count, 'row')} with {why}.")

    def _empty_rows(self, numbers: range, reader: RecordReader) -> Iterator[Entry]:
        has_own_ids = reader.columns.id and not {"one text a line", "fastText"} & {
            *self.source.formats
        }
        for name in (f"(empty row {n})" if has_own_ids else str(n) for n in numbers):
            if reader.columns.id:
                self.spare_ids.add(name)
            else:
                self.places[name] = ""
            if self.keeps_places:
                self.record = {}
                yield name, Unread.because(NO_WORDS), None

    def _add_judged(self, key: tuple[str, str], more: Labels | None) -> None:
        """Rows that become one example have judged all that any of them has."""
        own = self._judged.setdefault(key, more)
        if own != more:
            self._judged[key] = None if own is None or more is None else (*sorted({*own, *more}),)

    def _joined(self, entries: list[Entry], reader: RecordReader) -> Iterator[Entry]:
        table, votes = self.table, self.layout.label_threshold is not None
        by_text = table.by_text and reader.columns.text is not None
        if len({text if by_text else name for name, text, _ in entries}) == len(entries):
            return iter(entries)
        groups = joining.grouped(entries, by_text)
        # Mere copies of a row stay, and the data report names them.
        if len(groups) == len(entries) or not (
            votes or table.by_annotator or any(map(joining.add_to_each_other, groups))
        ):
            return iter(entries)
        least = (self.layout.label_threshold or 0) if self.as_sheet else 0
        if few := [group for group in groups if len(group) < least]:
            raise BadCell(f"id {few[0][0][0]}: {sheet.too_few_answers(len(few[0]))}")
        self.has_joined = True
        self.spare_ids.update(name for group in groups for name, _, _ in group[1:])
        for (name, text, _), *others in groups if reader.judged else ():
            for other in others:
                self._add_judged((name, text), self._judged[other[:2]])
        must_agree = bool(table.by_annotator or self.as_sheet) and not votes
        joined = [joining.joined(group, must_agree) for group in groups]
        rule = (
            ""
            if votes
            else ", each with all their labels. If rows are votes, set `label_threshold`"
        )
        by = "text" if by_text else "id"
        self.source.note(f"joining {len(entries):,} rows by {by} into {len(groups):,}{rule}.")
        return iter(joined)

    def _review(self, reader: RecordReader, tally: VoteCounter | None) -> None:
        if reader.strings:
            cut = {cell: n for cell, n in reader.strings.items() if reader.cells.is_cut(cell)}
            reader.cells.split.review(cut, self.source.note)
        naming = reader.naming
        if naming and naming.indexed and min(naming.indexes_used, default=0) == 1:
            self.source.note(
                f"no row has the index 0, which is {naming.indexed[0]!r}. Check that `label_names` "
                "has no header, and that the indexes count from 0."
            )
        if self.spans and self.spans.is_undecided:
            said = str(self.spans.fault).removeprefix(f"{self.source}: ")
            self.source.note(f"only its labels are read: {said}")
        if tally:
            tally.review(self.source.note)
        elif reader.has_labels and reader.cells.met_repeats:
            self.source.note(
                "a label that a row names twice counts once. For votes, set `label_threshold`."
            )
        self.unused = [
            key for key in reader.unused if key not in (*self.table.consumed, WRITTEN_BY)
        ]
        if self.pictures:
            self.pictures.review(self.source.note)
        if self.unused and not (
            self.keeps_cells or self.of_documents or self.of_predictions or self.as_sheet
        ):
            self.source.note(f"not reading the columns {some(self.unused, 12)}.")

    @contextmanager
    def _explained(self, place: object = None) -> Iterator[None]:
        try:
            yield
        except BadCell as error:
            raise self.source.error(str(error), place) from None


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Rows hold no cycles, and looking for some takes a quarter of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
