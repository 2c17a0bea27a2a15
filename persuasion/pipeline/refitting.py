"""`refit=true`: one training on all folds together, with what the folds chose for it."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

from persuasion.config.settings import Settings
from persuasion.runs.folder import Run
from persuasion.scoring.objective import epoch_key


def fold_settings(settings: Settings) -> list[Settings]:
    """The runs that must come first. They score no evaluation split."""
    own = replace(settings, refit=False, evaluate=False, keep=folds_keep(settings))
    return [replace(own, fold=fold) for fold in range(settings.folds)] if settings.refit else []


def folds_keep(settings: Settings) -> str:
    return "all" if settings.keep == "all" else "none"


def last_epoch(folds: Sequence[Run]) -> int | None:
    """The best by its mean over the folds, or the last. None for a system without epochs."""
    score_key = epoch_key(folds[0].metric)
    epochs = zip(*(run.record.history for run in folds), strict=False)
    means = {int(own[0]["epoch"]): mean(one[score_key] for one in own) for own in epochs}
    by_score = not folds[0].record.settings.recipe.last_epoch
    return max(means, key=means.__getitem__ if by_score else None, default=None)
