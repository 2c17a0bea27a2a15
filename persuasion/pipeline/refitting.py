"""This module serves `refit=true`: one training on all folds, with what the folds chose."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

from persuasion.config.settings import Settings
from persuasion.runs.folder import Run
from persuasion.scoring.objective import epoch_key


def fold_settings(settings: Settings) -> list[Settings]:
    """Return the settings of the folds that a refit needs, which score no evaluation split."""
    on_a_fold = replace(settings, refit=False, evaluate=False, keep=_keep_for_folds(settings))
    return (
        [replace(on_a_fold, fold=fold) for fold in range(settings.folds)] if settings.refit else []
    )


def _keep_for_folds(settings: Settings) -> str:
    return "all" if settings.keep == "all" else "none"


def last_epoch(folds: Sequence[Run]) -> int | None:
    """Return the epoch with the best mean over the folds, or the last if the recipe says so.

    It is None for a system without epochs. A fold that stopped early stays at its last score.
    """
    score_key = epoch_key(folds[0].metric)
    histories = [run.record.history for run in folds]
    longest = max(histories, key=len)
    means = {
        int(figures["epoch"]): mean(history[: place + 1][-1][score_key] for history in histories)
        for place, figures in enumerate(longest)
    }
    by_score = not folds[0].record.settings.recipe.last_epoch
    return max(means, key=means.__getitem__ if by_score else None, default=None)
