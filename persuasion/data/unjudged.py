"""This module treats a label that was not judged as unknown, even where a file gives it."""

from dataclasses import replace

import numpy as np

from persuasion.base.console import log, pluralize
from persuasion.base.errors import first_few
from persuasion.data.examples import Split
from persuasion.data.taxonomy import Taxonomy, known_in


def named_labels(split: Split) -> set[str]:
    """Return the labels that the split's rows have, or were judged for."""
    rows = {*(split.labels or ()), *(split.judged or ())}
    return {label for row in rows for label in row or ()}


def only_judged(split: Split, taxonomy: Taxonomy, origin: object) -> Split:
    """Drop the unknown labels and their spans, so that no cut or hash depends on them."""
    if not split.judged or split.labels is None:
        return split
    gold = split.target_matrix(taxonomy)
    known_labels = taxonomy.decode(known_in(gold))
    present = taxonomy.decode(np.ma.filled(gold, False))
    labels, dropped = list(split.labels), []
    spans = list(split.spans or ())
    for row, (row_labels, row_known) in enumerate(zip(split.labels, known_labels, strict=True)):
        if unknown := [label for label in row_labels if label not in row_known]:
            labels[row] = tuple(taxonomy.most_specific(present[row]))
            dropped += unknown
            if spans and (marked := spans[row]):
                spans[row] = tuple(span for span in marked if span.label in row_known)
    if dropped:
        log.info(
            "%s: not using %s outside `judged` (%s). If they were looked for, add them there.",
            *(origin, pluralize(len(dropped), "label"), first_few(sorted(set(dropped)))),
        )
    return replace(split, labels=labels, spans=spans or None)
