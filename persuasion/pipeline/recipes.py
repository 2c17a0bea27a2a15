"""This module resolves `recipe=auto`: the paper's if that makes enough updates, else `small`."""

import math
from dataclasses import asdict, replace
from functools import cache

from persuasion.config import parts
from persuasion.config.settings import RecipeConfig, Settings
from persuasion.corpora.described import has_no_texts
from persuasion.corpora.loading import Corpora, real_name
from persuasion.scoring.decisions import is_single

ENOUGH_UPDATES = 500  # the paper's recipe makes 550 on its own data


def with_recipe(settings: Settings, corpora: Corpora) -> Settings:
    """Return the settings with their recipe chosen. What the user set under `recipe.` stays."""
    has_nothing_to_tune_on = has_no_texts(settings) and not settings.data.validation
    is_tuned = not is_single(settings.threshold) and settings.threshold["name"] != "fixed"
    if has_nothing_to_tune_on and is_tuned:
        settings = replace(settings, threshold=parts.shipped_part("threshold", "fixed"))
    if settings.recipe.name != "auto":
        return settings
    recipe = _shipped("small" if _paper_falls_short(settings, corpora) else "paper")
    current, paper = asdict(settings.recipe), asdict(_shipped("paper"))
    rates = dict(current.pop("model_lr").items() - paper["model_lr"].items())
    changes = {
        key: value
        for key, value in current.items()
        if value != paper[key] or f"recipe.{key}" in settings.given
    }
    changes |= {"name": recipe.name, "model_lr": recipe.model_lr | rates}
    return replace(settings, recipe=replace(recipe, **changes))


def paper_updates(settings: Settings, corpora: Corpora) -> int:
    """Return how many updates the paper's recipe makes, alike for all folds and their refit."""
    corpus, paper = corpora.get(replace(settings, fold=None, refit=False)), _shipped("paper")
    return math.ceil(len(corpus.train) / paper.batch_size) * paper.epochs


def _paper_falls_short(settings: Settings, corpora: Corpora) -> bool:
    has_own_schedule = None not in (settings.lr, settings.epochs, settings.batch_size)
    if (
        not settings.fine_tunes
        or has_own_schedule
        or real_name(settings.data).startswith("semeval2024")
    ):
        return False
    return paper_updates(settings, corpora) < ENOUGH_UPDATES


@cache
def _shipped(name: str) -> RecipeConfig:
    return Settings.from_dict({"recipe": parts.shipped_part("recipe", name)}).recipe
