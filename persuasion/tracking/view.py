"""MLflow shows a run as the parameters, metrics, tags and files that are defined here."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import filterfalse
from typing import NamedTuple

from persuasion.base.files import digest
from persuasion.config.settings import REPEATS, flatten
from persuasion.formats.result import Header, Result
from persuasion.runs.card import model_card
from persuasion.runs.choices import choices_of, has_effect
from persuasion.runs.folder import Run
from persuasion.scoring.by_corpus import MEASURES
from persuasion.scoring.metrics import judged_labels
from persuasion.scoring.objective import OBJECTIVES, score_names

COSTS = ("seconds", "peak_memory_mb", "peak_gpu_memory_mb")
SPAN_SCORES = ("span_precision", "span_recall", "span_f1")
CHOICES = "persuasion.choices"  # a tag: which parameters are settings
CROSS_FITTED, RANK = "cross_fitted", "rank"
BY_UPDATE = "by_update/"
UNSET = "None"  # such a setting is no parameter

Curve = dict[tuple[str, int], float]  # by a figure's name and its epoch


class Standing(NamedTuple):
    """A standing says how a run ranks among the others, and which sweeps it is in."""

    finished_at: str | None  # tells the run from one with its hash in another folder
    rank: int | None  # through the tables of `persuasion ls`, one after another
    table: str
    sweeps: list[str]
    best_of: list[str]
    aliases: list[str]  # those of `sweeps` that are there by a shorter name too

    @property
    def tags(self) -> dict[str, str]:
        """The tags `sweep`, `best` and `table` are to be read, and `sweep.NAME` searched for."""
        tags = {
            "sweep": ", ".join(name for name in self.sweeps if name not in self.aliases),
            "best": ", ".join(name for name in self.best_of if name not in self.aliases),
            "table": self.table,
        }
        tags |= {sweep_tag(name): "best" if name in self.best_of else "yes" for name in self.sweeps}
        return {key: value for key, value in tags.items() if value}


def sweep_tag(name: str) -> str:
    return "sweep." + re.sub(r"[^\w-]", "_", name)


def is_standing_tag(tag: str) -> bool:
    return tag in ("sweep", "best", "table") or tag.startswith("sweep.")


def curve_of(history: Sequence[Mapping[str, float]]) -> Curve:
    """Return the figures of these epochs, under their names in MLflow.

    An epoch is scored at a provisional threshold, so its scores must not pass for the run's.
    """
    return {
        (re.sub("^validation_", "by_epoch/", key), int(epoch["epoch"])): value
        for epoch in history
        for key, value in epoch.items()
    }


def update_metrics(points: Sequence[Mapping[str, float]]) -> list[tuple[str, float, int]]:
    """Return the name in MLflow, the value and the update of each figure of an update curve."""
    return [
        (BY_UPDATE + key, value, int(point["update"]))
        for point in points
        for key, value in point.items()
        if key != "update"
    ]


def is_epoch_metric(key: str) -> bool:
    return key in ("epoch", "loss") or key.startswith("by_epoch/")


def contradicts(
    logged: Curve, history: Sequence[Mapping[str, float]], has_ended: bool = False
) -> bool:
    """Return whether a logged curve differs from these epochs, or outlasts a run that has ended."""
    curve = curve_of(history)
    return any(
        not _are_equal(curve.get((key, step), value), value)
        if ("epoch", step) in curve
        else has_ended
        for (key, step), value in logged.items()
    )


def has_same_scores(logged: Mapping[str, float], result: Result) -> bool:
    """Return whether the logged metrics agree with the result, time and memory aside."""
    scores = {key: value for key, value in metrics(result).items() if key not in COSTS}
    return all(_are_equal(logged.get(key, value), value) for key, value in scores.items())


def _are_equal(value: float, other_value: float) -> bool:
    """Compare as far as a database allows: some round, and none returns an infinite number."""
    return math.isclose(value, other_value, rel_tol=1e-6) or not math.isfinite(value)


def files(run: Run) -> dict[str, bytes]:
    """Return the run's artifacts by their names: its card, its plot and its config."""
    from persuasion.base.plots import draw_labels

    plot = {"png": b""}
    draw_labels(plot, [run.headline], run.record.data.headline)
    card = model_card(run.ranked_record).split("\n---\n", 1)[1].lstrip()  # MLflow shows it as text
    contents = {"model_card.md": card.encode(), "labels.png": plot["png"]}
    config = run.path / "config.yaml"
    return contents | ({config.name: config.read_bytes()} if config.exists() else {})


def logged_choices(params: Mapping[str, str], tags: Mapping[str, str]) -> dict[str, str]:
    """Return a run's settings, from the parameters and tags that MLflow has for it."""
    return {key: params.get(key, UNSET) for key in tags.get(CHOICES, "").split()}


def _choices(header: Header) -> dict[str, str]:
    choices = choices_of(header) | {key: header.axes[key] for key in REPEATS if key in header.axes}
    return {key: value[:500] for key, value in choices.items() if re.fullmatch(r"[\w.-]+", key)}


def parameters(header: Header) -> dict[str, str]:
    """Return the settings that the run uses, and its hashes."""
    training = flatten(header.identity["training"])
    if "model" in training:
        training["model_revision"] = training.pop("model")
    hashes = {"hash": header.hash, "data_hash": header.data.hash}
    values = _choices(header) | training | header.axes | hashes
    return {
        key: value for key, value in values.items() if value != UNSET and has_effect(key, header)
    }


def metrics(result: Result) -> dict[str, float]:
    """Return the run's final metrics. A score without a split's name is the headline split's."""
    if not result.scored:
        return {}
    score_keys = score_names(*OBJECTIVES, *SPAN_SCORES, result.objective)
    headline = result.metrics[result.data.headline]
    figures = {key: headline[key] for key in score_keys if key in headline}
    if isinstance(result.training, dict) and "best_epoch" in result.training:
        figures["kept_epoch"] = result.training["best_epoch"]
    for split, scores in result.scored.items():
        figures |= {f"{split}/{key}": scores[key] for key in score_keys if key in scores}
    if result.cross_fitted is not None and not result.data.described:
        figures[f"{CROSS_FITTED}/{result.objective}"] = result.cross_fitted
    names = metric_names(list(headline["labels"]))
    for label, scores in judged_labels(headline).items():
        figures[f"label_f1/{names[label]}"] = scores["f1"]
    for split, scores in result.metrics.items():
        corpora = {f"{row['corpus']} {row['language']}": row for row in scores.get("corpora", ())}
        for corpus, name in metric_names(list(corpora)).items():
            row = corpora[corpus]
            figures |= {f"{split}/{name}/{key}": row[key][0] for key in MEASURES if key in row}
        ends = zip(("low", "high"), scores.get("span_f1_interval", ()), strict=False)
        figures |= {f"{split}/span_f1_{end}": value for end, value in ends}
    thresholds = result.thresholds
    if len(set(thresholds.values())) == 1:
        figures["threshold"] = next(iter(thresholds.values()))
    else:
        figures |= {f"label_threshold/{names[label]}": value for label, value in thresholds.items()}
    if floor := result.ancestor_floor:
        figures["ancestor_floor"] = floor
    return figures | result.model_dump(
        include={"span_threshold", *COSTS}, exclude_unset=True, exclude_none=True
    )


def choices_tag(header: Header) -> dict[str, str]:
    return {CHOICES: " ".join(key for key in _choices(header) if has_effect(key, header))}


def tags(result: Result) -> dict[str, str]:
    versions = {f"version.{name}": version for name, version in result.versions.items()}
    details = {
        "mlflow.source.git.commit": result.git and result.git.commit,
        "git_modified": result.git and str(result.git.modified),
        "headline_split": result.data.headline,
        "reused_from": result.reused_from,
    }
    return versions | {key: value for key, value in details.items() if value}


def metric_names(labels: list[str]) -> dict[str, str]:
    """Return a distinct name of letters, digits, `_` and `-` for each label."""
    names: dict[str, str] = {}
    used_names: set[str] = set()
    for label in labels:
        characters = unicodedata.normalize("NFKD", label)
        unaccented = "".join(filterfalse(unicodedata.combining, characters))
        name = re.sub(r"[^\w-]+", "_", unaccented).strip("_")[:200]
        names[label] = (
            name if name and name.lower() not in used_names else f"{name}_{digest(label)}"
        )
        used_names.add(names[label].lower())
    return names
