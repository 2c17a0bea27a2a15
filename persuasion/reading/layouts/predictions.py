"""This module reads what `predict` or the server wrote, beside the columns of the user's file."""

from collections.abc import Iterator
from dataclasses import replace

from persuasion.base.console import pluralize
from persuasion.base.errors import NO_ANSWER
from persuasion.reading.data_file import Row
from persuasion.reading.layouts.record_stream import RecordStream

# Our column stands before any of the user's that has one of these names.
OF_PREDICT, OF_THE_SERVER = "labels", "most_specific"


def read(table: RecordStream) -> RecordStream:
    """Take the model's labels, never the user's, and stop at a text that it did not answer."""
    column = next((name for name in table.sample[0] if name in (OF_PREDICT, OF_THE_SERVER)), None)
    if not column or table.layout.label_column:
        return table

    def rows() -> Iterator[Row]:
        skipped = 0
        for row in table.rows:
            if str(reason := row.cells.get("skipped") or "").startswith(NO_ANSWER):
                raise table.source.error(f"this text has {reason}. Predict again.", row.place)
            skipped += bool(reason)
            if column == OF_THE_SERVER:  # it writes no spans, so any are the user's
                row.cells.pop("spans", None)
            yield row
        if skipped:
            table.source.note(
                f"the model skipped {pluralize(skipped, 'text')}, which get no label."
            )

    return replace(table, rows=rows(), layout=replace(table.layout, label_column=column))
