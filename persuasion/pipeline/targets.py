"""This module says what a system is to learn of each text and label, and how much that counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from persuasion.config.settings import Settings
from persuasion.data.examples import Corpus, Split
from persuasion.data.taxonomy import Taxonomy, known_in
from persuasion.pipeline import teachers
from persuasion.runs.folder import Run
from persuasion.scoring import base_rates
from persuasion.systems.base import Session


def from_labels(train: Split, taxonomy: Taxonomy) -> Session:
    """Return a session for the gold labels, with weights and offsets only where they matter."""
    if not (train.judged or train.sources):
        return Session()
    weights = known_in(train.target_matrix(taxonomy)) * _corpus_weights(train)
    offsets = base_rates.offsets(train, taxonomy)
    return Session(
        weights=None if (weights == 1).all() else weights,
        offsets=offsets if offsets.any() else None,
    )


def from_teachers(settings: Settings, corpus: Corpus, runs: Sequence[Run]) -> tuple[Split, Session]:
    """Return a student's training examples, and a session with the targets that it learns.

    A target mixes the teachers' score with the gold label. Where only one of the two is there, it
    stands alone.
    """
    train = labelled = corpus.all_train
    if corpus.unlabelled and len(texts := corpus.unlabelled.split):
        ids, nothing = [f"unlabelled:{row}" for row in range(len(texts))], [()] * len(texts)
        unlabelled = replace(texts, ids=ids, labels=nothing, judged=nothing, spans=None)
        train = Split.joined([labelled, unlabelled])
    gold, share = train.target_matrix(corpus.taxonomy), settings.model.teacher_share
    teacher_scores, is_readable = teachers.probabilities(runs, train, settings)
    is_judged, present = known_in(gold), np.ma.filled(gold, False)
    if (offsets := from_labels(train, corpus.taxonomy).offsets) is not None:
        teacher_scores = teacher_scores / (
            teacher_scores + (1 - teacher_scores) * np.exp(-offsets)
        )  # at its corpus's own rate
    mixed = np.where(is_judged, share * teacher_scores + (1 - share) * present, teacher_scores)
    targets = np.where(is_readable[:, None], mixed, present).astype(np.float32)
    weights = (is_judged | is_readable[:, None]) * _corpus_weights(train)
    return train, Session(
        targets=targets, weights=None if (weights == 1).all() else weights, offsets=offsets
    )


def _corpus_weights(train: Split) -> np.ndarray:
    """Return the weight of each example's corpus, as [examples, 1]."""
    return np.array(
        [[example.source.weight if example.source else 1] for example in train], np.float32
    )
