"""The one reader of data files. docs/reference/file-formats.md lists what it accepts.

Its rule: read a file right, or stop and name the cause and the option. What it leaves out, splits
or joins, it says. A file goes through `source` (bytes to text), `formats` (text to records),
`exports` (a tool's records to plain ones), `records` and `labels` (to votes), and `joining`.
"""

import gc
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from persuasion.base.console import counted
from persuasion.base.errors import some
from persuasion.config.settings import FileLayout
from persuasion.data.examples import WRITTEN_BY, Example, Labels, Spans, Split, merged
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading import joining
from persuasion.reading.columns import Record
from persuasion.reading.exports import as_export
from persuasion.reading.formats import read_records
from persuasion.reading.joining import Entry, VoteCounter
from persuasion.reading.labels.marks import WithSpans, placed
from persuasion.reading.labels.naming import Inferred, Naming
from persuasion.reading.records import RecordReader
from persuasion.reading.source import BadCell, Evened, Row, Source, open_source

if TYPE_CHECKING:
    from persuasion.reading.pictures import Pictures

SAMPLE_ROWS = 200
MOST_GROUPS = 200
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
    the file, unless its rows may have to be joined by their ids. `as_written` keeps a cell's CRLF.
    """
    reading = Reading(path, taxonomy, layout, need_text, need_labels, skip_labels)
    reading.as_written = as_written
    yield from reading.stream()


class Reading:
    """One pass over a file. After it, the attributes tell what was understood."""

    source: Source
    reader: RecordReader | None = None
    span_fault: str | None = None
    pictures: "Pictures | None" = None
    records: list[Record] | None = None  # set it to get each row's cells, the unused ones too
    as_written = has_joined = may_lack_images = False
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
        self.groups: dict[tuple[str, str], str] = {}  # by id and text
        self._judged: dict[tuple[str, str], Labels | None] = {}
        self._translations: dict[tuple[str, str], str | None] = {}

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
            if not (sample := list(islice(rows := self._rows(), SAMPLE_ROWS))):
                return
            with self._explained(sample[0].place):
                reader = self.reader = self._start(sample, rows)
            entries, threshold = self._entries(reader), self.layout.label_threshold
            tally = VoteCounter(threshold) if threshold and reader.has_labels else None
            with self._explained():
                if reader.may_join or (reader.has_labels and self.export.by_text):
                    entries = self._joined(list(entries), reader)
                for name, text, votes in entries:
                    labels = votes if votes is None else tally(votes) if tally else tuple(votes)
                    image = self.pictures.found.get((name, text)) if self.pictures else None
                    more = self._more(name, text) if reader.judged or reader.translation else ()
                    if type(text) is Evened and self.as_written:
                        text = text.written
                    spans = self._spans(name, text, votes) if type(votes) is WithSpans else None
                    spans = spans and tuple(one for one in spans if one.label in (labels or ()))
                    yield Example(name, str(text), labels, spans, image, *more)
                self._review(reader, tally)

    def _more(self, *key: str) -> Any:
        return self._judged.get(key), self._translations.get(key)  # type: ignore[arg-type]

    def _rows(self) -> Iterator[Row]:
        if not self.source.of_images:
            return read_records(self.source, self.layout, lines_will_do=not self.need_labels)
        from persuasion.reading import pictures

        kept = {key: getattr(self.layout, key) for key in ("label_map", "ocr", "ocr_script")}
        self.layout = FileLayout(image_column=pictures.COLUMN, **kept)
        return pictures.as_rows(self.source, not self.skip_labels, self.need_labels)

    def _find_pictures(self, reader: RecordReader) -> None:
        if reader.image:
            from persuasion.reading.pictures import Pictures

            table, has_ids = Path(self.path).expanduser(), reader.columns.id is not None
            self.pictures = Pictures(table, reader.image, self.layout, has_ids)
        elif self.layout.image_column and not self.may_lack_images:
            raise BadCell(reader.lack_of("image", self.layout.image_column))
        elif self.layout.image_folder and not self.layout.image_column:
            raise BadCell("`image_folder` needs `image_column`, the column that names the images.")

    def _spans(self, name: str, text: str, votes: WithSpans) -> Spans | None:
        """A fault in them stops only those who use spans."""
        try:
            has_text = self.reader and self.reader.columns.text
            spans = placed(votes.marks, text if has_text else None, self.source.note)
        except BadCell as error:
            if not self.span_fault:
                self.span_fault = str(self.source.error(str(error), f"example {name[:60]!r}"))
                self.source.note(f"only the labels of example {name[:60]!r} are read: {error}")
            return None
        return merged(spans) if self.has_joined else spans  # of several annotators

    def _start(self, sample: list[Row], rest: Iterator[Row]) -> RecordReader:
        source = self.source
        naming = None if self.skip_labels else Naming(self.taxonomy, self.layout, source.note)
        export = self.export = as_export(source, sample, rest, self.layout, naming)
        sample = list(islice(export.rows, SAMPLE_ROWS))
        export.rows = chain(sample, export.rows)
        reader = RecordReader([row.cells for row in sample], naming, export.layout)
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
        place = None
        try:
            for number, (place, record) in enumerate(self.export.rows, 1):  # noqa: B007
                name, text, votes = entry = reader(record, number)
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
                    if self.records is not None:
                        self.records.append(record)
                    yield entry
        except BadCell as error:
            raise self.source.error(str(error), place) from None
        for why, count in reasons.items():
            self.source.note(f"leaving out {counted(count, 'row')} with {why}.")

    def _add_judged(self, key: tuple[str, str], more: Labels | None) -> None:
        """Rows that become one example have judged all that any of them has."""
        own = self._judged.setdefault(key, more)
        if own != more:
            self._judged[key] = None if own is None or more is None else (*sorted({*own, *more}),)

    def _joined(self, entries: list[Entry], reader: RecordReader) -> Iterator[Entry]:
        export, votes = self.export, self.layout.label_threshold is not None
        by_text = export.by_text and reader.columns.text is not None
        if len({text if by_text else name for name, text, _ in entries}) == len(entries):
            return iter(entries)
        groups = joining.grouped(entries, by_text)
        # Mere copies of a row stay, and the data report names them.
        if len(groups) == len(entries) or not (
            votes or export.by_annotator or any(map(joining.add_to_each_other, groups))
        ):
            return iter(entries)
        self.has_joined = True
        self.spare_ids.update(name for group in groups for name, _, _ in group[1:])
        for (name, text, _), *others in groups if reader.judged else ():
            for other in others:
                self._add_judged((name, text), self._judged[other[:2]])
        joined = [joining.joined(group, export.by_annotator and not votes) for group in groups]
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
        if tally:
            tally.review(self.source.note)
        elif reader.has_labels and reader.cells.met_repeats:
            self.source.note(
                "a label that a row names twice counts once. For votes, set `label_threshold`."
            )
        self.unused = [
            key for key in reader.unused if key not in (*self.export.consumed, WRITTEN_BY)
        ]
        if self.pictures:
            self.pictures.review(self.source.note)
        if self.unused and self.records is None:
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
