"""Teachers: the settings of one that is yet to be trained, and what they say of each text."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from persuasion.base.cache import TextCache
from persuasion.base.errors import UserError
from persuasion.config import parts
from persuasion.config.settings import ModelConfig, Settings
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import Example, Split, numbered
from persuasion.data.windows import NEVER_LONG
from persuasion.runs.folder import Run
from persuasion.scoring.decisions import is_single
from persuasion.scoring.scores import Probabilities


def settings_of_teacher(student: Settings, corpora: Corpora) -> Settings:
    """For `teacher=`. It has its student's data, fold, style, head and loss."""
    own, name = student.teacher, str(student.teacher.model)
    model = ModelConfig(f"{own.name}-teacher", name, name, freeze=own.freeze, layers=own.layers)
    translations = own.translations
    if not corpora.as_on_disk(student.data).may_have_translations:
        if translations == "added":
            raise UserError("teacher.translations: no text has one. Set data.translation_column.")
        translations = "unused"  # every text is in the corpus's language already
    return replace(
        student,
        model=replace(model, trust_remote_code=student.model.trust_remote_code),
        teacher=type(own)(),
        data=replace(student.data, translations=translations, unlabelled=None),
        threshold=parts.shipped("threshold", "single" if is_single(student.threshold) else "fine"),
        translate=parts.shipped("translate", "none"),
        recipe=replace(student.recipe, last_epoch=False),
        lr=own.lr,
        epochs=own.epochs,
        batch_size=own.batch_size,
        evaluate=False,
        keep="best",
    )


def probabilities(
    teachers: Sequence[Run], examples: Split, student: Settings
) -> tuple[Probabilities, NDArray[np.bool_]]:
    """Their mean, and whether any of them can read each example."""
    said = np.zeros((len(teachers), len(examples), len(teachers[0].taxonomy)))
    read = np.zeros(said.shape[:2], bool)
    # One that this command trained has the student's own parts.
    trusted = student.model.trust_remote_code or bool(student.teacher.model)
    for at, teacher in enumerate(teachers):
        data = teacher.record.settings.data
        translates = data.translations == "instead"
        texts = [one.text_in(data.language) if translates else one.text for one in examples]
        read[at] = [text is not None for text in texts]
        own = [one.with_text(t) for one, t in zip(examples, texts, strict=True) if t is not None]
        if own:
            scores = _scores(teacher, own, trusted)
            read[at, read[at]] = [one is not None for one in scores]
            said[at, read[at]] = np.reshape([one for one in scores if one], (-1, said.shape[2]))
    mean: Any = said.sum(axis=0) / np.maximum(read.sum(axis=0), 1)[:, None]
    return mean, read.any(axis=0)  # type: ignore[return-value]


def _scores(teacher: Run, examples: Sequence[Example], trusted: bool) -> list[Any]:
    """Cached, so that other cells, other ranks and a resumed run need not load the teacher."""
    from persuasion.inference import opening

    @cache
    def model() -> Any:
        try:
            loaded: Any = opening.load(teacher.path, trusted)
        except UserError as error:
            raise UserError(
                str(error).replace(opening.TRUST, "model.trust_remote_code=true")
            ) from None
        loaded.system.remember = True
        return loaded

    def key(one: Example) -> str:
        text = one.text if len(one.text) <= NEVER_LONG else f"in paragraphs: {one.text}"
        return f"{one.image.digest} {text}" if one.image and uses_images else text

    def answers(some: list[str]) -> list[Any]:
        """None where a chat model gave none."""
        found = model().infer(numbered(by_key[one] for one in some))
        return [
            None if why else own
            for own, why in zip(found.scores.tolist(), found.reasons, strict=True)
        ]

    uses_images = teacher.record.settings.uses_images
    keys = list(map(key, examples))
    by_key = dict(zip(keys, examples, strict=True))
    known = TextCache("teachers", [teacher.hash, teacher.record.finished_at, "read whole"])
    return known.fetch(keys, answers)
