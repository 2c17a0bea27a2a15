"""This module names the classes in Parquet from Hugging Face datasets, which holds indexes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from persuasion.base.errors import first_few
from persuasion.reading.columns import TOKEN_COLUMNS, Columns
from persuasion.reading.data_file import BadCell, DataFile, Row
from persuasion.reading.layouts.record_stream import LeftOut, RecordStream, root_of
from persuasion.reading.names import fold


def read(table: RecordStream) -> RecordStream:
    """Replace the indexes of classes by their names, if the file has those."""
    source, naming, layout, record = table.source, table.naming, table.layout, table.sample[0]
    if not naming or source.binary_format != "parquet" or naming.indexed or naming.knows("0"):
        return table
    from persuasion.reading.parsers import parquet

    features = parquet.class_features(source)
    # A column of three classes or more is no flag, whatever it is called.
    columns = [key for key, feature in features.items() if _class_count(feature) > 2]
    if columns and not Columns.among(record, layout, True).labels:
        if len(columns) > 1:
            raise BadCell(
                f"{first_few(columns)} each hold classes. Set `label_column` or `level_columns`."
            )
        layout = replace(layout, label_column=columns[0])
    roots = set(map(root_of, Columns.among(record, layout, True).labels))
    if any(fold(key) in TOKEN_COLUMNS for key in record):  # any list may hold their tags
        roots.update(root_of(key) for key, cell in record.items() if isinstance(cell, list))
    features = {key: feature for key, feature in features.items() if key in roots}
    are_alike = len(features) > 1 and len(set(map(str, features.values()))) == 1
    if are_alike and _class_count(next(iter(features.values()))) == 2:  # they are flags
        features = {}
    return replace(table, rows=_with_class_names(source, table.rows, features), layout=layout)


def _class_count(feature: Any) -> int:
    return len(feature.get("names", ())) if isinstance(feature, dict) else 0


def _with_class_names(source: DataFile, rows: Iterator[Row], features: Any) -> Iterator[Row]:
    from persuasion.reading.parsers import parquet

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
