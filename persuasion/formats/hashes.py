"""This module gives settings as they enter a hash, so that a new one changes no stored hash.

The keys below were in the first release, and always count. Any other key counts only where it
differs from its default. So a new key's default is what happened before it, and never changes.
"""

import inspect
from collections.abc import Sequence
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from persuasion.base.files import digest
from persuasion.config import parts
from persuasion.config.settings import (
    CODE,
    EXECUTION_KEYS,
    PART_GROUPS,
    TRAINING_GROUPS,
    Part,
    Settings,
)
from persuasion.formats.result import Result

LAYOUT = """text_column label_column id_column label_names label_separator label_map header
    delimiter encoding sheet language"""
FIRST_KEYS = {
    "Settings": """data system model style head loss recipe threshold translate seed lr epochs
        batch_size limit train_on folds fold evaluate precision""",
    "DataConfig": f"{LAYOUT} name train validation test taxonomy extra split_seed",
    "EvaluationFile": f"{LAYOUT} path",
    "ModelConfig": """alias hub_id name revision start_from max_length dropout quantize
        trust_remote_code lora""",
    "LoraConfig": "rank alpha dropout modules",
    "RecipeConfig": """name lr model_lr epochs batch_size head_lr_factor warmup weight_decay
        max_grad_norm pooling prior_bias epoch_threshold""",
    "SearchOptions": "minutes workers seed random_trials prune min_epochs reduction",
    # Our parts' options, by the last name of the target.
    "FlatHead": "dense",
    "pos_weight": "power",
    "asymmetric": "gamma_positive gamma_negative margin",
    "Tfidf": "c max_features",
    "Fralak": """embedder ner normalize names modules hidden first_epochs second_epochs max_length
        depths cell end_penalty loss path_input out_of_fold""",
    "shared": "metric grid",
    "per_class": "metric grid",
    "fine": "steps",
    "fixed": "value",
    "gated": "floors grid",
    "ChatTranslator": "model prompt base_url concurrency max_tokens timeout retries",
    "LocalTranslator": "model prompt revision batch_size max_tokens",
}
FIRST_RULES = ("global", "per_class", "fine", "gated")  # in an ensemble's hash, by their names
# A later model's rate is left out of `recipe.model_lr`. The rate in use is in `lr` too.
FIRST_RATES = """minilm minilm-multilingual bert-large bert-large-uncased modernbert mpnet
    xlm-r-large llama-2-7b llama-2-13b smollm2"""


def significant(value: Any) -> Any:
    """Return a dataclass as plain values, without the later keys that are at their defaults."""
    if isinstance(value, dict):
        return {key: significant(inner) for key, inner in value.items()}
    if not is_dataclass(value):
        return value
    first_keys, values = FIRST_KEYS.get(type(value).__name__, "").split(), {}
    for key in fields(value):
        default = key.default if key.default_factory is MISSING else key.default_factory()
        if key.name in first_keys or getattr(value, key.name) != default:
            values[key.name] = significant(getattr(value, key.name))
    return values


def part_identity(part: Part) -> dict[str, Any]:
    """Return what identifies a part: the last name of one of ours, and the code of a user's."""
    target = part["_target_"]
    kind = target.rpartition(".")[2] if parts.is_ours(part) else target
    code = {CODE: part[CODE]} if CODE in part else {}
    return {"kind": kind, **parts.options(_significant_part(part)), **code}


def training_choices(settings: Settings) -> dict[str, Any]:
    """Return the step, the optimiser, the schedule and the patience, where they are not usual."""
    usual = Settings()
    choices = {
        group: part_identity(getattr(settings, group))
        for group in TRAINING_GROUPS
        if getattr(settings, group) != getattr(usual, group)
    }
    return choices | ({"patience": settings.patience} if settings.patience else {})


def cell_identity(settings: Settings | dict[str, Any]) -> dict[str, Any]:
    """Return what tells one cell of a sweep from another, which is not how it is run."""
    if isinstance(settings, dict):
        settings = Settings.from_dict(settings)
    identity = significant(settings) | settings.effective
    for group in identity.keys() & PART_GROUPS:
        identity[group] = _significant_part(parts.without_stamp(identity[group]))
    if not settings.model.windows:  # false was the default, and most corpora have no long text
        identity["model"].pop("windows", None)
    rates = identity["recipe"]["model_lr"].items()
    identity["recipe"]["model_lr"] = {
        model: rate for model, rate in rates if model in FIRST_RATES.split()
    }
    return {key: value for key, value in identity.items() if key not in EXECUTION_KEYS}


def _significant_part(part: Part) -> Part:
    first_keys = FIRST_KEYS.get(part.get("_target_", "").rpartition(".")[2], "").split()
    if not parts.is_ours(part) or not (later_keys := parts.options(part).keys() - first_keys):
        return part
    parameters = parts.parameters(parts.resolve(part))
    defaults = {key: parameters[key].default for key in later_keys & parameters.keys()}
    return {
        key: value
        for key, value in part.items()
        if value != defaults.get(key, inspect.Parameter.empty)
    }


def ensemble_hash(members: Sequence[Result], method: str, votes: int | None, rule: Part) -> str:
    """Return the hash of an ensemble, which changes when a member is made again."""
    made_of = [[result.hash, result.finished_at] for result in members]
    is_first_rule = rule["name"] in FIRST_RULES and rule == parts.shipped_part(
        "threshold", rule["name"]
    )
    return digest(
        [sorted(made_of), method, votes, rule["name"] if is_first_rule else part_identity(rule)]
    )
