"""Finding a pretrained model, on the hub or in a folder, before anything large is loaded."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from persuasion.errors import ModelUnavailable, UserError

WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json")
MODEL_SUFFIXES = {".safetensors", ".json", ".txt", ".model"}


@dataclass(frozen=True)
class Pretrained:
    """Pass `name` and `revision` to `from_pretrained`."""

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
    with loading(name):
        commit = _hub_commit(name, revision)
    return Pretrained(name, commit, f"{name}@{commit}")


def locate_again(stored: dict[str, Any], path: Path) -> Pretrained:
    """The model that the saved file at `path` refers to, which must not have changed."""
    found = locate(stored["name"], stored["revision"])
    if found.fingerprint != stored["fingerprint"]:
        raise UserError(
            f"{found.name} is not the model that this one was trained with. "
            f"In {path}, set its name to where that model is."
        )
    return found


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn a failure to fetch or read a pretrained model into advice."""
    from huggingface_hub import errors

    try:
        yield
    except (OSError, ValueError, errors.EntryNotFoundError, errors.HfHubHTTPError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise  # the disk's fault, not the model's
        raise ModelUnavailable(f"Cannot load the model {name!r}: {_advice(name, error)}") from error


@cache
def _hub_commit(name: str, revision: str | None) -> str:
    import huggingface_hub as hub

    for weights in WEIGHT_FILES:
        cached = hub.try_to_load_from_cache(name, weights, revision=revision)
        if isinstance(cached, str):
            return Path(cached).parent.name
    commit = Path(hub.hf_hub_download(name, "config.json", revision=revision)).parent.name
    for weights in WEIGHT_FILES:
        try:
            hub.get_hf_file_metadata(hub.hf_hub_url(name, weights, revision=revision))
        except hub.errors.EntryNotFoundError:
            continue
        return commit
    raise ModelUnavailable(
        f"Cannot load the model {name!r}: no safetensors weights are served for it, and pickled "
        "weights are never loaded. Name a revision that has them (such as the hub's conversion, "
        "refs/pr/N), or a converted folder."
    )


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
def _content_hash(path: Path, changed_at: int) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _advice(name: str, error: BaseException) -> str:
    from huggingface_hub import errors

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
    if isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled):
        return (
            "it is not in the cache, and the hub is out of reach. Check the network and "
            "HF_HUB_OFFLINE, or give a local folder."
        )
    return str(error).partition("\n")[0]
