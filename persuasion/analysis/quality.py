"""How good a model is on the labelled sample, label by label."""

import numpy as np
from scipy.stats import rankdata

from persuasion.analysis.findings import Record
from persuasion.data.taxonomy import LabelMatrix, Taxonomy, known_in
from persuasion.scoring.metrics import counts, f1_of
from persuasion.scoring.scores import Probabilities


def by_label(
    taxonomy: Taxonomy, gold: LabelMatrix, scores: Probabilities, given: LabelMatrix
) -> list[Record]:
    """A figure that the sample cannot give is None."""
    records, known, true = [], known_in(gold), np.ma.filled(gold, False)
    for at, (label, tally) in enumerate(zip(taxonomy.labels, counts(gold, given, 0), strict=True)):
        right, flagged, found = tally.tolist()
        judged, auc = known[:, at], None
        if pairs := found * (int(judged.sum()) - found):
            ranks = rankdata(scores[judged, at])[true[judged, at]]
            auc = float(ranks.sum() - found * (found + 1) / 2) / pairs
        records.append(
            {
                "label": label,
                "labelled": int(judged.sum()),
                "gold": found,
                "flagged": flagged,
                "precision": right / flagged if flagged else None,
                "recall": right / found if found else None,
                "f1": float(f1_of(tally)) if found or flagged else None,
                "auc": auc,
            }
        )
    return records
