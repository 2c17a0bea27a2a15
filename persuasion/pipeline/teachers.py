"""`model.teacher`: the targets that teachers give their student."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from persuasion.base.cache import TextCache
from persuasion.base.errors import UserError
from persuasion.config.settings import Settings
from persuasion.data.examples import Corpus, Example, Split
from persuasion.runs.folder import Run
from persuasion.scoring.scores import Probabilities


def with_targets(
    settings: Settings, corpus: Corpus, teachers: Sequence[Run]
) -> tuple[Split, Probabilities]:
    """All that the student trains on, and what it is to say of each text."""
    labelled = corpus.all_train
    unlabelled = (
        Example(f"unlabelled:{row}", one.text, (), image=one.image)
        for row, one in enumerate(corpus.unlabelled.split if corpus.unlabelled else ())
    )
    train = Split.of([*labelled, *unlabelled], labelled.language)
    if labelled.spans:  # nobody marked the others, though they have no labels
        train = replace(train, spans=[*labelled.spans, *[None] * (len(train) - len(labelled))])
    trusted, share = settings.model.trust_remote_code, settings.model.teacher_share
    targets = np.mean([_scores(run, train, trusted) for run in teachers], axis=0)
    gold = corpus.taxonomy.encode(labelled.gold)
    targets[: len(gold)] = share * targets[: len(gold)] + (1 - share) * gold
    return train, targets.astype(np.float32)


def _scores(teacher: Run, examples: Split, trusted: bool) -> Probabilities:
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

    def key(one: Example) -> str:
        return f"{one.image.digest} {one.text}" if one.image and uses_images else one.text

    uses_images = teacher.record.settings.uses_images
    keys = list(map(key, examples))
    by_key = dict(zip(keys, examples, strict=True))
    known = TextCache("teachers", [teacher.hash, teacher.record.finished_at, "read whole"])
    return np.array(known.fetch(keys, lambda some: model().score(map(by_key.get, some)).tolist()))
