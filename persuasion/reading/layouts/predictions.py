"""This module reads what `predict` wrote, in which `labels` has the predictions."""

from collections.abc import Iterator
from dataclasses import replace

from persuasion.base.console import pluralize
from persuasion.base.errors import NO_ANSWER
from persuasion.reading.data_file import Row
from persuasion.reading.layouts.record_stream import RecordStream


def read(table: RecordStream) -> RecordStream:
    """Take `labels` as the labels, and stop at a text that the model did not answer."""
    if "labels" not in table.sample[0] or table.layout.label_column:
        return table

    def rows() -> Iterator[Row]:
        skipped = 0
        for row in table.rows:
            if str(reason := row.cells.get("skipped") or "").startswith(NO_ANSWER):
                raise table.source.error(f"this text has {reason}. Predict again.", row.place)
            skipped += bool(reason)
            yield row
        if skipped:
            table.source.note(
                f"the model skipped {pluralize(skipped, 'text')}, which get no label."
            )

    return replace(table, rows=rows(), layout=replace(table.layout, label_column="labels"))
