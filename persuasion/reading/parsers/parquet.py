"""This module reads Parquet, one batch at a time, and the class names that are stored in it."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from persuasion.reading.data_file import BadCell, DataFile, Row

UNLABELLED = -1


def read_parquet(source: DataFile) -> Iterator[Row]:
    source.formats.append("Parquet")
    try:
        with pq.ParquetFile(source.path) as file:
            records = (row for batch in file.iter_batches(4096) for row in batch.to_pylist())
            for number, record in enumerate(records, 1):
                yield Row(f"row {number}", record)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise source.error("this Parquet file is damaged. Write it again.") from error


def class_features(source: DataFile) -> dict[str, Any]:
    """Return Hugging Face's description of each column that holds classes as indexes."""
    described = (pq.read_schema(source.path).metadata or {}).get(b"huggingface")
    try:
        features = json.loads(described)["info"]["features"].items() if described else ()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise source.error("its class names cannot be read. Set `label_names`.") from None
    return {column: feature for column, feature in features if "ClassLabel" in str(feature)}


def is_withheld(source: DataFile, column: str) -> bool:
    """Return whether no row has a class, as in a test split."""
    classes = pq.read_table(source.path, columns=[column])[column]
    return pa.types.is_integer(classes.type) and classes.unique().to_pylist() == [UNLABELLED]


def with_class_names(value: Any, feature: Any) -> Any:
    """Return the value with each class index as a list of its name, which is never split."""
    if isinstance(feature, list):
        feature = feature[0]
    if value is None or not isinstance(feature, dict):
        return value
    if "_type" in feature and "feature" in feature:
        return with_class_names(value, feature["feature"])
    if isinstance(value, list):
        items = [with_class_names(item, feature) for item in value]
        return [name for names in items for name in names or ()] if "names" in feature else items
    if isinstance(value, dict):
        return {key: with_class_names(inner, feature.get(key)) for key, inner in value.items()}
    if feature.get("_type") != "ClassLabel" or type(value) is not int:
        return value
    if not UNLABELLED <= value < len(names := feature.get("names", ())):
        raise BadCell(f"index {value} is past the file's {len(names)} class names.")
    return [] if value == UNLABELLED else [names[value]]


def column_types(source: DataFile) -> dict[str, pa.DataType]:
    return {column.name: column.type for column in pq.read_schema(source.path)}
