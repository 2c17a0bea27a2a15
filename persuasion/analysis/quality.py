"""This module measures how good a model is on the labelled sample, label by label."""

import numpy as np

from persuasion.analysis.findings import Record
from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in
from persuasion.scoring.by_corpus import weighted_auc
from persuasion.scoring.metrics import counts, f1_of
from persuasion.scoring.scores import Probabilities


def by_label(
    taxonomy: Taxonomy, gold: LabelMatrix, scores: Probabilities, predicted: LabelMatrix
) -> list[Record]:
    """Return a record of figures for each label. One that the sample cannot give is None."""
    records, is_known, is_positive = [], known_in(gold), np.ma.filled(gold, False)
    for column, tally in enumerate(counts(gold, predicted, axis=0)):
        right, flagged, positives = tally.tolist()
        labelled = int(is_known[:, column].sum())
        auc = weighted_auc(scores[:, column], is_positive[:, column], is_known[:, column])
        records.append(
            {
                "label": taxonomy.labels[column],
                "labelled": labelled,
                "gold": positives,
                "flagged": flagged,
                "precision": right / flagged if flagged else None,
                "recall": right / positives if positives else None,
                "f1": float(f1_of(tally)) if positives or flagged else None,
                "auc": auc(np.ones((1, len(gold)))).item() if 0 < positives < labelled else None,
            }
        )
    return records
