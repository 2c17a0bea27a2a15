"""This module groups the runs that differ only in seed or fold, as repeats of one setting."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mean, stdev

from persuasion.base.files import digest
from persuasion.formats.cross_checks import data_versions, flaw_of
from persuasion.formats.result import Result
from persuasion.runs.choices import AXES, choices_of, varying_choices
from persuasion.runs.folder import Run

BASELINES = ("constant", "tfidf")
FOR_A_REPORT = "baselines"  # in the place of a sweep's hash
FOR_A_STUDENT = "teacher"  # the same
SUPERSEDED = "scored on earlier evaluation files"
# These keys of an identity leave the weights as they are.
AFTER_TRAINING = ("style", "threshold", "translate", "metric", "calibrate", "span_edge")


@dataclass(eq=False)
class Group:
    """A group is one setting's runs, which differ only in seed or fold."""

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
    def headline_split(self) -> str:
        return self.record.data.headline

    @property
    def is_baseline(self) -> bool:
        return self.record.axes["system"] in BASELINES

    @property
    def is_unasked(self) -> bool:
        """This says whether only a report has wanted it, so that it never becomes `best`."""
        return all(run.record.sweep == FOR_A_REPORT and not run.pins for run in self.runs)

    def examples(self, split: str | None = None) -> dict[str, int]:
        """Return the split's size by its hash, with an entry for each fold."""
        splits = (run.record.splits[split or self.headline_split] for run in self.runs)
        return {facts.hash: facts.examples for facts in splits}

    @cached_property
    def folds(self) -> set[str]:
        """These are the hashes of the validation splits that it was scored on."""
        return set(self.record.splits["validation"].folds or self.examples("validation"))

    @cached_property
    def choices(self) -> dict[str, str]:
        folder = {"folder": self.runs[0].name} if self.runs[0].is_ensemble else {}
        return choices_of(self.record) | {"data hash": self.data_version} | folder

    @cached_property
    def experiments(self) -> frozenset[str]:
        return frozenset(map(experiment, self.runs))

    def values(self, metric: str, split: str | None = None) -> list[float]:
        return [run.metrics[split or self.headline_split][metric] for run in self.runs]

    def mean(self, metric: str, split: str | None = None) -> float:
        return mean(self.values(metric, split))

    def spread(self, split: str | None = None) -> float | None:
        """Return the standard deviation of its metric over the repeats, if it has several."""
        return stdev(self.values(self.metric, split)) if len(self.runs) > 1 else None

    @cached_property
    def validation_score(self) -> float:
        return mean(run.validation_score for run in self.runs)

    @property
    def sort_key(self) -> tuple[bool, int, bool, float, bool, bool, int]:
        """Settings are ordered by this: whole and sound ones first, then by score and by use."""
        has_weights = any(run.model.is_dir() for run in self.runs)
        usable = has_weights, self.record.refit is not None, len(self.record.splits)
        return not self.is_unasked, len(self.folds), not self.flaw, self.validation_score, *usable


def grouped(runs: Iterable[Run]) -> list[Group]:
    """Return the runs as groups, one for each setting."""
    runs = list(runs)
    versions = data_versions([run.record for run in runs])
    groups: dict[str, dict[str, Run]] = {}
    for run, setting in zip(runs, setting_names(runs), strict=True):
        groups.setdefault(setting, {})[run.record.hash] = run
    members = (list(group.values()) for group in groups.values())
    stale = superseded(runs)
    return [
        Group(repeats, versions[repeats[0].record.data.hash], _flaw(repeats, runs, stale))
        for repeats in members
    ]


def superseded(runs: Sequence[Run]) -> set[str]:
    """Return the names of the runs that were scored again after an evaluation file changed."""
    alike: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: run.record.finished_at):
        if not run.is_ensemble:
            result = run.record
            choices = {key: result.identity.get(key) for key in AFTER_TRAINING}
            alike.setdefault(
                digest([result.training_key, repr(result.settings.data), choices]), []
            ).append(run)
    stale = {
        run.name
        for *earlier, latest in alike.values()
        for run in earlier
        if run.record.data.hash != latest.record.data.hash
    }
    return stale | {run.name for run in runs if stale.intersection(run.record.members)}


def _flaw(repeats: Sequence[Run], runs: Sequence[Run], stale: set[str]) -> str | None:
    """Return why a setting's scores cannot be trusted. An ensemble has its members' flaws."""
    if all(run.name in stale for run in repeats):
        return SUPERSEDED
    results = [run.record for run in runs]
    member_names = {name for run in repeats for name in run.record.members}
    members = (run for run in runs if run.name in member_names)
    flaws = (flaw_of(run.record, results) for run in (*repeats, *members))
    return next(filter(None, flaws), None)


def setting_names(runs: Sequence[Run]) -> list[str]:
    """Return a name for each run, which is equal for runs that differ only in seed or fold."""
    versions = data_versions([run.record for run in runs])

    def name(result: Result) -> str:
        if result.kind == "ensemble":
            return result.hash
        training = result.identity["training"] | {"seed": None}
        return digest(result.identity | {"training": training, "data": versions[result.data.hash]})

    return [name(run.record) for run in runs]


def telling_choices(groups: Sequence[Group]) -> list[str]:
    """Return the columns of a table: the system, the model, and all that varies."""
    all_choices = [group.choices for group in groups]
    always = [key for key in AXES[:3] if any(key in choices for choices in all_choices)]
    return list(dict.fromkeys([*always, *varying_choices(all_choices)]))


def experiment(run: Run) -> str:
    """Return a key that is equal for runs which are one piece of evidence.

    Both styles of an uncased model are, for example.
    """
    result = run.record
    inputs = result.splits[result.data.headline].inputs
    return digest([result.training_key, inputs, result.decision.to_dict() | {"calibration": None}])
