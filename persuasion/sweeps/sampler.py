"""This module chooses which setting a search tries next, and finds which keys mattered."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna import distributions
from optuna.trial import FrozenTrial, TrialState

from persuasion.catalog.search_space import Range, Space
from persuasion.config.sweep_options import SearchOptions

TPE_DRAWS = 5  # after so many settings that were all tried already, a random new one is taken
MOST_DRAWS = 5000
DIGITS = 3
FEWEST_FOR_IMPORTANCE = 4

Point = dict[str, Any]


def to_distributions(space: Space) -> dict[str, distributions.BaseDistribution]:
    def convert(values: list[str] | Range) -> distributions.BaseDistribution:
        if isinstance(values, list):
            return distributions.CategoricalDistribution(values)
        if values.whole:
            return distributions.IntDistribution(int(values.low), int(values.high), values.log)
        return distributions.FloatDistribution(values.low, values.high, values.log)

    return {key: convert(values) for key, values in space.items()}


def as_trial(space: Space, point: Point, **outcome: Any) -> FrozenTrial:
    return optuna.trial.create_trial(params=point, distributions=to_distributions(space), **outcome)


def propose(
    space: Space, past: Sequence[FrozenTrial], tried: Sequence[Point], options: SearchOptions
) -> Point | None:
    """Return a point that is not among `tried`, or None if there is none.

    It depends on the past trials alone, so a resumed search goes on as an unbroken one would.
    """
    if len(tried) >= size_of_space(space):
        return None
    seed = int(np.random.SeedSequence([options.seed, len(past)]).generate_state(1)[0])
    tpe = optuna.samplers.TPESampler(seed=seed, n_startup_trials=options.random_trials)
    scratch = optuna.create_study(direction="maximize", sampler=tpe)
    scratch.add_trials(past)
    for draw in range(MOST_DRAWS):
        if draw == TPE_DRAWS:
            scratch.sampler = optuna.samplers.RandomSampler(seed)
        drawn = scratch.ask(to_distributions(space)).params
        point = {key: _shortened(value, space[key]) for key, value in drawn.items()}
        if point not in tried:
            return point
    return None


def importances(space: Space, trials: Sequence[FrozenTrial]) -> dict[str, float]:
    """Return each key's share, by PED-ANOVA on the trials' ranks. Pruned ones rank by epochs."""

    def standing(trial: FrozenTrial) -> tuple[bool, int, float]:
        complete = trial.state == TrialState.COMPLETE
        return complete, 0 if complete else trial.last_step or 0, trial.value or 0.0

    ended = [trial for trial in trials if trial.state in (TrialState.COMPLETE, TrialState.PRUNED)]
    if len(ended) < FEWEST_FOR_IMPORTANCE:
        return {}
    standings = sorted(map(standing, ended))
    ranked = optuna.create_study(direction="maximize")
    for trial in ended:
        ranked.add_trial(as_trial(space, trial.params, value=standings.index(standing(trial))))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(ranked, evaluator=evaluator)


def size_of_space(space: Space) -> float:
    return math.prod(
        len(values)
        if isinstance(values, list)
        else values.high - values.low + 1
        if values.whole
        else math.inf
        for values in space.values()
    )


def _shortened(value: Any, values: list[str] | Range) -> Any:
    """Round a number so that it can be typed, leaving its range some hundreds of values."""
    if isinstance(values, list) or values.whole:
        return value
    width = min(value, values.high - values.low) if values.log else values.high - values.low
    return min(max(round(value, DIGITS - math.floor(math.log10(width))), values.low), values.high)
