"""`model.teacher`: the targets that teachers give their student."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from persuasion.cache import TextCache
from persuasion.config import Settings
from persuasion.data.examples import Corpus, Split
from persuasion.errors import UserError
from persuasion.runs.folder import Run
from persuasion.scoring.scores import Probabilities


def with_targets(
    settings: Settings, corpus: Corpus, teachers: Sequence[Run]
) -> tuple[Split, Probabilities]:
    """All that the student trains on, and what it is to say of each text."""
    labelled = corpus.all_train
    unlabelled = corpus.unlabelled.split if corpus.unlabelled else Split.of(())
    texts = unlabelled.texts
    train = Split(
        [*labelled.ids, *(f"unlabelled:{row}" for row in range(len(texts)))],
        [*labelled.texts, *texts],
        [*labelled.gold, *[()] * len(texts)],
        labelled.language,
        spans=labelled.spans and [*labelled.spans, *[None] * len(texts)],
        images=[one.image for split in (labelled, unlabelled) for one in split],
    )
    trusted, share = settings.model.trust_remote_code, settings.model.teacher_share
    targets = np.mean([_scores(run, train.texts, trusted) for run in teachers], axis=0)
    gold = corpus.taxonomy.encode(labelled.gold)
    targets[: len(gold)] = share * targets[: len(gold)] + (1 - share) * gold
    return train, targets.astype(np.float32)


def _scores(teacher: Run, texts: Sequence[str], trusted: bool) -> Probabilities:
    """Cached, so that other cells, other ranks and a resumed run need not load the teacher."""
    from persuasion.inference import loading

    @cache
    def model() -> Any:
        try:
            loaded: Any = loading.load(teacher.path, trusted)
        except UserError as error:
            raise UserError(
                str(error).replace(loading.TRUST, "model.trust_remote_code=true")
            ) from None
        loaded.system.remember = True
        return loaded

    known = TextCache("teachers", [teacher.hash, teacher.result["finished_at"], "read whole"])
    return np.array(known.fetch(texts, lambda some: model().score(some).tolist()))
