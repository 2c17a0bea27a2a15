"""What MLflow shows of a run: its parameters, figures, tags and files, and the table's columns."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from persuasion.base.files import digest
from persuasion.config.settings import REPEATS, flattened
from persuasion.formats.result import Header, Result
from persuasion.runs.card import model_card
from persuasion.runs.choices import choices_of, has_effect, varying_choices
from persuasion.runs.folder import Run
from persuasion.scoring.by_corpus import MEASURES
from persuasion.scoring.metrics import judged_labels
from persuasion.scoring.objective import OBJECTIVES, score_names

COSTS = ("seconds", "peak_memory_mb", "peak_gpu_memory_mb")
SPAN_SCORES = ("span_precision", "span_recall", "span_f1")
CHOICES = "persuasion.choices"  # a tag: which parameters are settings
RANKED, RANK = "cross_fitted", "rank"
MOST_COLUMNS = 12
UNSET = "None"  # such a setting is no parameter

Curve = dict[tuple[str, int], float]  # by a figure's name and its epoch


class Standing(NamedTuple):
    finished_at: str | None  # tells the run from one with its hash in another folder
    rank: int | None  # through the tables of `persuasion ls`, one after another
    table: str
    sweeps: list[str]
    best_of: list[str]
    aliases: list[str]  # those of `sweeps` that are there by a shorter name too

    @property
    def tags(self) -> dict[str, str]:
        """`sweep` and `best` are to be read, and `sweep.NAME` is to be searched for."""
        own = {sweep_tag(name): "best" if name in self.best_of else "yes" for name in self.sweeps}
        sweeps, best = (
            ", ".join(name for name in names if name not in self.aliases)
            for names in (self.sweeps, self.best_of)
        )
        found = {"sweep": sweeps, "best": best, "table": self.table} | own
        return {key: value for key, value in found.items() if value}


def sweep_tag(name: str) -> str:
    return "sweep." + re.sub(r"[^\w-]", "_", name)


def is_of_a_standing(tag: str) -> bool:
    return tag in ("sweep", "best", "table") or tag.startswith("sweep.")


def table(entries: Sequence[Any]) -> dict[str, Any]:
    """The view of these MLflow runs: the best first, with the settings that vary."""
    own = [(one.data.params, one.data.tags.get(CHOICES, "").split()) for one in entries]
    choices = [{key: params.get(key, UNSET) for key in keys} for params, keys in own]
    keys = varying_choices(choices)[:MOST_COLUMNS] or ["system", "model"]
    metrics = list(dict.fromkeys(params.get("metric", "hF1") for params, _ in own)) or ["hF1"]
    scores = [RANK, *(f"{RANKED}/{name}" for name in metrics), *score_names(*metrics)]
    tables = {one.data.tags.get("table") for one in entries} - {None}
    tagged = ["sweep", "best", "table"][: 3 if len(tables) > 1 else 2]
    kinds = {"metrics": scores, "params": keys, "tags": tagged}
    columns = [f"{kind}.`{name}`" for kind, names in kinds.items() for name in names]
    by_rank = any(RANK in one.data.metrics for one in entries)
    return {"selectedColumns": columns, "orderByKey": columns[not by_rank], "orderByAsc": by_rank}


def epoch_metrics(record: Mapping[str, float]) -> dict[str, float]:
    """An epoch is scored at a provisional threshold, so its scores must not pass for the run's."""
    return {re.sub("^validation_", "by_epoch/", key): value for key, value in record.items()}


def is_of_an_epoch(key: str) -> bool:
    return key in ("epoch", "loss") or key.startswith("by_epoch/")


def contradicts(curve: Curve, history: Sequence[Mapping[str, float]], whole: bool = False) -> bool:
    """Return whether a logged curve differs from these epochs, or goes beyond their `whole`."""
    epochs = {int(record["epoch"]): epoch_metrics(record) for record in history}
    return any(
        not _are_equal(epochs[step].get(key, value), value) if step in epochs else whole
        for (key, step), value in curve.items()
    )


def has_same_scores(logged: Mapping[str, float], result: Result) -> bool:
    scores = {key: value for key, value in metrics(result).items() if key not in COSTS}
    return all(_are_equal(logged.get(key, value), value) for key, value in scores.items())


def _are_equal(first: float, second: float) -> bool:
    """Some databases round a number, and none gives back one that is not finite."""
    return math.isclose(first, second, rel_tol=1e-6) or not math.isfinite(first)


def files(run: Run) -> dict[str, bytes]:
    from persuasion.base.plots import draw_labels

    draw_labels(plot := {"png": b""}, [run.headline], run.record.data.headline)
    card = model_card(run.ranked_record).split("\n---\n", 1)[1].lstrip()  # MLflow shows it as text
    found = {"model_card.md": card.encode(), "labels.png": plot["png"]}
    config = run.path / "config.yaml"
    return found | ({config.name: config.read_bytes()} if config.exists() else {})


def _choices(result: Header) -> dict[str, str]:
    found = choices_of(result) | {key: result.axes[key] for key in REPEATS if key in result.axes}
    return {key: value[:500] for key, value in found.items() if re.fullmatch(r"[\w.-]+", key)}


def parameters(result: Header) -> dict[str, str]:
    found = flattened(result.identity["training"])
    if "model" in found:
        found["model_revision"] = found.pop("model")
    hashes = {"hash": result.hash, "data_hash": result.data.hash}
    every = _choices(result) | found | result.axes | hashes
    return {
        key: value for key, value in every.items() if value != UNSET and has_effect(key, result)
    }


def metrics(result: Result) -> dict[str, float]:
    """A score without a split's name is that of the headline split."""
    if not result.scored:
        return {}
    scored = score_names(*OBJECTIVES, *SPAN_SCORES, result.objective)
    headline = result.metrics[result.data.headline]
    found = {key: headline[key] for key in scored if key in headline}
    if isinstance(result.training, dict) and "best_epoch" in result.training:
        found["kept_epoch"] = result.training["best_epoch"]
    for split, scores in result.scored.items():
        found |= {f"{split}/{key}": scores[key] for key in scored if key in scores}
    if result.cross_fitted is not None and not result.data.described:
        found[f"{RANKED}/{result.objective}"] = result.cross_fitted
    names = metric_names(list(headline["labels"]))
    found |= {
        f"label_f1/{names[label]}": one["f1"] for label, one in judged_labels(headline).items()
    }
    for split, scores in result.metrics.items():
        parts = {f"{one['corpus']} {one['language']}": one for one in scores.get("corpora", ())}
        for part, name in metric_names(list(parts)).items():
            found |= {
                f"{split}/{name}/{k}": parts[part][k][0] for k in MEASURES if k in parts[part]
            }
    thresholds = result.thresholds
    if len(set(thresholds.values())) == 1:
        found["threshold"] = next(iter(thresholds.values()))
    else:
        found |= {f"label_threshold/{names[label]}": value for label, value in thresholds.items()}
    if floor := result.ancestor_floor:
        found["ancestor_floor"] = floor
    for split, scores in result.metrics.items():
        ends = zip(("low", "high"), scores.get("span_f1_interval", ()), strict=False)
        found |= {f"{split}/span_f1_{end}": value for end, value in ends}
    return found | result.model_dump(
        include={"span_threshold", *COSTS}, exclude_unset=True, exclude_none=True
    )


def tags(result: Result) -> dict[str, str]:
    found = {f"version.{name}": version for name, version in result.versions.items()}
    own = {
        CHOICES: " ".join(key for key in _choices(result) if has_effect(key, result)),
        "mlflow.source.git.commit": result.git and result.git.commit,
        "git_modified": result.git and str(result.git.modified),
        "headline_split": result.data.headline,
        "reused_from": result.reused_from,
        "mlflow.note.content": result.data.caveat,
    }
    return found | {key: value for key, value in own.items() if value}


def metric_names(labels: list[str]) -> dict[str, str]:
    """A distinct name of letters, digits, `_` and `-` for each label."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for label in labels:
        plain = "".join(
            c for c in unicodedata.normalize("NFKD", label) if not unicodedata.combining(c)
        )
        name = re.sub(r"[^\w-]+", "_", plain).strip("_")[:200]
        names[label] = name if name and name.lower() not in taken else f"{name}_{digest(label)}"
        taken.add(names[label].lower())
    return names
