"""Settings as they enter a hash, so that adding one changes no run's, sweep's or study's.

The keys below were in the first release, and always count. Any other key counts only where it
differs from its default. So a new key's default is what happened before it, and never changes.
"""

import inspect
from collections.abc import Sequence
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from persuasion.base.files import digest
from persuasion.config import parts
from persuasion.config.settings import CODE, EXECUTION_KEYS, PART_GROUPS, Part, Settings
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
    """A dataclass as plain values, without the later keys that are at their defaults."""
    if isinstance(value, dict):
        return {key: significant(inner) for key, inner in value.items()}
    if not is_dataclass(value):
        return value
    first, found = FIRST_KEYS.get(type(value).__name__, "").split(), {}
    for key in fields(value):
        default = key.default if key.default_factory is MISSING else key.default_factory()
        if key.name in first or getattr(value, key.name) != default:
            found[key.name] = significant(getattr(value, key.name))
    return found


def part_identity(part: Part) -> dict[str, Any]:
    """Our parts go by their last name, so their modules may move. A user's go by their code."""
    target = part["_target_"]
    kind = target.rpartition(".")[2] if parts.is_ours(part) else target
    code = {CODE: part[CODE]} if CODE in part else {}
    return {"kind": kind, **parts.options(_significant_part(part)), **code}


def cell_identity(settings: Settings | dict[str, Any]) -> dict[str, Any]:
    """What tells one cell of a sweep from another. How it is run does not, nor an edit of code."""
    if isinstance(settings, dict):
        settings = Settings.from_dict(settings)
    found = significant(settings) | settings.schedule
    for group in found.keys() & PART_GROUPS:
        found[group] = _significant_part(parts.unstamped(found[group]))
    if not settings.model.windows:  # false was the default, and most corpora have no long text
        found["model"].pop("windows", None)
    rates = found["recipe"]["model_lr"].items()
    found["recipe"]["model_lr"] = {k: rate for k, rate in rates if k in FIRST_RATES.split()}
    return {key: value for key, value in found.items() if key not in EXECUTION_KEYS}


def _significant_part(part: Part) -> Part:
    first = FIRST_KEYS.get(part.get("_target_", "").rpartition(".")[2], "").split()
    if not parts.is_ours(part) or not (later := parts.options(part).keys() - first):
        return part
    known = parts.parameters(parts.resolve(part))
    defaults = {key: known[key].default for key in later & known.keys()}
    return {k: v for k, v in part.items() if v != defaults.get(k, inspect.Parameter.empty)}


def ensemble_hash(members: Sequence[Result], method: str, votes: int | None, rule: Part) -> str:
    made_of = [[result.hash, result.finished_at] for result in members]
    first = rule["name"] in FIRST_RULES and rule == parts.shipped("threshold", rule["name"])
    return digest([sorted(made_of), method, votes, rule["name"] if first else part_identity(rule)])
