"""This module places the spans of one file, whose offsets all count in one unit."""

from collections.abc import Sequence
from contextlib import suppress

from persuasion.data.examples import Spans
from persuasion.reading.data_file import BadCell
from persuasion.reading.joining import Entry
from persuasion.reading.labels import units
from persuasion.reading.labels.marks import WithSpans, spans_of
from persuasion.reading.labels.units import CountedText
from persuasion.reading.layouts.record_stream import RecordStream

OUR_COLUMNS = {"evidence", "written_by"}  # only files that persuasion wrote have them


class SpanReader:
    """A span reader keeps a fault in the spans for later, so that it stops only their users."""

    def __init__(self, table: RecordStream, has_texts: bool) -> None:
        self.source, self.has_texts = table.source, has_texts
        is_ours = OUR_COLUMNS & table.sample[0].keys()
        self.tool_unit = table.tool_unit or (units.CHARACTERS if is_ours else None)
        self.unit = table.layout.offsets if has_texts else units.CHARACTERS
        self.fault: str | None = None
        self.is_undecided = False
        self._counted: dict[tuple[str, str], CountedText] = {}  # by id and text
        self._latest_place: object = None

    def as_counted(self, place: object, entry: Entry, as_written: bool) -> Entry:
        """Remember a row's CRLF and tokens, in which its offsets may count.

        With `as_written`, the entry that is returned has its CRLF back.
        """
        if place != self._latest_place:  # the annotators of one row share its place
            self.source.uneven_cells.pop(self._latest_place, None)
            self._latest_place = place
        row_id, text, votes = entry
        written = self.source.uneven_cells.get(place, {}).get(text, text)
        tokens = self.source.token_bounds.pop(place, None)
        if as_written and written != text:
            return row_id, written, votes
        if spans_of(votes):
            self._counted[row_id, text] = CountedText(written, written != text, tokens)
        return entry

    def decide_unit(self, entries: Sequence[Entry]) -> None:
        marks = []
        for row_id, text, votes in entries:
            for mark in spans_of(votes):
                with suppress(BadCell):  # it is reported with its example later
                    marks.append((units.with_whole_numbers(mark), self._text_of(row_id, text)))
        try:
            self.unit = units.unit_of(marks, self.tool_unit, self.source.note)
        except BadCell as error:
            self.fault, self.is_undecided = str(self.source.error(str(error))), True

    def placed(self, row_id: str, text: str, votes: WithSpans) -> Spans | None:
        """Return an example's spans in characters, or None if they cannot be read."""
        if not self.unit:
            return None
        counted_text = self._text_of(row_id, text) if self.has_texts else None
        try:
            marks = map(units.with_whole_numbers, votes.marks)
            return tuple(sorted({units.as_span(mark, counted_text, self.unit) for mark in marks}))
        except BadCell as error:
            if not self.fault:
                self.fault = str(self.source.error(str(error), f"example {row_id[:60]!r}"))
                self.source.note(f"only the labels of example {row_id[:60]!r} are read: {error}")
            return None

    def _text_of(self, row_id: str, text: str) -> CountedText:
        return self._counted.get((row_id, text)) or CountedText(text)
