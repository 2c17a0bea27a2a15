"""Parquet from Hugging Face datasets, which holds classes as indexes, and their names beside."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from persuasion.base.errors import some
from persuasion.config.settings import FileLayout
from persuasion.reading.columns import TOKEN_COLUMNS, Columns, Record
from persuasion.reading.data_file import BadCell, DataFile, Row
from persuasion.reading.layouts.record_stream import LeftOut, RecordStream
from persuasion.reading.names import fold


def read(table: RecordStream) -> RecordStream:
    source, naming, first = table.source, table.naming, table.sample[0]
    if not naming or source.binary_format != "parquet" or naming.indexed or naming.knows("0"):
        return table
    layout = _with_class_column(source, first, table.layout)
    wanted = list(Columns.among(first, layout, True).labels)
    if any(fold(key) in TOKEN_COLUMNS for key in first):  # any list may hold their tags
        wanted += [key for key, value in first.items() if isinstance(value, list)]
    return replace(table, rows=_with_class_names(source, table.rows, wanted), layout=layout)


def _with_class_column(source: DataFile, first: Record, layout: FileLayout) -> FileLayout:
    """A column of three classes or more is no flag, whatever it is called."""
    from persuasion.reading.parsers import parquet

    features = parquet.class_features(source).items()
    found = [
        key for key, one in features if isinstance(one, dict) and len(one.get("names", ())) > 2
    ]
    if not found or Columns.among(first, layout, True).labels:
        return layout
    if len(found) > 1:
        raise BadCell(f"{some(found)} each hold classes. Set `label_column` or `level_columns`.")
    return replace(layout, label_column=found[0])


def _with_class_names(
    source: DataFile, rows: Iterator[Row], labels: Sequence[str]
) -> Iterator[Row]:
    from persuasion.reading.parsers import parquet

    wanted = {name.partition(".")[0] for name in labels}
    features = {key: one for key, one in parquet.class_features(source).items() if key in wanted}
    if len(features) > 1 and len({str(one) for one in features.values()}) == 1:
        # Columns that all have the same two classes are flags.
        features = {key: one for key, one in features.items() if len(one.get("names", ())) != 2}
    withheld = [key for key in features if parquet.is_withheld(source, key)]
    for place, record in rows:
        for key, feature in features.items():
            if key in withheld:
                del record[key]
            elif record[key] == parquet.UNLABELLED:
                record[key] = LeftOut("the class -1")
            else:
                with source.blamed(place):
                    record[key] = parquet.with_class_names(record[key], feature)
        yield Row(place, record)
