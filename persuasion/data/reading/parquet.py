"""Records from Parquet, one batch in memory at a time."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from persuasion.data.reading.source import Row, Source


def read_parquet(source: Source) -> Iterator[Row]:
    try:
        with pq.ParquetFile(source.path) as file:
            records = (row for batch in file.iter_batches(4096) for row in batch.to_pylist())
            for number, record in enumerate(records, 1):
                yield Row(f"row {number}", record)
    except (pa.ArrowException, OSError) as error:
        raise source.error("this Parquet file is damaged. Write it again.") from error
