"""`recipe=auto`: the paper's where it makes enough updates to learn, and else `small`."""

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
    """Whatever the user set under `recipe.` stays."""
    if has_no_texts(settings) and not (settings.data.validation or is_single(settings.threshold)):
        is_fixed = settings.threshold["name"] == "fixed"  # there is nothing to choose one on
        settings = (
            settings
            if is_fixed
            else replace(settings, threshold=parts.shipped("threshold", "fixed"))
        )
    if settings.recipe.name != "auto":
        return settings
    chosen = _shipped("small" if _paper_falls_short(settings, corpora) else "paper")
    own, usual = asdict(settings.recipe), asdict(_shipped("paper"))
    rates = dict(own.pop("model_lr").items() - usual["model_lr"].items())
    kept = {k: v for k, v in own.items() if v != usual[k] or f"recipe.{k}" in settings.given}
    kept |= {"name": chosen.name, "model_lr": chosen.model_lr | rates}
    return replace(settings, recipe=replace(chosen, **kept))


def paper_updates(settings: Settings, corpora: Corpora) -> int:
    """The same for every fold and for their refit, so that they share a recipe."""
    corpus, paper = corpora.get(replace(settings, fold=None, refit=False)), _shipped("paper")
    return math.ceil(len(corpus.train) / paper.batch_size) * paper.epochs


def _paper_falls_short(settings: Settings, corpora: Corpora) -> bool:
    own_schedule = None not in (settings.lr, settings.epochs, settings.batch_size)
    if (
        not settings.fine_tunes
        or own_schedule
        or real_name(settings.data).startswith("semeval2024")
    ):
        return False
    return paper_updates(settings, corpora) < ENOUGH_UPDATES


@cache
def _shipped(name: str) -> RecipeConfig:
    return Settings.from_dict({"recipe": parts.shipped("recipe", name)}).recipe
