"""The spans of one file. It counts its offsets in one unit, which all of them together tell."""

from collections.abc import Sequence
from contextlib import suppress

from persuasion.data.examples import Spans
from persuasion.reading.data_file import BadCell, Evened
from persuasion.reading.joining import Entry
from persuasion.reading.labels import units
from persuasion.reading.labels.marks import WithSpans, spans_of
from persuasion.reading.layouts.record_stream import RecordStream

OUR_OWN = {"evidence", "written_by"}  # columns that only our own files have


class SpanReader:
    """A fault in them stops only those who use spans."""

    def __init__(self, table: RecordStream, has_texts: bool, as_written: bool) -> None:
        self.source, self.has_texts, self.as_written = table.source, has_texts, as_written
        self.of_tool = table.units or (
            [units.CHARACTERS] if OUR_OWN & table.sample[0].keys() else ()
        )
        self.unit = table.layout.offsets if has_texts else units.CHARACTERS
        self.fault: str | None = None
        self.is_undecided = False

    def decide(self, entries: Sequence[Entry]) -> None:
        marked = []
        for _, text, votes in entries:
            for mark in spans_of(votes):
                with suppress(BadCell):  # it is reported with its example later
                    marked.append((units.whole_numbers(mark), self._shown(text)))
        try:
            self.unit = units.unit_of(marked, self.of_tool, self.source.note)
        except BadCell as error:
            self.fault, self.is_undecided = str(self.source.error(str(error))), True

    def __call__(self, name: str, text: str, votes: WithSpans) -> Spans | None:
        if not self.unit:
            return None
        try:
            marks, own = (
                map(units.whole_numbers, votes.marks),
                self._shown(text) if self.has_texts else None,
            )
            return tuple(sorted({units.placed(mark, own, self.unit) for mark in marks}))
        except BadCell as error:
            if not self.fault:
                self.fault = str(self.source.error(str(error), f"example {name[:60]!r}"))
                self.source.note(f"only the labels of example {name[:60]!r} are read: {error}")
            return None

    def _shown(self, text: str) -> str:
        return text.written if self.as_written and type(text) is Evened else text
