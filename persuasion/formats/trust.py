"""This module says what a stranger's saved model may hold without the user's trust.

transformers passes the entries of a model's JSON files on as arguments, and some of those are
paths, hub ids or code. So an entry may be a number, a flag or a plain word, and text only where
we know that it stays text.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from safetensors import safe_open

from persuasion import hub

CONFIGS = ("config.json", "tokenizer_config.json", "special_tokens_map.json")
BACKBONE_FILE = re.compile(
    r"(generation_|tokenizer_)?config\.json|model\.safetensors\.index\.json|[\w-]+\.safetensors"
    r"|(tokenizer|special_tokens_map|added_tokens|vocab)\.json|[\w.-]+\.(txt|model|spm|codes|md)"
    r"|(additional_chat_templates/)?[\w-]+\.jinja|(.*/)?\..*"
)
TEXT_KEY = re.compile(
    r".*_tokens?|added_tokens_decoder|id2label|label2id|chat_template|response_schema|.*version"
    r"|task_specific_params|prefix|finetuning_task|clean_up_tokenization_spaces|do_.*|never_split"
    r"|_?name_or_path|special_tokens_map_file|(full_)?tokenizer_file"  # set anew, or never read
)
WORD_KEY = re.compile(
    r"architectures|.*(_act|activation\w*|dtype|_types?|_side|_class|_strategy)|errors|backend"
)
WORD = re.compile(r"[A-Za-z0-9_|+-]{0,80}")
TOKENIZER_CLASS = re.compile(r"\w*(Tokenizer(Fast)?|Backend)")
SIGLIP = ("siglip", "siglip_text_model", "siglip_vision_model")
LARGEST_NUMBER = 10**8
LARGEST_COUNT = 10**5  # of labels, heads or experts
MOST_SHARED_LAYERS = 128  # otherwise each layer has tensors of its own


class Untrusted(Exception):
    """This error's message ends a sentence that begins with the model's folder."""


def check_files(folder: Path) -> None:
    """Raise unless it has only plain files, or links to those inside it or the hub's cache."""
    root = folder.resolve()
    # The hub's client keeps a file in its repository's `blobs`, or in those of the whole cache.
    repositories = [above.parent for above in root.parents if above.name == "snapshots"]
    blobs = [
        (folder_above / "blobs").resolve()
        for repository in repositories
        for folder_above in (repository, repository.parent)
    ]
    for parent, folders, files in os.walk(root):
        for path in (Path(parent, name) for name in (*folders, *files)):
            target = Path(os.path.realpath(path))
            inside = any(map(target.is_relative_to, (root, *blobs)))
            if not (inside and path.is_file()) and (path.is_symlink() or not path.is_dir()):
                raise Untrusted(f"holds {path.relative_to(root)}, which is no plain file in it")


def check_configs(weights: Path) -> None:
    """Check the files that transformers will read: in `weights/`, and of models named there."""
    adapted = (weights / "base.json").exists()
    if (backbone := weights / "backbone").is_dir():
        files = (path for path in backbone.rglob("*") if path.is_file())
        for name in (path.relative_to(backbone).as_posix() for path in files):
            if not (BACKBONE_FILE.fullmatch(name) or (adapted and name == "adapter_config.json")):
                raise Untrusted(f"holds {name}, which is none of a model's usual files")
        _check_pretrained(backbone, "its", weights_elsewhere=adapted)
    for path, stored in _named_models(weights):
        source = hub.locate_again(stored, path)
        folder = hub.fetch_small_files(source, [*CONFIGS, "tokenizer.json", "adapter_config.json"])
        if (folder / "adapter_config.json").exists():
            raise Untrusted(f"rests on {source.name}, which names a further model")
        _check_pretrained(folder, f"{source.name}'s", weights_elsewhere=source.revision is not None)


def _named_models(weights: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in filter(Path.exists, (weights / "base.json", weights / "vision.json")):
        yield path, _read(path)
    for path in filter(Path.exists, (weights / "fralak.json", weights / "zeroshot.json")):
        yield from ((path, stored) for stored in _read(path)["models"].values())


def _check_pretrained(folder: Path, whose: str, weights_elsewhere: bool) -> None:
    files = folder.glob("*.safetensors")
    tensors = 1000 if weights_elsewhere else sum(len(safe_open(f, "numpy").keys()) for f in files)
    for name in CONFIGS:
        for key, value in _read(folder / name).items():
            if name == "special_tokens_map.json":
                allowed = key.endswith(("_token", "_tokens"))
            else:
                # An adapter's copy of its base's config only picks the tokenizer.
                unused = weights_elsewhere and key in ("auto_map", "quantization_config")
                allowed = unused or _is_allowed(key, value, max(tensors, MOST_SHARED_LAYERS))
            if not allowed:
                raise Untrusted(f"sets {key!r:.60} to {json.dumps(value):.80} in {whose} {name}")
    inner = _read(folder / "tokenizer.json").get("model")
    if isinstance(inner, dict) and str in (type(inner.get("vocab")), type(inner.get("merges"))):
        raise Untrusted(f"names a file for its vocabulary in {whose} tokenizer.json")


def _is_allowed(key: str, value: Any, most_layers: int) -> bool:
    if value is None or isinstance(value, bool | float) or TEXT_KEY.fullmatch(key):
        return True
    if isinstance(value, int):
        if re.match(r"(n|num)_.*(layer|block)s?$", key):
            return value <= most_layers
        counts = key.startswith(("n_", "num_")) and "position" not in key and key != "n_ctx"
        return "max_len" in key or value <= (LARGEST_COUNT if counts else LARGEST_NUMBER)
    if "implementation" in key:
        return value in hub.BUILT_IN_KERNELS
    if key in ("auto_map", "quantization_config"):
        return False
    if isinstance(value, dict):
        return all(_is_allowed(inner, item, most_layers) for inner, item in value.items())
    if isinstance(value, list):
        return all(_is_allowed(key, item, most_layers) for item in value)
    if key == "model_type":
        return value in SIGLIP or _is_for_text(value)
    if key == "tokenizer_class":
        return bool(TOKENIZER_CLASS.fullmatch(value))
    return bool(WORD.fullmatch(value)) and bool(
        WORD_KEY.fullmatch(key) or not os.path.lexists(value)
    )


def _is_for_text(model_type: str) -> bool:
    """Return whether it is a model of text, since some of images fetch a backbone by name."""
    from transformers.models.auto import modeling_auto as auto

    tasks = ("MASKED_LM", "CAUSAL_LM", "SEQUENCE_CLASSIFICATION", "TEXT_ENCODING")
    return any(model_type in getattr(auto, f"MODEL_FOR_{task}_MAPPING_NAMES") for task in tasks)


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8"))) if path.exists() else {}
