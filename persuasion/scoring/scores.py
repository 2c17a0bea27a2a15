"""This module stores a system's probabilities, always with their ids and label names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from persuasion.base.errors import UserError, damaged_run_error, first_few
from persuasion.base.files import atomic

Probabilities = NDArray[np.float32]  # [examples, labels]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Scores:
    """Scores are a matrix of probabilities, with its rows' ids and its columns' labels."""

    ids: Sequence[str]
    labels: Sequence[str]
    values: Probabilities

    def aligned(self, ids: Sequence[str], labels: Sequence[str], source: object) -> Probabilities:
        """Return the values in the given order. `source` names these scores in an error."""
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
            raise damaged_run_error(path) from error
        values = np.stack([column.to_numpy() for column in table.columns[1:]], axis=1)
        return cls(table.column(0).to_pylist(), table.column_names[1:], values)


def positions(names: Sequence[str], stored: Sequence[str], kind: str, source: object) -> list[int]:
    """Return where each name stands among the stored ones. The two must be the same set.

    `kind` and `source` say in the error what the names are, and whose.
    """
    if list(names) == list(stored):
        return list(range(len(stored)))
    place = {name: position for position, name in enumerate(stored)}
    missing = [name for name in names if name not in place]
    extra = sorted(place.keys() - set(names))
    differences = {"lacks": missing, "adds": extra}
    faults = [f"{verb} {first_few(listing)}" for verb, listing in differences.items() if listing]
    if faults or len(place) != len(stored):
        raise UserError(
            f"The {kind} of {source} do not match: it {' and '.join(faults) or 'repeats some'}. "
            "Use results for the same data and taxonomy."
        )
    return [place[name] for name in names]
