"""What `predict` wrote: `labels` has the predictions, whatever it has kept beside them."""

from collections.abc import Iterator
from dataclasses import replace

from persuasion.base.console import counted
from persuasion.base.errors import NO_ANSWER
from persuasion.reading.data_file import Row
from persuasion.reading.layouts.record_stream import RecordStream


def read(table: RecordStream) -> RecordStream:
    if "labels" not in table.sample[0] or table.layout.label_column:
        return table

    def rows() -> Iterator[Row]:
        skipped = 0
        for row in table.rows:
            if str(why := row.cells.get("skipped") or "").startswith(NO_ANSWER):
                raise table.source.error(f"this text has {why}. Predict again.", row.place)
            skipped += bool(why)
            yield row
        if skipped:
            table.source.note(f"the model skipped {counted(skipped, 'text')}, which get no label.")

    return replace(table, rows=rows(), layout=replace(table.layout, label_column="labels"))
