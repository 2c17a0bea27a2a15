"""Pretrained models are found, on the hub or in a folder, and fetched here."""

import hashlib
import json
import logging
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from persuasion.base.errors import ModelUnavailable, UserError, first_few, import_extra
from persuasion.base.files import sha256_of

WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json")
MODEL_SUFFIXES = {".safetensors", ".json", ".txt", ".model"}
BUILT_IN_KERNELS = (None, "eager", "sdpa")  # another name is code on the hub
# These have only pickled weights on their main branch. The revision is the hub's own conversion.
SAFETENSORS_REVISIONS = {
    "limjiayi/bert-hateful-memes-expanded": "refs/pr/1",
    "microsoft/deberta-v3-base": "82d8d18a7b88346261ba15d8b1044900a452cf90",
}


@dataclass(frozen=True)
class Pretrained:
    """A pretrained model is pinned by the `name` and `revision` that `from_pretrained` takes."""

    name: str
    revision: str | None  # the hub's commit; None for a folder
    fingerprint: str  # stands for the content in hashes, wherever the files lie


def locate(name: str, revision: str | None = None) -> Pretrained:
    """Check that a model can be had, and pin it.

    A model in the hub's local cache stays at the cached commit and needs no network, so an
    upstream edit cannot orphan the finished half of a sweep.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        return Pretrained(str(folder.resolve()), None, _folder_fingerprint(folder))
    with advice_on_failure(name):
        commit = _hub_commit(name, revision)
    return Pretrained(name, commit, f"{name}@{commit}")


def locate_again(stored: dict[str, Any], path: Path) -> Pretrained:
    """Return the model that the saved file at `path` refers to, or stop if it has changed."""
    source = locate(stored["name"], stored["revision"])
    if source.fingerprint != stored["fingerprint"]:
        raise UserError(
            f"{source.name} is not the model that this one was trained with. "
            f"In {path}, set its name to where that model is."
        )
    return source


def load_weights(auto_class: Any, source: Pretrained, **options: Any) -> Any:
    """Load a model from safetensors, by default in fp32 and without running its own code.

    Every model comes through here.
    """
    import torch
    from transformers.utils import logging as transformers_logging

    from persuasion.execution.busy_cores import adjust_spinning

    transformers_logging.disable_progress_bar()
    # cuDNN's attention takes up to a second for each new shape, and ours are nearly all new.
    torch.backends.cuda.enable_cudnn_sdp(False)
    options = {"dtype": torch.float32, "trust_remote_code": False} | options
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()  # its report lists each head that we do not use
    try:
        with advice_on_failure(source.name):
            _refuse_pickles_and_kernels(source, bool(options["trust_remote_code"]))
            model, model.load_report = auto_class.from_pretrained(
                source.name,
                revision=source.revision,
                use_safetensors=True,
                use_kernels=False,  # else on a GPU, transformers fetches code from the hub
                output_loading_info=True,
                **options,
            )
    finally:
        transformers_logging.set_verbosity(verbosity)
    if missing := sorted(key for key in model.load_report["missing_keys"] if "pooler" not in key):
        raise ModelUnavailable(
            f"Cannot load the model {source.name!r}: it is damaged, and has no weights for "
            f"{first_few(missing, 3)}. Copy or download it again, or make its config.json fit its "
            "weights."
        )
    model.register_forward_pre_hook(adjust_spinning)
    return model


def import_bitsandbytes() -> None:
    """Import bitsandbytes, which on some processors would fetch code from the hub as it loads."""
    logger, kernels = logging.getLogger("bitsandbytes"), sys.modules.pop("kernels", None)
    level, sys.modules["kernels"] = logger.level, None  # type: ignore[assignment]
    logger.setLevel(logging.ERROR)  # it would ask for that code to be installed
    try:
        import_extra("bitsandbytes", "quantize")
    finally:
        logger.setLevel(level)
        del sys.modules["kernels"]
        sys.modules.update({"kernels": kernels} if kernels else {})


def fetch_small_files(source: Pretrained, files: Sequence[str]) -> Path:
    """Fetch those of the files that the model has, and return its folder on this machine."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    if source.revision is None:
        return Path(source.name)
    with advice_on_failure(source.name):
        for file in files:
            if try_to_load_from_cache(source.name, file, revision=source.revision) is None:
                with suppress(errors.EntryNotFoundError):
                    hf_hub_download(source.name, file, revision=source.revision)
        return Path(hf_hub_download(source.name, "config.json", revision=source.revision)).parent


def _refuse_pickles_and_kernels(source: Pretrained, trust_remote_code: bool) -> None:
    """Check the files that an index or a config names, which `use_safetensors` misses."""
    sharded = source.revision and _weights_file(source.name, source.revision) == WEIGHT_FILES[1]
    folder = fetch_small_files(source, WEIGHT_FILES[1:] if sharded else ())
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    files = [config.get("transformers_weights") or WEIGHT_FILES[0]]
    if (index := folder / WEIGHT_FILES[1]).exists():
        files += json.loads(index.read_text(encoding="utf-8"))["weight_map"].values()
    for file in files:
        if file != WEIGHT_FILES[1] and not re.fullmatch(r"[\w.-]+\.safetensors", file):
            raise ValueError(f"it names {file!r}, which is no safetensors file beside its config.")
    for key, kernel in () if trust_remote_code else config.items():
        if key.endswith("_implementation") and kernel not in BUILT_IN_KERNELS:
            raise ValueError(f"its {key} names code. Remove that, or set model.trust_remote_code.")


def stock_tokenizer(source: Pretrained, trust_remote_code: bool = False) -> Any:
    """Load the model's tokenizer as transformers makes it."""
    from transformers import AutoTokenizer

    with advice_on_failure(source.name):
        return AutoTokenizer.from_pretrained(
            source.name, revision=source.revision, trust_remote_code=trust_remote_code
        )


@cache
def download(source: Pretrained, trust_remote_code: bool = False) -> list[Path]:
    """Fetch all that loading the model reads, and return the weights' files in the hub's cache."""
    from huggingface_hub import errors, hf_hub_download

    def fetch(file: str) -> Path:
        return Path(hf_hub_download(source.name, file, revision=source.revision))

    if source.revision is None:
        return []
    stock_tokenizer(source, trust_remote_code)
    with advice_on_failure(source.name):
        fetch("config.json")
        with suppress(errors.EntryNotFoundError, errors.HfHubHTTPError):
            fetch("generation_config.json")
        if _weights_file(source.name, source.revision) == WEIGHT_FILES[0]:
            return [fetch(WEIGHT_FILES[0])]
        shards = json.loads(fetch(WEIGHT_FILES[1]).read_text(encoding="utf-8"))["weight_map"]
        return list(map(fetch, sorted(set(shards.values()))))


def fetch_saved_model(hub_id: str, marker_file: str) -> Path:
    """Fetch `owner/name` or `owner/name@revision`, without pickles or code, into a folder.

    It must have `marker_file`, which tells our saved models from others.
    """
    from huggingface_hub import errors, hf_hub_download, snapshot_download

    name, _, revision = hub_id.partition("@")
    patterns = [
        f"*{suffix}" for suffix in (*MODEL_SUFFIXES, ".onnx", ".data", ".spm", ".jinja", ".md")
    ]
    with advice_on_failure(hub_id):
        try:
            commit = Path(hf_hub_download(name, marker_file, revision=revision or None)).parent.name
        except errors.RemoteEntryNotFoundError:
            raise ValueError(
                f"it has no {marker_file}, so it is none of our saved models."
            ) from None
        return Path(snapshot_download(name, revision=commit, allow_patterns=patterns))


def is_on_disk(source: Pretrained) -> bool:
    return source.revision is None or bool(_cached_weights(source.name, source.revision))


@contextmanager
def advice_on_failure(name: str) -> Iterator[None]:
    """Turn a failure to fetch or read a pretrained model into advice."""
    from huggingface_hub import errors, utils

    try:
        yield
    except (OSError, ValueError, errors.EntryNotFoundError, utils.httpx.HTTPError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise  # the disk's fault, not the model's
        raise ModelUnavailable(f"Cannot load the model {name!r}: {_advice(name, error)}") from error


@cache
def _hub_commit(name: str, revision: str | None) -> str:
    from huggingface_hub import hf_hub_download

    pinned = None if revision else SAFETENSORS_REVISIONS.get(name)
    for candidate in (revision, pinned or revision):
        if cached := _cached_weights(name, candidate):
            return cached.parent.name
    if _weights_file(name, revision := pinned or revision):
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    raise ModelUnavailable(
        f"Cannot load the model {name!r}: no safetensors weights are served for it, and pickled "
        "weights are never loaded. Name a revision that has them (such as the hub's conversion, "
        "refs/pr/N), or a converted folder."
    )


def _cached_weights(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    paths = (try_to_load_from_cache(name, file, revision=revision) for file in WEIGHT_FILES)
    return next((Path(path) for path in paths if isinstance(path, str)), None)


def _weights_file(name: str, revision: str | None) -> str | None:
    """Return the name of the model's weights or of their index, or None if it has neither.

    Unlike a download, this does not try again for half a minute if the hub is out of reach.
    """
    import huggingface_hub as hub

    if cached := _cached_weights(name, revision):
        return cached.name
    for file in WEIGHT_FILES:
        with suppress(hub.errors.EntryNotFoundError):
            hub.get_hf_file_metadata(hub.hf_hub_url(name, file, revision=revision))
            return file
    return None


def _folder_fingerprint(folder: Path) -> str:
    if not (folder / "config.json").exists() or not any(folder.glob("*.safetensors")):
        raise ModelUnavailable(
            f"Cannot load the model in {folder}: it needs config.json and safetensors weights, "
            "as `save_pretrained` writes them."
        )
    files = sorted(path for path in folder.iterdir() if path.suffix in MODEL_SUFFIXES)
    hashes = (_content_hash(path.resolve(), path.stat().st_mtime_ns) for path in files)
    return hashlib.sha256("".join(hashes).encode()).hexdigest()[:40]


@cache
def _content_hash(path: Path, mtime_ns: int) -> str:
    return sha256_of(path)


def _advice(name: str, error: BaseException) -> str:
    from huggingface_hub import errors, utils

    causes: list[BaseException] = [error]
    while causes[-1].__cause__ is not None:
        causes.append(causes[-1].__cause__)
    statuses = {getattr(getattr(cause, "response", None), "status_code", None) for cause in causes}
    if isinstance(error, errors.HFValidationError):
        return "there is no such folder, and it is not a hub id. Check the path."
    if statuses & {401, 403}:
        return (
            "access was refused. Check the name; if the model is gated, accept its terms at "
            f"https://huggingface.co/{name} and run `hf auth login`."
        )
    if 404 in statuses:
        return "the hub does not have it. Check its name and revision, or give a local folder."
    offline = (errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled)
    if any(isinstance(cause, (*offline, utils.httpx.TransportError)) for cause in causes):
        return (
            "it is not in the cache, and the hub is out of reach. Check the network and "
            "HF_HUB_OFFLINE, or give a local folder."
        )
    if "sentencepiece" in str(error).lower() and not find_spec("sentencepiece"):
        return "its tokenizer needs an extra. Run: pip install '.[translate]'"
    return str(error).partition("\n")[0]
