"""This module defines result.json, of a run or an ensemble."""

import platform
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

import persuasion
from persuasion.base.errors import UserError, damaged_run_error
from persuasion.base.files import read_versioned
from persuasion.config.settings import USUAL_METRIC, Part, Settings
from persuasion.data.taxonomy import Taxonomy
from persuasion.scoring.decisions import Decision

RUN_FORMAT = 1
EACH_IN_TURN = "each corpus in turn"  # what is left out, for an ensemble of such folds
FIRST_VERSION = "0.1.0"
LIBRARIES = ("torch", "transformers", "peft", "accelerate", "numpy", "scikit-learn")
FIELDS_OF = {
    "run": "settings identity history training reused_from seconds",
    "ensemble": "members method votes",
}


def having(names: str) -> pydantic.AfterValidator:
    """Return a check that a dict has these keys, beside any others."""
    return pydantic.AfterValidator(lambda values: _require(values, names))


def _require(values: Any, names: str) -> Any:
    if missing := [name for name in names.split() if name not in values]:
        raise ValueError(f"it has no {missing[0]}")
    return values


def _as_settings(stored: Any) -> Settings:
    if isinstance(stored, Settings):
        return stored
    return Settings.from_dict(_require(stored, "data system model limit train_on folds epochs"))


class _Stored(BaseModel, defer_build=True):
    """This base builds its checks at first use, since predicting reads no result."""


class Mixed(_Stored):
    """This is what a result says of one corpus of a mixture."""

    genre: str | None = None
    credit: str | None = None
    terms: str | None = None
    model_written: bool = False
    model_labelled: bool = False
    weight: float = 1.0
    train_examples: int = 0


class Data(_Stored):
    """This is what a result says of the corpus, and of the texts that were trained on."""

    name: str
    hash: str
    caveat: str | None
    headline: str  # the split that tables show
    train_examples: int
    trained_on: list[str]
    texts_per_label: float | None = None  # None in runs from before `recipe=auto` went by it
    window_size: int | None = None  # in characters, for long texts
    folds: list[str] = []  # the `hash` of every fold of the same cut
    added_examples: int = 0  # by `data.augment`
    added_by_a_model: bool = False
    dropped_copies: int = 0  # examples of train or validation that copied held-out texts
    cut: int = 0  # training texts that were cut at the length limit
    languages: list[str] = []  # of the training texts
    scripts: list[str] = []
    written_breaks: bool = True
    start_unchecked: bool = False
    described: bool = False  # validation is only the labels' descriptions, for want of any texts
    corpora: dict[str, Mixed] = {}
    left_out: str | None = None  # the corpus that validation is, in a fold by corpus


class HeldOut(_Stored):
    """This is what a result says of one held-out split."""

    examples: int
    language: str
    hash: str
    inputs: str  # equal for splits that one training scores alike
    translation: str
    untranslated: dict[str, str]
    also_in_train: int = 0
    in_windows: int = 0  # long texts that were read so
    cut: int = 0  # or cut
    skipped: int = 0  # texts without words
    unanswered: int = 0  # texts for which a chat model's reply could not be read
    folds: list[str] = []  # for an ensemble over folds or a refit, the `hash` of each


class Refit(_Stored):
    """This is what a refitted run says of the folds that chose its epoch and thresholds."""

    folds: list[str]  # their folders' names


class Git(_Stored):
    """This is the state of the user's repository when the run began."""

    commit: str
    modified: bool  # whether a tracked file differed from it


class Header(_Stored):
    """A header is what is known before any training. An ensemble's has default settings."""

    kind: Literal["run", "ensemble"]
    hash: str
    training_key: str
    sweep: str | None
    metric: Part = Field(default_factory=USUAL_METRIC.copy)
    objective: str = USUAL_METRIC["name"]
    axes: Annotated[dict[str, str], having("system")]
    data: Data
    splits: Annotated[dict[str, HeldOut], having("validation")]
    settings: Annotated[
        pydantic.InstanceOf[Settings],
        pydantic.BeforeValidator(_as_settings),
        pydantic.PlainSerializer(Settings.to_dict),
    ] = Field(default_factory=Settings)
    identity: Annotated[dict[str, Any], having("training data")] = {"training": {}}
    git: Git | None = None  # of the working folder, when the run began


class _Metrics(TypedDict):
    """These are the metrics that every split has."""

    hP: float
    hR: float
    hF1: float
    hF1_interval: tuple[float, float]
    micro_f1: float
    macro_f1: float
    examples: int
    labels: dict[str, Annotated[dict[str, float], having("precision recall f1 predicted gold")]]


class Result(Header):
    """A result is all that a run or an ensemble measured, as result.json stores it."""

    format: int
    taxonomy: dict[str, list[str]]
    thresholds: dict[str, float]
    ancestor_floor: float = 0.0
    single: bool = False
    threshold_note: str | None = None
    calibration: dict[str, list[float]] | None = None
    span_threshold: float | None = None
    span_edge: float | None = None
    span_labels: list[str] = []
    metrics: Annotated[dict[str, dict[str, Any]], having("validation")]
    cross_fitted: float | None = None  # the metric on validation, by which runs are ranked
    constant: float | None = None  # the best that one label set for all texts has there
    versions: dict[str, str]
    finished_at: str

    history: list[dict[str, Any]] = []
    training: Any = None  # what the system's `fit` returned
    reused_from: str | None = None
    refit: Refit | None = None
    seconds: float = 0.0
    peak_memory_mb: float | None = None
    peak_gpu_memory_mb: float | None = None

    members: list[str] = []
    method: str = ""
    votes: int | None = None
    teams: list[int] = []
    stack: dict[str, Any] | None = None

    @cached_property
    def decision(self) -> Decision:
        return Decision.from_dict(Taxonomy(self.taxonomy), vars(self))

    @property
    def headline(self) -> dict[str, Any]:
        return self.metrics[self.data.headline]

    @property
    def scored(self) -> dict[str, dict[str, Any]]:
        """These are the `metrics` that mean something, so not those on labels' descriptions."""
        hidden = "validation" if self.data.described else None
        return {split: metrics for split, metrics in self.metrics.items() if split != hidden}

    @property
    def precision(self) -> str | None:
        """The precision is that in which it was computed, or None if its system has no choice."""
        unnamed = "fp32" if self.training == {"by": "entailment"} else None
        return self.identity["training"].get("precision", unnamed)

    @property
    def stamp(self) -> str:
        """The stamp tells this result from that of the same run when it is made again."""
        return f"{self.hash} {self.finished_at}"

    @property
    def follows_from_its_settings(self) -> bool:
        """This says whether its settings, given again, are sure to mean the same run."""
        return self.kind == "run" and not self.is_early  # 0.1.0 cut long texts by default

    @property
    def possible_settings(self) -> list[Settings]:
        """One of these settings gives the corpus as the run had it, unless the files changed."""
        with_copies = replace(self.settings, data=replace(self.settings.data, keep_copies=True))
        return [self.settings, with_copies] if self.is_early else [self.settings]

    @property
    def may_lose_weights(self) -> bool:
        """This says whether its sweep may free its weights.

        What 0.1.0 kept may not be the best today, and yet be all the weights that its sweep has.
        """
        return not self.is_early

    def lost_weights_to(self, rivals: Sequence["Result"]) -> bool:
        """Return whether its weights were freed for good, in favour of one of these rivals.

        0.1.0 ranked by another score. What it freed stays lost, since an upgrade trains nothing.
        """
        is_elsewhere = any(rival.training_key == self.training_key for rival in rivals)
        return self.is_early and not is_elsewhere and any(rival.is_early for rival in rivals)

    @property
    def is_early(self) -> bool:
        """This says whether 0.1.0 made it, which is for this package alone to ask."""
        return self.versions.get("persuasion") == FIRST_VERSION

    @property
    def counted_implied_labels(self) -> bool:
        """This says whether its stored scores counted a label that was known only if present."""
        labels = (row for metrics in self.metrics.values() for row in metrics["labels"].values())
        is_former = self.versions.get("persuasion") in (FIRST_VERSION, "0.2.0")
        return is_former and any("judged" in row for row in labels)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)

    def with_fields(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


def read_result(path: Path) -> Result:
    """Read a result.json as it is stored, and raise if it is damaged."""
    stored = read_versioned(path, RUN_FORMAT)
    try:
        result = Result.model_validate(stored)
        _METRICS.validate_python(result.metrics)
        _require(
            stored, FIELDS_OF[result.kind] + ("" if result.is_early else " cross_fitted constant")
        )
        if not {result.data.headline} <= result.metrics.keys() <= result.splits.keys():
            raise ValueError("its metrics and its splits do not match")
        for metrics in (result.metrics["validation"], result.headline):
            _require(metrics, f"{result.objective} {result.objective}_interval")
            float(metrics[result.objective])
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        raise damaged_run_error(
            path, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        ) from None
    except (UserError, ValueError, TypeError) as error:
        raise damaged_run_error(path, str(error).rstrip(".")) from None
    return result


def versions(*other_libraries: str) -> dict[str, str]:
    """Return the versions of persuasion, of Python and of the libraries that shape a result."""
    by_name = {"persuasion": persuasion.__version__, "python": platform.python_version()}
    for name in (*LIBRARIES, *other_libraries):
        by_name[name] = next(
            (package.version for package in metadata.distributions(name=name)), "absent"
        )
    return by_name


_METRICS = pydantic.TypeAdapter(dict[str, _Metrics], config={"defer_build": True})
