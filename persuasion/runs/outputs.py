"""The files of one held-out split, the same for a run and for an ensemble."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from persuasion.data.writing import write_records
from persuasion.scoring.intervals import f1_interval
from persuasion.scoring.metrics import counts, summarise
from persuasion.scoring.scores import Scores
from persuasion.taxonomy import LabelMatrix, Taxonomy


def write_split(
    folder: Path,
    split: str,
    taxonomy: Taxonomy,
    scores: Scores,
    predicted: LabelMatrix,
    gold: LabelMatrix | None,
) -> dict[str, Any] | None:
    """Write scores, predictions and gold labels. Returns the metrics, if there is gold."""
    scores.save(folder / "scores" / f"{split}.parquet")
    _write_labels(folder / "predictions" / f"{split}.json", scores.ids, taxonomy.decode(predicted))
    if gold is None:
        return None
    _write_labels(folder / "gold" / f"{split}.json", scores.ids, taxonomy.decode(gold))
    interval = f1_interval(counts(gold, predicted, axis=1))
    return {**summarise(taxonomy, gold, predicted), "hF1_interval": [interval.low, interval.high]}


def _write_labels(path: Path, ids: Sequence[str], labels: Sequence[list[str]]) -> None:
    records = ({"id": one, "labels": row} for one, row in zip(ids, labels, strict=True))
    write_records(records, path, "json")
