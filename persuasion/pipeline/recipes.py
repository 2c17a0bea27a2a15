"""This module resolves `recipe=auto`, by the size of the corpus and by what the user has set."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import cache

from persuasion.config import parts
from persuasion.config.constraints import validate
from persuasion.config.settings import RecipeConfig, Settings
from persuasion.corpora.described import has_no_texts
from persuasion.corpora.loading import Corpora, real_name
from persuasion.pipeline import few_texts
from persuasion.scoring.decisions import is_single

ENOUGH_UPDATES = 500  # the paper's recipe makes 550 on its own data


def with_recipes(cells: Sequence[Settings], corpora: Corpora) -> list[Settings]:
    """Return a sweep's cells with their recipes chosen, so that they can be compared."""
    given = set().union(*map(_chosen_keys, cells))
    return [with_recipe(cell, corpora, given) for cell in cells]


def with_recipe(
    settings: Settings, corpora: Corpora, given_in_sweep: Iterable[str] = ()
) -> Settings:
    """Return the settings with their recipe chosen. What the user set under `recipe.` stays."""
    has_nothing_to_tune_on = has_no_texts(settings) and not settings.data.validation
    is_tuned = not is_single(settings.threshold) and settings.threshold["name"] != "fixed"
    if has_nothing_to_tune_on and is_tuned:
        settings = replace(settings, threshold=parts.shipped_part("threshold", "fixed"))
    if settings.recipe.name != "auto":
        return settings
    current, paper = asdict(settings.recipe), asdict(_shipped("paper"))
    rates = dict(current.pop("model_lr").items() - paper["model_lr"].items())
    changes = {
        key: value
        for key, value in current.items()
        if value != paper[key] or f"recipe.{key}" in settings.given
    }
    del changes["name"]
    falls_short = _paper_falls_short(settings, corpora)
    given = _chosen_keys(settings).union(given_in_sweep)
    is_open = falls_short and not (changes or rates)
    if is_open and few_texts.gets_own_method(settings, corpora, given):
        recipe = _shipped(few_texts.recipe_for(settings, corpora))
        settings = few_texts.with_threshold(replace(settings, recipe=recipe), corpora, given)
        return few_texts.on_all_texts(settings, corpora, given)
    recipe = _shipped("small" if falls_short else "paper")
    return replace(settings, recipe=replace(recipe, **changes, model_lr=recipe.model_lr | rates))


def paper_updates(settings: Settings, corpora: Corpora) -> int:
    """Return how many updates the paper's recipe makes, alike for all folds and their refit."""
    corpus, paper = corpora.get(replace(settings, fold=None, refit=False)), _shipped("paper")
    return math.ceil(len(corpus.train) / paper.batch_size) * paper.epochs


def _chosen_keys(settings: Settings) -> set[str]:
    """Return the keys that the user gave. To ask for `recipe=auto` is to choose nothing."""
    return set(settings.given) - ({"recipe"} if settings.recipe.name == "auto" else set())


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
    """Return one of our recipes, with what it takes from the one that its `defaults` name."""
    values = parts.shipped_part("recipe", name)
    base = _shipped(values.pop("defaults")[0]) if "defaults" in values else RecipeConfig()
    values["model_lr"] = base.model_lr | values.get("model_lr", {})
    return validate(RecipeConfig, asdict(base) | values)
