"""result.json, of a run or an ensemble: its fields, the one place that builds it, and its check."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, cast

import pydantic
from typing_extensions import TypedDict

import persuasion
from persuasion.config import Settings
from persuasion.data.examples import Spans
from persuasion.data.writing import span_submission, write_records
from persuasion.errors import UserError, damaged_run
from persuasion.files import read_versioned, write_json
from persuasion.scoring import spans, word_scores
from persuasion.scoring.decisions import Decision
from persuasion.scoring.intervals import estimate, resampled, span_metrics
from persuasion.scoring.metrics import all_metrics, by_group
from persuasion.scoring.objective import HF1, Objective, objective_of
from persuasion.scoring.scores import Probabilities, Scores
from persuasion.scoring.word_scores import WordScores
from persuasion.taxonomy import LabelMatrix, Taxonomy

RUN_FORMAT = 1
FIRST_VERSION = "0.1.0"
LIBRARIES = ("torch", "transformers", "peft", "accelerate", "numpy", "scikit-learn")


def having(names: str) -> pydantic.AfterValidator:
    """For a dict that may have other keys too."""

    def check(values: dict[str, Any]) -> dict[str, Any]:
        if missing := [name for name in names.split() if name not in values]:
            raise ValueError(f"it has no {missing[0]}")
        return values

    return pydantic.AfterValidator(check)


class Data(TypedDict):
    name: str
    hash: str
    caveat: str | None
    headline: str  # the split that tables show
    train_examples: int
    trained_on: list[str]
    window_size: NotRequired[int]  # in characters, for long texts
    folds: NotRequired[list[str]]  # the `hash` of every fold of the same cut
    added_examples: NotRequired[int]  # by `data.augment`
    added_by_a_model: NotRequired[bool]
    dropped_copies: NotRequired[int]  # examples of train or validation that copied held-out texts
    cut: NotRequired[int]  # training texts that were cut at the length limit
    languages: NotRequired[list[str]]  # of the training texts
    scripts: NotRequired[list[str]]
    written_breaks: NotRequired[bool]
    start_unchecked: NotRequired[bool]


class HeldOut(TypedDict):
    examples: int
    language: str
    hash: str
    inputs: str  # equal for splits that one training scores alike
    translation: str
    untranslated: dict[str, str]
    also_in_train: NotRequired[int]
    in_windows: NotRequired[int]  # long texts that were read so
    cut: NotRequired[int]  # or cut
    skipped: NotRequired[int]  # texts without words
    folds: NotRequired[list[str]]  # for an ensemble over folds or a refit, the `hash` of each


class Header(TypedDict):
    """What is known before any training."""

    kind: Literal["run", "ensemble"]
    hash: str
    training_key: str
    sweep: str | None
    objective: NotRequired[str]
    metric: NotRequired[dict[str, Any]]  # the objective's config
    axes: Annotated[dict[str, str], having("system")]
    data: Data
    splits: Annotated[dict[str, HeldOut], having("validation")]


class Metrics(TypedDict):
    hP: float
    hR: float
    hF1: float
    hF1_interval: tuple[float, float]
    micro_f1: float
    macro_f1: float
    examples: int
    labels: dict[str, Annotated[dict[str, float], having("precision recall f1 predicted gold")]]


class Common(Header):
    format: int
    taxonomy: dict[str, list[str]]
    thresholds: dict[str, float]
    ancestor_floor: NotRequired[float]
    single: NotRequired[bool]
    threshold_note: NotRequired[str]
    span_threshold: NotRequired[float]
    span_labels: NotRequired[list[str]]
    metrics: Annotated[dict[str, dict[str, Any]], having("validation")]
    cross_fitted: NotRequired[float]  # the metric on validation, by which runs are ranked
    constant: NotRequired[float]  # the best that one label set for all texts has there
    versions: dict[str, str]
    finished_at: str


class OfRun(TypedDict):
    settings: Annotated[dict[str, Any], having("data system model limit train_on folds epochs")]
    identity: Annotated[dict[str, Any], having("training data")]
    history: list[dict[str, Any]]
    training: Any  # what the system's `fit` returned
    reused_from: str | None
    seconds: float
    refit: NotRequired[Annotated[dict[str, Any], having("folds merit")]]


class OfEnsemble(TypedDict):
    members: list[str]
    method: str
    votes: int | None
    teams: NotRequired[list[int]]
    stack: NotRequired[dict[str, Any] | None]


class Result(Common, OfRun, OfEnsemble):
    """`kind` says whether it has the fields of a run or those of an ensemble."""


class Marked(NamedTuple):
    words: Sequence[WordScores]
    predicted: Sequence[Spans]
    gold: spans.Gold | None


class Outcome(NamedTuple):
    """Of one held-out split."""

    ids: Sequence[str]
    scores: Probabilities
    predicted: LabelMatrix
    gold: LabelMatrix | None
    groups: Sequence[str] | None = None
    marked: Marked | None = None


def build_result(
    folder: Path,
    header: Header,
    decision: Decision,
    outcomes: Mapping[str, Outcome],
    details: Mapping[str, Any],
) -> Result:
    """Measure each split, and write its scores, predictions and gold labels into the folder."""
    taxonomy, metrics, objective = decision.taxonomy, {}, objective_of(header["metric"])
    for split, outcome in outcomes.items():
        ids, scores, predicted, gold, groups, marked = outcome
        Scores(ids, taxonomy.labels, scores).save(folder / "scores" / f"{split}.parquet")
        _write_labels(folder / "predictions" / f"{split}.json", ids, taxonomy, predicted)
        if marked:
            word_scores.save(marked.words, folder / "words" / f"{split}.safetensors")
            records = map(span_submission, ids, marked.predicted)
            write_records(records, folder / "spans" / f"{split}.json", "json")
        if gold is not None:
            known = marked.gold if marked else None
            _write_labels(folder / "gold" / f"{split}.json", ids, taxonomy, gold, groups, known)
            resamples = folder / "resamples" / f"{split}.json"
            metrics[split] = _measured(objective, taxonomy, outcome, resamples)
    result = {"format": RUN_FORMAT, **header, **details, "taxonomy": taxonomy.to_dict()}
    result |= decision.to_dict() | {"metrics": metrics, "versions": versions()}
    return cast(Result, result | {"finished_at": datetime.now(UTC).isoformat()})


def _measured(
    objective: Objective, taxonomy: Taxonomy, outcome: Outcome, resamples: Path
) -> dict[str, Any]:
    _, _, predicted, gold, groups, marked = outcome
    assert gold is not None
    found = all_metrics(taxonomy, gold, predicted)
    for one in dict.fromkeys([HF1, objective]):
        draws = resampled(one, taxonomy, gold, [predicted])[:, 0]
        value, *ends = estimate(one.measure(taxonomy, gold, predicted), draws)
        found |= {one.name: value, f"{one.name}_interval": ends}
        if not one.tally:  # so that a report needs no user's code
            write_json(resamples, draws, indent=None)
    tally = spans.tally(marked.gold, marked.predicted) if marked and marked.gold else None
    found |= {} if tally is None else span_metrics(tally)
    for name, rows in by_group(groups or ()).items():
        own = {objective.name: objective.measure(taxonomy, gold[rows], predicted[rows])}
        own |= {} if tally is None else {spans.SPAN_F1: float(spans.f1_of(tally[rows].sum(axis=0)))}
        found.setdefault("groups", {})[name] = {"examples": len(rows), **own}
    return found


def read_result(path: Path) -> Result:
    stored = read_versioned(path, RUN_FORMAT)
    try:
        _checker(Common).validate_python(stored)
        _checker(OfRun if stored["kind"] == "run" else OfEnsemble).validate_python(stored)
        Settings.from_dict(stored.get("settings", {}))
        splits = _checker(dict[str, Metrics]).validate_python(stored["metrics"])
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        raise damaged_run(path, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    except UserError as error:
        raise damaged_run(path, str(error).rstrip(".")) from None
    if not {stored["data"]["headline"]} <= splits.keys() <= stored["splits"].keys():
        raise damaged_run(path, "its metrics and its splits do not match")
    early = stored["versions"].get("persuasion") == FIRST_VERSION
    if not early and (lacking := {"cross_fitted", "constant"} - stored.keys()):
        raise damaged_run(path, f"it has no {min(lacking)}")
    name = stored.get("objective", HF1.name)
    for found in (stored["metrics"][split] for split in ("validation", stored["data"]["headline"])):
        if not isinstance(found.get(name), int | float) or f"{name}_interval" not in found:
            raise damaged_run(path, f"it has no {name}")
    return cast(Result, stored)


def versions(*more: str) -> dict[str, str]:
    found = {"persuasion": persuasion.__version__, "python": platform.python_version()}
    for name in (*LIBRARIES, *more):
        found[name] = next((one.version for one in metadata.distributions(name=name)), "absent")
    return found


@cache
def _checker(kind: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(kind)


def _write_labels(
    path: Path,
    ids: Sequence[str],
    taxonomy: Taxonomy,
    labels: LabelMatrix,
    groups: Sequence[str] | None = None,
    marks: spans.Gold | None = None,
) -> None:
    rows = zip(ids, taxonomy.decode(labels), strict=True)
    records: Iterable[dict[str, Any]] = ({"id": one, "labels": row} for one, row in rows)
    if groups:
        records = (one | {"group": group} for one, group in zip(records, groups, strict=True))
    if marks:
        listed = (None if own is None else [span[:3] for span in own] for own in marks)
        records = (one | {"spans": own} for one, own in zip(records, listed, strict=True))
    write_records(records, path, "json")
