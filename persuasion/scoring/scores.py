"""A system's probabilities, always with their ids and label names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from persuasion.base.errors import UserError, damaged_run, some
from persuasion.base.files import atomic

Probabilities = NDArray[np.float32]  # [examples, labels]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Scores:
    ids: Sequence[str]
    labels: Sequence[str]
    values: Probabilities

    def aligned(self, ids: Sequence[str], labels: Sequence[str], source: object) -> Probabilities:
        """The values in the given order. `source` names these scores if they do not match."""
        rows = positions(ids, self.ids, "ids", source)
        columns = positions(labels, self.labels, "labels", source)
        return self.values[np.ix_(rows, columns)]

    def save(self, path: Path) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        # The ids are known by position, so a label may itself be called "id".
        columns = [pa.array(self.ids, pa.string()), *map(pa.array, self.values.T)]
        with atomic(path) as scratch:
            pq.write_table(pa.table(columns, names=["id", *self.labels]), scratch)

    @classmethod
    def load(cls, path: Path) -> "Scores":
        import pyarrow.parquet as pq

        try:
            table = pq.ParquetFile(path).read()
        except (ValueError, OSError) as error:
            raise damaged_run(path) from error
        values = np.stack([column.to_numpy() for column in table.columns[1:]], axis=1)
        return cls(table.column(0).to_pylist(), table.column_names[1:], values)


def positions(wanted: Sequence[str], held: Sequence[str], what: str, source: object) -> list[int]:
    """Where each wanted name stands among the held ones. The two must be the same set."""
    if list(wanted) == list(held):
        return list(range(len(held)))
    place = {name: position for position, name in enumerate(held)}
    missing = [name for name in wanted if name not in place]
    extra = sorted(place.keys() - set(wanted))
    faults = [
        f"{verb} {some(names)}" for verb, names in (("lacks", missing), ("adds", extra)) if names
    ]
    if faults or len(place) != len(held):
        raise UserError(
            f"The {what} of {source} do not match: it {' and '.join(faults) or 'repeats some'}. "
            "Use results for the same data and taxonomy."
        )
    return [place[name] for name in wanted]
