"""Runs that differ only in seed or fold, taken together as one setting."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mean, stdev

from persuasion.base.files import digest
from persuasion.formats.early_runs import TRAINED_ON_COPIES, flaw_of, fold_versions
from persuasion.formats.result import Result
from persuasion.runs.choices import AXES, choices_of, varying_choices
from persuasion.runs.folder import Run

BASELINES = ("constant", "tfidf")
FOR_A_REPORT = "baselines"  # in the place of a sweep's hash
FOR_A_STUDENT = "teacher"  # the same
SUPERSEDED = "scored on earlier evaluation files"
AFTER_TRAINING = ("style", "threshold", "translate", "metric", "calibrate")  # keys of an identity


@dataclass(eq=False)
class Group:
    runs: list[Run]
    data_version: str  # equal for groups on the same data, with all its folds
    flaw: str | None = None  # why its scores cannot be trusted. It then ranks below the others

    @property
    def record(self) -> Result:
        return self.runs[0].record

    @property
    def metric(self) -> str:
        return self.record.objective

    @property
    def headline(self) -> str:
        return self.record.data.headline

    @property
    def is_baseline(self) -> bool:
        return self.record.axes["system"] in BASELINES

    @property
    def is_unasked(self) -> bool:
        """A report trained it, and no command has wanted it since. It never becomes `best`."""
        return all(run.record.sweep == FOR_A_REPORT and not run.pins for run in self.runs)

    def examples(self, split: str | None = None) -> dict[str, int]:
        """The split's size by its hash, or that of each fold."""
        splits = (run.record.splits[split or self.headline] for run in self.runs)
        return {one.hash: one.examples for one in splits}

    @cached_property
    def folds(self) -> set[str]:
        """The validation splits that it was scored on."""
        return set(self.record.splits["validation"].folds or self.examples("validation"))

    @cached_property
    def choices(self) -> dict[str, str]:
        folder = {"folder": self.runs[0].name} if self.runs[0].is_ensemble else {}
        return choices_of(self.record) | {"data hash": self.data_version} | folder

    @cached_property
    def experiments(self) -> frozenset[str]:
        return frozenset(map(experiment, self.runs))

    def values(self, metric: str, split: str | None = None) -> list[float]:
        return [run.metrics[split or self.headline][metric] for run in self.runs]

    def mean(self, metric: str, split: str | None = None) -> float:
        return mean(self.values(metric, split))

    def spread(self, split: str | None = None) -> float | None:
        """The standard deviation of its metric over the repeats."""
        return stdev(self.values(self.metric, split)) if len(self.runs) > 1 else None

    @cached_property
    def validation_score(self) -> float:
        return mean(run.validation_score for run in self.runs)

    @property
    def rank(self) -> tuple[bool, int, bool, float, bool, bool, int]:
        """Scores count among those that are whole and sound. Of equals, the most usable wins."""
        has_weights = any(run.model.is_dir() for run in self.runs)
        usable = has_weights, self.record.refit is not None, len(self.record.splits)
        return not self.is_unasked, len(self.folds), not self.flaw, self.validation_score, *usable


def grouped(runs: Iterable[Run]) -> list[Group]:
    versions = data_versions(runs := list(runs))
    groups: dict[str, dict[str, Run]] = {}
    for run, setting in zip(runs, setting_names(runs), strict=True):
        groups.setdefault(setting, {})[run.record.hash] = run
    members = (list(group.values()) for group in groups.values())
    stale = superseded(runs)
    return [
        Group(own, versions[own[0].record.data.hash], _flaw(own, runs, stale)) for own in members
    ]


def superseded(runs: Sequence[Run]) -> set[str]:
    """Return the names of those that were scored again after an evaluation file had changed."""
    alike: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda one: one.record.finished_at):
        if not run.is_ensemble:
            result = run.record
            choices = {key: result.identity.get(key) for key in AFTER_TRAINING}
            alike.setdefault(
                digest([result.training_key, repr(result.settings.data), choices]), []
            ).append(run)
    stale = {
        run.name
        for *earlier, last in alike.values()
        for run in earlier
        if run.record.data.hash != last.record.data.hash
    }
    return stale | {run.name for run in runs if stale.intersection(run.record.members)}


def _flaw(own: Sequence[Run], runs: Sequence[Run], stale: set[str]) -> str | None:
    """An ensemble has those of its members."""
    if all(run.name in stale for run in own):
        return SUPERSEDED
    results = [run.record for run in runs]
    members = {name for run in own for name in run.record.members}
    for result in (run.record for run in (*own, *(one for one in runs if one.name in members))):
        copies = any(split.also_in_train for split in result.splits.values())
        if result.settings.data.keep_copies and copies:
            return TRAINED_ON_COPIES
        if flaw := flaw_of(result, results):
            return flaw
    return None


def setting_names(runs: Sequence[Run]) -> list[str]:
    """Equal for runs that differ only in seed or fold."""
    versions = data_versions(runs)

    def name(result: Result) -> str:
        if result.kind == "ensemble":
            return result.hash
        training = result.identity["training"] | {"seed": None}
        return digest(result.identity | {"training": training, "data": versions[result.data.hash]})

    return [name(run.record) for run in runs]


def data_versions(runs: Sequence[Run]) -> dict[str, str]:
    """For each run's data hash, a name that the folds of one corpus share, and no others."""
    results = [run.record for run in runs]
    listed = {fold: digest(one.data.folds) for one in results for fold in one.data.folds}
    unlisted = fold_versions(one for one in results if one.data.hash not in listed)
    return {one.data.hash: one.data.hash for one in results} | listed | unlisted


def telling_choices(groups: Sequence[Group]) -> list[str]:
    """The columns of a table: the system, the model, and all that varies."""
    all_choices = [group.choices for group in groups]
    always = [key for key in AXES[:3] if any(key in one for one in all_choices)]
    return list(dict.fromkeys([*always, *varying_choices(all_choices)]))


def experiment(run: Run) -> str:
    """Equal for runs that are one piece of evidence, as both styles of an uncased model are."""
    result = run.record
    inputs = result.splits[result.data.headline].inputs
    return digest([result.training_key, inputs, result.decision.to_dict() | {"calibration": None}])
