"""This module gives a run's settings as tables and filters show them: dotted keys and strings."""

from collections.abc import Mapping, Sequence
from typing import Any

from persuasion.config.parts import is_ours
from persuasion.config.settings import (
    CODE,
    EXECUTION_KEYS,
    EXTENDS,
    REPEATS,
    TRAINING_GROUPS,
    Settings,
    flatten,
)
from persuasion.formats.result import Header
from persuasion.runs.folder import Run
from persuasion.scoring.decisions import is_single

NETWORK_GROUPS = ("loss", "head", *TRAINING_GROUPS)  # the parts that only fine-tuning has
AXES = (
    *("system", "method", "model", "teacher", "recipe", "lr", "style", *NETWORK_GROUPS),
    *("threshold", "vision", "metric", "translate", "data", "weights"),
)
# What our other systems never read.
FINE_TUNING = ("model", *NETWORK_GROUPS, "recipe", "precision", "patience")
SCHEDULE = ("lr", "epochs", "batch_size")
UNTOLD = ("name", "_target_", EXTENDS, "alias", "hub_id")  # a choice's own name says these
OF_THE_CONFIG = ("model.alias", "model.hub_id")
LAST_RESORTS = ("model used", "server", "data hash", "folder")


def choices_of(header: Header) -> dict[str, str]:
    """Return the settings that have an effect, without seed and fold."""
    settings = header.settings if header.kind == "run" else None
    return _choices(
        settings, {"metric": header.objective} | header.axes, header.identity["training"]
    )


def choices_with_repeats(run: Run) -> dict[str, str]:
    """Return a run's choices with its seed and fold, even if it has no result."""
    if run.readable:
        return choices_of(run.record) | run.record.axes
    if not (settings := run.settings):
        return {}
    groups = ("system", "style", "threshold", "metric", *(NETWORK_GROUPS * settings.fine_tunes))
    axes = {group: getattr(settings, group).get("name", "") for group in groups} | {
        "data": settings.data.name
    }
    axes |= (
        {"model": settings.model.label, "recipe": settings.recipe.name}
        if settings.fine_tunes
        else {}
    )
    repeats = {
        key: str(getattr(settings, key)) for key in REPEATS if getattr(settings, key) is not None
    }
    return _choices(settings, axes, {}) | repeats


def has_effect(key: str, header: Header) -> bool:
    """Return whether the run had a use for that setting, given its others."""
    settings = header.settings
    if key.startswith("model.lora"):
        return "lora" in header.identity["training"]
    if key.startswith("teacher."):
        return "teacher" in header.axes
    if key == "model.teacher_share":
        return settings.is_taught
    if key == "span_edge":
        return "spans" in header.identity
    if key == "recipe.epoch_threshold":
        return not (is_single(settings.threshold) or settings.recipe.last_epoch)
    return key not in ("folds", "fold_by") or "fold" in header.axes or settings.refit


def varying_choices(all_choices: Sequence[dict[str, str]]) -> list[str]:
    """Return the keys that vary. An option counts if it varies under one choice of its group."""

    def varies(key: str) -> bool:
        parent = key.partition(".")[0] if "." in key else ""
        pairs = {(choices.get(parent), choices[key]) for choices in all_choices if key in choices}
        return len(pairs) > len({choice for choice, _ in pairs})

    def distinct(keys: Sequence[str]) -> int:
        return len({tuple(map(choices.get, keys)) for choices in all_choices})

    all_keys = dict.fromkeys([*AXES, *(key for choices in all_choices for key in choices)])
    tie_breakers = [key for key in all_keys if key in LAST_RESORTS or key.endswith(UNTOLD)]
    keys = [key for key in all_keys if key not in tie_breakers and varies(key)]
    if "method" not in keys and distinct(["method"]) > 1:
        keys.insert(1, "method")
    for key in tie_breakers:
        if distinct([*keys, key]) > distinct(keys):
            keys.append(key)
    return keys


def _choices(
    settings: Settings | None, axes: Mapping[str, str], training: Mapping[str, Any]
) -> dict[str, str]:
    values = settings.to_dict().items() if settings else ()
    choices = flatten({key: value for key, value in values if key not in EXECUTION_KEYS})
    system = choices.get("system._target_", "")
    if system.startswith("persuasion.") and not system.endswith("FineTune"):
        unread = (*FINE_TUNING, *(() if system.endswith("Fralak") else SCHEDULE))
        choices = {
            key: value for key, value in choices.items() if key.partition(".")[0] not in unread
        }
    if choices.get("model.name") != choices.get("model.hub_id"):  # they name the model it replaces
        choices = {key: value for key, value in choices.items() if key not in OF_THE_CONFIG}
    for group, part in settings.parts.items() if settings else ():
        if not is_ours(part):  # a result may lack the hash of its code
            choices.setdefault(f"{group}.{CODE}", "unknown")
    if settings and settings.fine_tunes:  # its axes leave out the usual ones
        choices |= {group: getattr(settings, group)["name"] for group in TRAINING_GROUPS}
    choices |= {"vision": "none", "teacher": "none", "weights": "equal", **axes}
    choices |= {"precision": "fp32"} if system.endswith(".ZeroShot") else {}  # it names only bf16
    choices |= {"precision": training["precision"]} if "precision" in training else {}
    choices |= {"model used": str(training["model"])} if "model" in training else {}
    choices |= {"server": training["server"]} if "server" in training else {}
    ignored = (*REPEATS, *(f"recipe.{key}" for key in SCHEDULE))  # the values in use stand above
    return {
        key: value
        for key, value in choices.items()
        if key not in ignored and not key.startswith("recipe.model_lr")
    }
