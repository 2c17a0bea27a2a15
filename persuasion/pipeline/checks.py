"""This module refuses, before any training, a run whose parts do not go together."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from persuasion.base.errors import UserError, first_few
from persuasion.config import parts
from persuasion.config.settings import ModelConfig, Settings
from persuasion.data.examples import Corpus, Split
from persuasion.formats.hashes import training_choices
from persuasion.pipeline import targets
from persuasion.pipeline.run_data import RunData
from persuasion.scoring.objective import objective_of
from persuasion.scoring.spans import SPAN_F1
from persuasion.systems.base import System


def check_settings(settings: Settings) -> Settings:
    """Check every value and every part's options, and return the settings with their types."""
    typed = {group: parts.check_options(group, part) for group, part in settings.parts.items()}
    return Settings.from_dict(asdict(settings) | typed)


def refuse_idle_settings(cells: Sequence[Settings]) -> None:
    """Raise if a setting was given for which no cell of the sweep has a use."""
    shares = {cell.model.teacher_share for cell in cells} - {ModelConfig.teacher_share}
    if shares and not any(cell.is_taught for cell in cells):
        raise UserError("model.teacher_share needs a teacher. Add model.teacher=RUN.")
    if all(cell.fold_by == "corpus" and cell.fold is None and not cell.refit for cell in cells):
        raise UserError("fold_by=corpus needs folds. Add fold=all, or refit=true.")


def check_parts_fit(data: RunData) -> None:
    """Raise if the run's metric, system and data do not go together."""
    _check_metric(data.settings, data.corpus)
    _check_spans(data)
    _check_abilities(data.settings, data.system, data.corpus)
    if data.settings.fine_tunes and data.settings.recipe.probe:
        _check_probe(data.settings, data.system)


def _check_metric(settings: Settings, corpus: Corpus) -> None:
    """Try a user's own metric once, since a slip in it must not cost a training."""
    if not (objective := objective_of(settings.metric)).tally:
        gold = corpus.validation.gold_matrix(corpus.taxonomy)
        objective.measure(corpus.taxonomy, gold, np.zeros(gold.shape, bool))


def _check_abilities(settings: Settings, system: System, corpus: Corpus) -> None:
    name = settings.system["name"]
    if settings.refit and not system.refits:
        raise UserError(
            f"system={name} needs validation while it trains, so it cannot be refitted. "
            "Use fold=all ensemble.method=mean."
        )
    if settings.uses_images and not system.uses_images:
        raise UserError(f"system={name} reads only text. Use system=finetune, or vision=none.")
    if settings.uses_images:
        check_images(f"vision={settings.vision['name']}", corpus.learnt | corpus.held_out)
    if settings.is_taught and not system.distils:
        key = "model.teacher" if settings.model.teacher else f"teacher={settings.teacher.name}"
        raise UserError(f"system={name} cannot learn from {key}. Use system=finetune.")
    if not system.weighs and (weighing := _reason_to_weigh(corpus)):
        raise UserError(
            f"system={name} cannot train with {weighing}. Use system=finetune or tfidf."
        )
    if settings.data.unlabelled and not settings.is_taught:
        raise UserError("data.unlabelled needs a run to label it. Add model.teacher=RUN.")


def _check_probe(settings: Settings, system: System) -> None:
    head = settings.head["name"]
    if not hasattr(parts.resolve(settings.head), "start_linear"):
        raise UserError(
            f"head={head} cannot start as a logistic regression, as it does under "
            f"recipe={settings.recipe.name}. Use recipe=few or recipe=small."
        )
    need_updates = [
        *training_choices(settings),
        *(["loss"] if settings.loss != parts.shipped_part("loss", "bce") else []),
        *(["head"] if system.learns_spans or not parts.is_ours(settings.head) else []),
    ]
    if need_updates and not settings.effective_epochs:
        raise UserError(
            f"With no epochs there is no update, so your {need_updates[0]} would learn nothing. "
            "Use recipe=small, or set epochs."
        )


def _reason_to_weigh(corpus: Corpus) -> str | None:
    """Return why the training texts do not all count alike, if they do not."""
    session = targets.from_labels(corpus.all_train, corpus.taxonomy)
    if session.weights is not None:
        return "weights for corpora" if session.weights.all() else "labels that were not judged"
    return None if session.offsets is None else "an enriched corpus"


def check_images(model: str, splits: dict[str, Split]) -> None:
    """Raise if a text lacks the image that this model needs."""
    for name, split in splits.items():
        if text_ids := [example.id for example in split if not example.image]:
            raise UserError(
                f"{model} needs an image with each text, and {name} has texts without: "
                f"{first_few(text_ids)}. Name their images in data.image_column, and add no texts "
                "that have none."
            )


def _check_spans(data: RunData) -> None:
    system, corpus = data.system, data.corpus
    if system.learns_spans and corpus.span_fault:
        raise UserError(corpus.span_fault)
    if data.settings.objective != SPAN_F1:
        return
    if not system.learns_spans:
        raise UserError("metric=span_f1 needs spans. Add head=evidence, with system=finetune.")
    splits = {"train": corpus.all_train, "validation": corpus.validation}
    for name, split in (splits | {corpus.headline: corpus.held_out[corpus.headline]}).items():
        if not split.span_labels or data.is_translated(split):
            raise UserError(
                f"metric=span_f1: {name} has no spans to score. Give it some, as "
                "data=semeval2021-spans has, or choose another metric."
            )


def check_texts(data: RunData) -> None:
    """Raise if a model that reads only text would train or be scored on empty texts."""
    if not data.reads_only_text:
        return
    for name, split in {"train": data.corpus.train, **data.corpus.held_out}.items():
        empty = sum(not text.strip() for text in split.texts)
        if empty == len(split) or (split.images and 2 * empty > len(split)):
            fix = "Check data.text_column."
            if split.images:
                fix = "Check data.ocr and data.ocr_script, or add vision=siglip."
            raise UserError(f"{empty:,} of the {len(split):,} texts of {name} are empty. {fix}")
