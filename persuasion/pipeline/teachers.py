"""This module plans a teacher that is yet to be trained, and asks teachers for their scores."""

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
    """Return the settings for `teacher=`, with the student's data, fold, style, head and loss."""
    teacher, name = student.teacher, str(student.teacher.model)
    model = ModelConfig(
        f"{teacher.name}-teacher", name, name, freeze=teacher.freeze, layers=teacher.layers
    )
    translations = teacher.translations
    if not corpora.as_on_disk(student.data).may_have_translations:
        if translations == "added":
            raise UserError("teacher.translations: no text has one. Set data.translation_column.")
        translations = "unused"  # every text is in the corpus's language already
    return replace(
        student,
        model=replace(model, trust_remote_code=student.model.trust_remote_code),
        teacher=type(teacher)(),
        data=replace(student.data, translations=translations, unlabelled=None),
        threshold=parts.shipped_part(
            "threshold", "single" if is_single(student.threshold) else "fine"
        ),
        translate=parts.shipped_part("translate", "none"),
        recipe=replace(student.recipe, last_epoch=False),
        lr=teacher.lr,
        epochs=teacher.epochs,
        batch_size=teacher.batch_size,
        evaluate=False,
        keep="best",
        tags=None,
        note=None,
    )


def probabilities(
    teachers: Sequence[Run], examples: Split, student: Settings
) -> tuple[Probabilities, NDArray[np.bool_]]:
    """Return the teachers' mean scores, and whether any of them can read each example."""
    teacher_scores = np.zeros((len(teachers), len(examples), len(teachers[0].taxonomy)))
    is_readable = np.zeros(teacher_scores.shape[:2], bool)
    # One that this command trained has the student's own parts.
    trusted = student.model.trust_remote_code or bool(student.teacher.model)
    for number, teacher in enumerate(teachers):
        data = teacher.record.settings.data
        translates = data.translations == "instead"
        texts = [
            example.text_in(data.language) if translates else example.text for example in examples
        ]
        is_readable[number] = [text is not None for text in texts]
        readable = [
            example.with_text(text)
            for example, text in zip(examples, texts, strict=True)
            if text is not None
        ]
        if readable:
            scores = _scores(teacher, readable, trusted)
            is_readable[number, is_readable[number]] = [row is not None for row in scores]
            teacher_scores[number, is_readable[number]] = np.reshape(
                [row for row in scores if row], (-1, teacher_scores.shape[2])
            )
    mean: Any = teacher_scores.sum(axis=0) / np.maximum(is_readable.sum(axis=0), 1)[:, None]
    return mean, is_readable.any(axis=0)  # type: ignore[return-value]


def _scores(teacher: Run, examples: Sequence[Example], trusted: bool) -> list[Any]:
    """Return a teacher's scores, cached so that other cells and ranks need not load it."""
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

    def key(example: Example) -> str:
        text = example.text if len(example.text) <= NEVER_LONG else f"in paragraphs: {example.text}"
        return f"{example.image.digest} {text}" if example.image and uses_images else text

    def answers(missing_keys: list[str]) -> list[Any]:
        """Return each text's scores, or None where a chat model gave no answer."""
        output = model().infer(numbered(by_key[text_key] for text_key in missing_keys))
        return [
            None if reason else scores
            for scores, reason in zip(output.scores.tolist(), output.reasons, strict=True)
        ]

    uses_images = teacher.record.settings.uses_images
    keys = list(map(key, examples))
    by_key = dict(zip(keys, examples, strict=True))
    score_cache = TextCache("teachers", [teacher.hash, teacher.record.finished_at, "read whole"])
    return score_cache.fetch(keys, answers)
