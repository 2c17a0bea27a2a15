"""What of a result.json goes to MLflow, under names that MLflow accepts."""

import re
import unicodedata
from typing import Any

from persuasion.config import flattened
from persuasion.files import digest

SPLIT_METRICS = ("hP", "hR", "hF1", "micro_f1", "macro_f1")
COSTS = ("seconds", "peak_memory_mb", "peak_gpu_memory_mb")


def parameters(result: dict[str, Any]) -> dict[str, str]:
    found = flattened(result.get("identity", {}).get("training", {}))
    if "model" in found:
        found["model_revision"] = found.pop("model")
    if limit := result.get("settings", {}).get("limit"):
        found["limit"] = str(limit)
    return found | result["axes"] | {"data_hash": result["data"]["hash"]}


def metrics(result: dict[str, Any]) -> dict[str, float]:
    """`hP`, `hR` and `hF1` are those of the headline split."""
    headline = result["metrics"][result["data"]["headline"]]
    found = {key: headline[key] for key in SPLIT_METRICS}
    for split, scores in result["metrics"].items():
        found |= {f"{split}/{key}": scores[key] for key in SPLIT_METRICS}
    names = metric_names(list(headline["labels"]))
    found |= {f"label_f1/{names[label]}": one["f1"] for label, one in headline["labels"].items()}
    thresholds = result["thresholds"]
    if len(set(thresholds.values())) == 1:
        found["threshold"] = next(iter(thresholds.values()))
    else:
        found |= {f"label_threshold/{names[label]}": value for label, value in thresholds.items()}
    if floor := result.get("ancestor_floor"):
        found["ancestor_floor"] = floor
    return found | {key: result[key] for key in COSTS if key in result}


def tags(result: dict[str, Any]) -> dict[str, str]:
    found = {f"version.{name}": version for name, version in result["versions"].items()}
    found |= {
        "headline_split": result["data"]["headline"],
        "reused_from": result.get("reused_from"),
        "mlflow.note.content": result["data"]["caveat"],
    }
    return {key: value for key, value in found.items() if value}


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
