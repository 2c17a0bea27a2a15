"""This module defines a saved model: `persuasion.json` says how to use the files in `weights/`."""

import glob
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from persuasion.base.errors import UserError
from persuasion.base.files import read_versioned, write_json, write_text
from persuasion.config.parts import require_same_code, without_stamp
from persuasion.config.settings import ModelConfig, Settings
from persuasion.data.taxonomy import Taxonomy
from persuasion.formats.hashes import part_identity
from persuasion.formats.result import Result, read_result
from persuasion.formats.trust import Untrusted, check_configs, check_files

MODEL_FORMAT = 5
SHARED = "frozen"  # an ensemble's folder for its members' frozen shards
SKETCH = "seen.safetensors"
OF_THE_DATA = {"window_size", "languages", "scripts", "written_breaks"}
EARLY_DEFAULTS = {"language": "en", "window_size": 400, "written_breaks": True}
ENGLISH_CORPUS = re.compile(r"(?m)^# .* on (semeval202[14](-\w+)?|demo|goemotions) \(\w+\)$")
DESCRIPTION = "persuasion.json"
WEIGHTS = "weights"
SETTINGS_THAT_TRAVEL = ("system", "model", "style", "head", "recipe", "seed")
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, RuntimeError, FileNotFoundError)
# For descriptions that list no `files`: what each of our systems saves, at the least.
REQUIRED_FILES = {
    "Constant": ["constant.safetensors"],
    "Tfidf": ["tfidf.safetensors", "ngrams.json"],
    "Fralak": ["modules.safetensors", "fralak.json"],
    "ZeroShot": ["zeroshot.json"],
    "Prompted": ["prompted.json"],
    "FineTune": ["head.safetensors", "*/config.json", "*/*.safetensors", "*/tokenizer*"],
}


def model_folder(path: Path) -> Path:
    """Return the saved model that a run, an ensemble or a copy of their `model/` holds."""
    for folder in (path, path / "model"):
        if (folder / DESCRIPTION).is_file():
            return folder
    if (path / "result.json").exists():
        raise UserError(
            f"{path} has no weights: a sweep or `clean` freed them. Train this run again, on its "
            "own or with keep=all; for an ensemble, train its members and build it again."
        )
    if (path.parent / DESCRIPTION).is_file():
        raise UserError(f"{path} is one part of a model. Give its folder, {path.parent}.")
    if (path / "decision.json").is_file() or (path / "MLmodel").is_file():
        raise UserError(f"{path} is an export for another library. Its README.md shows its use.")
    raise UserError(f"{path} is not a finished run, a saved model or an ensemble. Check the path.")


@contextmanager
def opening(
    folder: Path, how_to_trust: str = "", damage: tuple[type[Exception], ...] = DAMAGE
) -> Iterator[None]:
    """Turn what goes wrong with a saved model's files into one message."""
    from safetensors import SafetensorError

    damage = (*damage, SafetensorError)
    try:
        yield
    except Untrusted as error:
        raise UserError(f"{folder} {error}. If you trust it, add {how_to_trust}.") from None
    except damage as error:
        if type(error).__name__ == "OutOfMemoryError":
            raise
        reason = " ".join(str(error).split())[:200]
        raise UserError(
            f"{folder} is damaged or incomplete ({reason}). Copy or make it again."
        ) from error


def member_folders(ensemble: Path, count: int) -> list[Path]:
    if count != (present := len(list(ensemble.glob("members/[0-9]*")))):
        raise ValueError(f"it names {count} members, and has {present}")
    return [member_folder(ensemble, number) for number in range(count)]


def member_folder(ensemble: Path, number: int) -> Path:
    return ensemble / "members" / str(number + 1)


def gather_frozen(ensemble: Path) -> None:
    """Keep one file of each frozen part, however the folder is copied later."""
    for shard in list(ensemble.glob(f"members/*/{WEIGHTS}/backbone/frozen-*.safetensors")):
        (ensemble / SHARED).mkdir(exist_ok=True)
        shard.replace(ensemble / SHARED / shard.name)
        shard.unlink(missing_ok=True)  # a link is not moved onto another of the same file


def save_weights(save: Callable[[Path], None], folder: Path) -> None:
    """Have a system's `save` write its weights into a saved model's folder."""
    (weights := folder / WEIGHTS).mkdir(parents=True)
    save(weights)
    for path in weights.rglob("*.safetensors"):  # the library makes them private
        path.chmod(weights.stat().st_mode & 0o666)


def weight_files(folder: Path) -> list[str]:
    """Return the files of a saved model's weights, as its description lists them."""
    files = (path for path in folder.glob(f"{WEIGHTS}/**/*") if path.is_file())
    names = (path.relative_to(folder / WEIGHTS).as_posix() for path in files)
    return sorted(name for name in names if not name.endswith(".md"))


def describe_model(folder: Path, result: Result, card: str) -> None:
    """Write the description of a run's or an ensemble's model. Paths to data stay behind."""
    data, declared = result.data, result.splits["validation"].language
    # Of a mixture with people's labels, the caveat is about some scores, and not about the model.
    has_peoples_labels = not all(corpus.model_labelled for corpus in data.corpora.values())
    description = {
        "format": MODEL_FORMAT,
        "kind": result.kind,
        "taxonomy": result.taxonomy,
        **result.decision.to_dict(),
        "caveat": None if has_peoples_labels else data.caveat,
        # `data.language` may have been left at its default.
        "language": declared if declared in (data.languages or [declared]) else data.languages[0],
        **data.model_dump(include=OF_THE_DATA, exclude_unset=True),
    }
    if result.kind == "ensemble":
        description |= result.model_dump(include={"method", "teams", "stack"})
        description["members"] = len(result.members)
    else:
        description["settings"] = _as_trained(result)
        description["files"] = weight_files(folder)
    write_json(folder / DESCRIPTION, description)
    write_text(folder / "README.md", card)


def read_description(folder: Path) -> dict[str, Any]:
    """Read persuasion.json. What an early one lacks comes from its run, if it lies in that."""
    description = read_versioned(folder / DESCRIPTION, MODEL_FORMAT)
    if "language" not in description:
        with suppress(OSError, UserError, KeyError):
            result = read_result(folder.parent / "result.json")
            if result.thresholds == description["thresholds"]:
                description["language"] = result.splits["validation"].language
                settings, trained = description["settings"], _as_trained(result)
                settings["precision"] = trained["precision"]
                settings["model"]["quantize"] = trained["model"]["quantize"]
    description = EARLY_DEFAULTS | description
    if "languages" not in description:
        description |= _early_languages(folder, str(description["language"]))
    return description


def _early_languages(folder: Path, declared: str) -> dict[str, list[str]]:
    """Return an early model's languages. English was the default, so its card must prove it."""
    if declared != "en":
        return {"languages": [declared]}
    card = folder / "README.md"
    english = card.is_file() and ENGLISH_CORPUS.search(card.read_text("utf-8", "replace"))
    return {"languages": ["en"], "scripts": ["Latin"]} if english else {}


def is_whole(folder: Path, shared: Path | None = None) -> bool:
    """Return whether no file of a saved model is missing, cut short or malformed."""
    from safetensors import SafetensorError, safe_open

    try:
        description = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
        if description["format"] > MODEL_FORMAT:
            return True  # not ours to judge
        if description["kind"] == "ensemble":
            members = member_folders(folder, description["members"])
            return all(is_whole(member, folder / SHARED) for member in members)
        weights = folder / WEIGHTS
        system = description["settings"]["system"]
        required = REQUIRED_FILES.get(part_identity(system)["kind"], [])
        elsewhere = list(shared.glob("*.safetensors")) if shared else []
        for path in (*weights.rglob("*.safetensors"), *elsewhere):
            safe_open(path, "numpy")
        for path in weights.rglob("*.json") if required else ():
            _parse_once(path, path.stat().st_mtime_ns, path.stat().st_size)
        files = {*description.get("files", ())} - {f"backbone/{path.name}" for path in elsewhere}
        required = [] if "frozen.json" in files else required  # all its weights may be elsewhere
        return all(any(weights.glob(pattern)) for pattern in (*required, *map(glob.escape, files)))
    except (FileNotFoundError, ValueError, KeyError, TypeError, SafetensorError):
        return False


def _as_trained(result: Result) -> dict[str, Any]:
    """Return the settings with `auto` and 4 bits as they turned out, for any other machine."""
    stored, used = result.settings.to_dict(), result.identity["training"]
    settings = {key: stored[key] for key in SETTINGS_THAT_TRAVEL}
    settings |= {"vision": stored["vision"]} if "vision" in used else {}
    if "descriptions" in settings["system"]:  # they are among its weights
        settings["system"] = settings["system"] | {"descriptions": None}
    quantized = used.get("quantized", settings["model"]["quantize"])
    return settings | {
        "model": settings["model"] | {"quantize": quantized, "teacher": None},
        "precision": used.get("precision", "auto"),
    }


@cache
def _parse_once(json_file: Path, *stamp: int) -> None:
    json.loads(json_file.read_bytes())


def start_weights(path: str, model: ModelConfig) -> Path:
    """Return the weights for `model.start_from`, once it is sure that `model` describes them."""
    folder = model_folder(Path(path).expanduser())
    if not (folder / WEIGHTS / "backbone").is_dir():
        raise UserError(f"model.start_from: {path} has no backbone. Give one fine-tuned run.")
    with opening(folder, "model.trust_remote_code=true"):
        if not model.trust_remote_code:
            check_files(folder)
            check_configs(folder / WEIGHTS)
        start_model = read_versioned(folder / DESCRIPTION, MODEL_FORMAT)["settings"]["model"]
    # The model's name picks the rate and stands in every table, so it must be the true one.
    if start_model["name"] != model.name:
        name = (
            f" model.name={start_model['name']}"
            if start_model["name"] != start_model["hub_id"]
            else ""
        )
        raise UserError(f"{path} is another model. Add model={start_model['alias']}{name}.")
    if (folder / WEIGHTS / "base.json").exists():
        for key in ("rank", "alpha", "modules"):
            if asdict(model.lora)[key] != (value := start_model["lora"][key]):
                raise UserError(f"{path} has another adapter. Set model.lora.{key} to {value}.")
    return folder / WEIGHTS


def start_head(weights: Path, settings: Settings, taxonomy: Taxonomy) -> Path:
    """Return the file for `model.keep_head`, once it is sure to fit these settings."""
    description = read_description(model := weights.parent)
    start, or_leave = description["settings"], "or leave model.keep_head out."
    if Taxonomy(description["taxonomy"]) != taxonomy:
        raise UserError(f"{model} has other labels. Set data.taxonomy={model}, {or_leave}")
    if part_identity(without_stamp(start["head"])) != part_identity(without_stamp(settings.head)):
        raise UserError(f"{model} has another head. Set head={start['head']['name']}, {or_leave}")
    require_same_code(start["head"], f"{model} was trained", f"Restore it, {or_leave}")
    if (pooling := start["recipe"]["pooling"]) != settings.recipe.pooling:
        raise UserError(f"{model} pools otherwise. Set recipe.pooling={pooling}, {or_leave}")
    if "vision" in start or settings.uses_images:
        raise UserError("The head of a model of images cannot be kept. Leave model.keep_head out.")
    return weights / "head.safetensors"
