"""What a system is to learn of each text and label, and how much that counts."""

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


def of_labels(train: Split, taxonomy: Taxonomy) -> Session:
    """It has weights and offsets only where they change something."""
    if not (train.judged or train.sources):
        return Session()
    weights = known_in(train.target_matrix(taxonomy)) * _corpus_weights(train)
    offsets = base_rates.offsets(train, taxonomy)
    return Session(
        weights=None if (weights == 1).all() else weights,
        offsets=offsets if offsets.any() else None,
    )


def of_teachers(settings: Settings, corpus: Corpus, runs: Sequence[Run]) -> tuple[Split, Session]:
    """All that the student trains on. Where only the teacher or the label speaks, it does alone."""
    train = labelled = corpus.all_train
    if corpus.unlabelled and len(texts := corpus.unlabelled.split):
        ids, nothing = [f"unlabelled:{row}" for row in range(len(texts))], [()] * len(texts)
        more = replace(texts, ids=ids, labels=nothing, judged=nothing, spans=None)
        train = Split.joined([labelled, more])
    gold, share = train.target_matrix(corpus.taxonomy), settings.model.teacher_share
    said, read = teachers.probabilities(runs, train, settings)
    known, present = known_in(gold), np.ma.filled(gold, False)
    if (offsets := of_labels(train, corpus.taxonomy).offsets) is not None:
        said = said / (said + (1 - said) * np.exp(-offsets))  # at its corpus's own rate
    mixed = np.where(known, share * said + (1 - share) * present, said)
    targets = np.where(read[:, None], mixed, present).astype(np.float32)
    weights = (known | read[:, None]) * _corpus_weights(train)
    return train, Session(
        targets=targets, weights=None if (weights == 1).all() else weights, offsets=offsets
    )


def _corpus_weights(train: Split) -> np.ndarray:
    """[examples, 1]."""
    return np.array([[one.source.weight if one.source else 1] for one in train], np.float32)
