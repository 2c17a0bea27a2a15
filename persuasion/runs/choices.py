"""A run's settings as tables and filters show them: dotted keys and strings."""

from collections.abc import Mapping, Sequence
from typing import Any

from persuasion.config.parts import is_ours
from persuasion.config.settings import CODE, EXECUTION_KEYS, EXTENDS, REPEATS, Settings, flattened
from persuasion.formats.result import Header
from persuasion.runs.folder import Run
from persuasion.scoring.decisions import is_single

AXES = (
    *("system", "method", "model", "teacher", "recipe", "lr", "style", "loss", "head", "threshold"),
    *("vision", "metric", "translate", "data", "weights"),
)
# What our other systems never read.
FINE_TUNING = ("model", "head", "loss", "recipe", "precision")
SCHEDULE = ("lr", "epochs", "batch_size")
UNTOLD = ("name", "_target_", EXTENDS, "alias", "hub_id")  # a choice's own name says these
OF_THE_CONFIG = ("model.alias", "model.hub_id")
LAST_RESORTS = ("model used", "server", "data hash", "folder")


def choices_of(header: Header) -> dict[str, str]:
    """The settings that have an effect, without seed and fold."""
    settings = header.settings if header.kind == "run" else None
    return _choices(
        settings, {"metric": header.objective} | header.axes, header.identity["training"]
    )


def choices_with_repeats(run: Run) -> dict[str, str]:
    """Also of a run without a result."""
    if run.readable:
        return choices_of(run.record) | run.record.axes
    if not (own := run.settings):
        return {}
    groups = ("system", "style", "threshold", "metric", *(("head", "loss") * own.fine_tunes))
    axes = {group: getattr(own, group).get("name", "") for group in groups} | {
        "data": own.data.name
    }
    axes |= {"model": own.model.label, "recipe": own.recipe.name} if own.fine_tunes else {}
    repeats = {key: str(getattr(own, key)) for key in REPEATS if getattr(own, key) is not None}
    return _choices(own, axes, {}) | repeats


def has_effect(key: str, header: Header) -> bool:
    """Return whether the run had a use for that setting, given its others."""
    settings = header.settings
    if key.startswith("model.lora"):
        return "lora" in header.identity["training"]
    if key.startswith("teacher."):
        return "teacher" in header.axes
    if key == "model.teacher_share":
        return settings.is_taught
    if key == "recipe.epoch_threshold":
        return not (is_single(settings.threshold) or settings.recipe.last_epoch)
    return key not in ("folds", "fold_by") or "fold" in header.axes or settings.refit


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


def _choices(
    settings: Settings | None, axes: Mapping[str, str], training: Mapping[str, Any]
) -> dict[str, str]:
    values = settings.to_dict().items() if settings else ()
    found = flattened({key: value for key, value in values if key not in EXECUTION_KEYS})
    system = found.get("system._target_", "")
    if system.startswith("persuasion.") and not system.endswith("FineTune"):
        unread = (*FINE_TUNING, *(() if system.endswith("Fralak") else SCHEDULE))
        found = {key: value for key, value in found.items() if key.partition(".")[0] not in unread}
    if found.get("model.name") != found.get("model.hub_id"):  # they name the model it replaces
        found = {key: value for key, value in found.items() if key not in OF_THE_CONFIG}
    for group, part in settings.parts.items() if settings else ():
        if not is_ours(part):  # before 0.3.0, a run did not record its code
            found.setdefault(f"{group}.{CODE}", "unknown")
    found |= {"vision": "none", "teacher": "none", "weights": "equal", **axes}
    found |= {"precision": "fp32"} if system.endswith(".ZeroShot") else {}  # it names only bf16
    found |= {"precision": training["precision"]} if "precision" in training else {}
    found |= {"model used": str(training["model"])} if "model" in training else {}
    found |= {"server": training["server"]} if "server" in training else {}
    ignored = (*REPEATS, *(f"recipe.{key}" for key in SCHEDULE))  # the values in use stand above
    return {
        key: value
        for key, value in found.items()
        if key not in ignored and not key.startswith("recipe.model_lr")
    }
