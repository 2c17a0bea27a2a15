"""Runs that differ only in seed or fold, taken together as one setting; and which can compete."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mean, stdev
from typing import Any

from persuasion.config import EXECUTION_KEYS, REPEATS, Settings, flattened
from persuasion.files import digest
from persuasion.runs.folder import Run
from persuasion.runs.identity import data_versions, setting_names
from persuasion.runs.result import Result
from persuasion.runs.upgrades import is_early

BASELINES = ("constant", "tfidf")
FOR_A_REPORT = "baselines"  # in the place of a sweep's hash
AXES = (
    *("system", "method", "model", "recipe", "lr", "style", "loss", "head", "threshold"),
    *("vision", "metric", "translate", "data"),
)
# What our other systems never read.
FINE_TUNING = ("model", "head", "loss", "recipe", "precision")
SCHEDULE = ("lr", "epochs", "batch_size")
UNTOLD = ("name", "_target_", "alias", "hub_id")  # a choice's own name says these
LAST_RESORTS = ("model used", "data hash", "folder")


@dataclass(eq=False)
class Group:
    runs: list[Run]
    data_version: str  # equal for groups on the same data, with all its folds

    @property
    def result(self) -> Result:
        return self.runs[0].result

    @property
    def metric(self) -> str:
        return self.runs[0].metric

    @property
    def headline(self) -> str:
        return self.result["data"]["headline"]

    @property
    def is_baseline(self) -> bool:
        return self.choices["system"] in BASELINES

    @property
    def is_unasked(self) -> bool:
        """A report trained it, and no command has wanted it since. It never becomes `best`."""
        return all(run.result["sweep"] == FOR_A_REPORT and not run.pins for run in self.runs)

    def examples(self, split: str | None = None) -> dict[str, int]:
        """The split's size by its hash, or that of each fold."""
        splits = (run.result["splits"][split or self.headline] for run in self.runs)
        return {one["hash"]: one["examples"] for one in splits}

    @cached_property
    def folds(self) -> set[str]:
        """The validation splits that it was scored on."""
        parts = self.result["splits"]["validation"].get("folds")  # of an ensemble or a refit
        return set(parts or self.examples("validation"))

    @cached_property
    def choices(self) -> dict[str, str]:
        return choices_of(self.result) | {"data hash": self.data_version} | self._folder

    @property
    def _folder(self) -> dict[str, str]:
        return {"folder": self.runs[0].name} if self.runs[0].is_ensemble else {}

    @cached_property
    def experiments(self) -> frozenset[str]:
        return frozenset(map(experiment, self.runs))

    def values(self, metric: str, split: str | None = None) -> list[float]:
        return [run.metrics[split or self.headline][metric] for run in self.runs]

    def mean(self, metric: str, split: str | None = None) -> float:
        return mean(self.values(metric, split))

    @cached_property
    def merit(self) -> float:
        return mean(run.merit for run in self.runs)

    def spread(self, split: str | None = None) -> float | None:
        """The standard deviation of its metric over the repeats."""
        return stdev(self.values(self.metric, split)) if len(self.runs) > 1 else None


def grouped(runs: Iterable[Run]) -> list[Group]:
    versions = data_versions(runs := list(runs))
    groups: dict[str, dict[str, Run]] = {}
    for run, setting in zip(runs, setting_names(runs), strict=True):
        groups.setdefault(setting, {})[run.result["hash"]] = run
    members = (list(group.values()) for group in groups.values())
    return [Group(own, versions[own[0].result["data"]["hash"]]) for own in members]


def contests(groups: Iterable[Group]) -> list[list[Group]]:
    """Settings with one metric, taxonomy and validation data, each list with its best first."""
    found: list[list[Group]] = []
    for group in sorted(groups, key=lambda group: -len(group.folds)):
        same = (one for one in found if one[0].folds == group.folds and _covers(one[0], group))
        rivals = next(same, None)
        if rivals is None:
            found.append(rivals := [])
        rivals.append(group)
    return list(map(best_first, found))


def whole_contests(groups: Iterable[Group]) -> list[list[Group]]:
    """Without those that have only some folds of another. Only these have a best setting."""
    found = contests(groups)
    return [
        own
        for at, own in enumerate(found)
        if not any(_covers(one[0], own[0]) for one in found[:at])
    ]


def best_first(groups: Iterable[Group]) -> list[Group]:
    """On validation. One that lacks folds comes after all that have them."""

    def rank(group: Group) -> tuple[bool, int, float, bool, bool, int]:
        has_weights = any(run.model.is_dir() for run in group.runs)
        return (
            not group.is_unasked,
            len(group.folds),
            group.merit,
            has_weights,
            "refit" in group.result,
            len(group.result["splits"]),
        )

    return sorted(groups, key=rank, reverse=True)


def varying_choices(all_choices: Sequence[dict[str, str]]) -> list[str]:
    """Every setting that varies. An option does only if it varies under one choice of its group."""

    def varies(key: str) -> bool:
        parent = key.partition(".")[0] if "." in key else ""
        pairs = {(one.get(parent), one[key]) for one in all_choices if key in one}
        return len(pairs) > len({choice for choice, _ in pairs})

    def distinct(keys: Sequence[str]) -> int:
        return len({tuple(map(one.get, keys)) for one in all_choices})

    known = dict.fromkeys([*AXES, *(key for one in all_choices for key in one)])
    tie_breakers = [key for key in known if key in LAST_RESORTS or key.endswith(UNTOLD)]
    keys = [key for key in known if key not in tie_breakers and varies(key)]
    if "method" not in keys and distinct(["method"]) > 1:
        keys.insert(1, "method")
    for key in tie_breakers:
        if distinct([*keys, key]) > distinct(keys):
            keys.append(key)
    return keys


def telling_choices(groups: Sequence[Group]) -> list[str]:
    """The columns of a table: the system, the model, and all that varies."""
    all_choices = [group.choices for group in groups]
    always = [key for key in AXES[:3] if any(key in one for one in all_choices)]
    return list(dict.fromkeys([*always, *varying_choices(all_choices)]))


def experiment(run: Run) -> str:
    """Equal for runs that are one piece of evidence, as both styles of an uncased model are."""
    result = run.result
    inputs = result["splits"][result["data"]["headline"]]["inputs"]
    decision = [
        result["thresholds"],
        result.get("ancestor_floor", 0.0),
        result.get("single"),
        result.get("span_threshold"),
    ]
    return digest([result["training_key"], inputs, *decision])


def choices_of(result: Mapping[str, Any]) -> dict[str, str]:
    """The settings that have an effect, as dotted keys and strings, without seed and fold."""
    settings = Settings.from_dict(result["settings"]).to_dict() if "settings" in result else {}
    found = flattened({key: value for key, value in settings.items() if key not in EXECUTION_KEYS})
    system = found.get("system._target_", "")
    if system.startswith("persuasion.") and not system.endswith("FineTune"):
        unread = (*FINE_TUNING, *(() if system.endswith("Fralak") else SCHEDULE))
        found = {key: value for key, value in found.items() if key.partition(".")[0] not in unread}
    training = result.get("identity", {}).get("training", {})
    found |= {"metric": result.get("objective", "hF1"), "vision": "none"} | result["axes"]
    found |= {"precision": training["precision"]} if "precision" in training else {}
    found |= {"model used": str(training["model"])} if "model" in training else {}
    if found.get("model.windows") == "False" and "versions" in result and is_early(result):
        found["model.windows"] = "None"  # in 0.1.0 that was the default, and no choice
    ignored = (*REPEATS, *(f"recipe.{key}" for key in SCHEDULE))  # the values in use stand above
    return {
        key: value
        for key, value in found.items()
        if key not in ignored and not key.startswith("recipe.model_lr")
    }


def _covers(first: Group, second: Group) -> bool:
    return (
        first.folds >= second.folds
        and first.runs[0].metric_config == second.runs[0].metric_config
        and first.result["taxonomy"] == second.result["taxonomy"]
    )
