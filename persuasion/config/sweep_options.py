"""This module declares the options that hold for a whole sweep, and for no single run."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Any

from annotated_types import Ge

from persuasion.base.errors import UserError
from persuasion.config.constraints import Amount, Count, Natural, OneOf, validate

ENSEMBLE_METHODS = ("vote", "mean", "stack")


@dataclass
class SearchOptions:
    """The `search` options say how a search samples and prunes its trials.

    Attributes:
        minutes: The minutes for all trials together. It makes the sweep a search.
        workers: The number of jobs that a launcher starts for a search.
        seed: The seed of the sampler that proposes trials.
        random_trials: How many trials are drawn at random, before the TPE sampler takes over.
        prune: Whether a trial stops early if it is behind the others.
        min_epochs: The epochs after which a trial may first be pruned.
        reduction: The factor of pruning: one trial in so many goes on, to so many times the epochs.
    """

    minutes: Amount | None = None
    workers: Count = 4
    seed: Natural = 0
    random_trials: Natural = 5
    prune: bool = True
    min_epochs: Count = 1
    reduction: Annotated[int, Ge(2)] = 3


@dataclass
class EnsembleOptions:
    """The `ensemble` options describe the ensemble with which a sweep ends.

    Attributes:
        method: How a sweep's runs are combined at its end: by `vote`, `mean` or `stack`. Without
            it, there is no ensemble.
        threshold: The ensemble's rule for thresholds, as a choice of `threshold`. By default it is
            `global`.
        votes: The votes that a label needs. By default it is the best number on validation.
        top: How many of the best configurations enter the ensemble. By default all do, and 3 in a
            search.
    """

    method: Annotated[str, OneOf(ENSEMBLE_METHODS)] | None = None
    threshold: str | None = None
    votes: int | None = None
    top: Count | None = None


@dataclass(kw_only=True)
class SweepOptions:
    """A sweep's options concern the whole sweep, and no single run.

    Attributes:
        jobs: The number of cells or trials that train at once on this machine.
        trials: The number of trials. It makes the sweep a search.
        search: How a search samples and prunes.
        ensemble: The ensemble with which the sweep ends.
    """

    jobs: Count = 1
    trials: Count | None = None
    search: SearchOptions = field(default_factory=SearchOptions)
    ensemble: EnsembleOptions = field(default_factory=EnsembleOptions)

    @property
    def has_budget(self) -> bool:
        return self.trials is not None or self.search.minutes is not None

    @staticmethod
    def of(values: dict[str, Any]) -> "SweepOptions":
        """Return checked options, or raise a `UserError` that names the faulty key."""
        options = validate(SweepOptions, values)
        if not options.has_budget and options.search != SearchOptions():
            raise UserError("The search options need a budget: trials=20 or search.minutes=60.")
        if options.ensemble.method is None and options.ensemble != EnsembleOptions():
            raise UserError("The ensemble options need ensemble.method=vote, mean or stack.")
        return options


def is_sweep_option(key: str) -> bool:
    """Return whether a key of the command line concerns the whole sweep."""
    return key.lstrip("+").partition(".")[0] in {option.name for option in fields(SweepOptions)}
