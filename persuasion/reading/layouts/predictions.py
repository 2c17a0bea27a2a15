"""This module reads what `predict` or the server wrote, beside the columns of the user's file."""

from collections.abc import Iterator
from dataclasses import replace

from persuasion.base.console import pluralize
from persuasion.base.errors import NO_ANSWER
from persuasion.reading.data_file import Row
from persuasion.reading.layouts.record_stream import RecordStream
from persuasion.reading.names import fold


def read(table: RecordStream) -> RecordStream:
    """Take the model's labels, never the user's, and stop at a text that it did not answer."""
    columns = {fold(name): name for name in reversed(table.sample[0])}  # ours come first
    # Only `predict` renames a column of the user's that is called `labels` or `spans`.
    of_the_server = "highest score" in columns and columns.get("most specific")
    if not (column := of_the_server or columns.get("labels")) or table.layout.label_column:
        return table

    def rows() -> Iterator[Row]:
        skipped = 0
        for row in table.rows:
            if str(reason := row.cells.get("skipped") or "").startswith(NO_ANSWER):
                raise table.source.error(f"this text has {reason}. Predict again.", row.place)
            skipped += bool(reason)
            if of_the_server:
                row.cells.pop("spans", None)
            yield row
        if skipped:
            table.source.note(
                f"the model skipped {pluralize(skipped, 'text')}, which get no label."
            )

    return replace(table, rows=rows(), layout=replace(table.layout, label_column=column))
