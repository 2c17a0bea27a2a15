"""This module finds a run that an earlier release stored under another hash, so it stays finished.

Hashes from before 0.3.0 do not say which chat server was asked. A run's settings name its server,
unless that came from OPENAI_BASE_URL. Then it is taken to be the first server with which the run's
command is repeated.
"""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from persuasion.base.cache import TextCache, cache_dir
from persuasion.base.errors import UserError
from persuasion.base.files import atomic, digest
from persuasion.config import parts
from persuasion.config.settings import Settings
from persuasion.data.chat_client import server_of
from persuasion.formats.result import Result, read_result

FIRST_TRANSLATOR = "gpt-4"  # the default at commit 176b831
SERVER = "server"
CHAT_GROUPS = {"training": "system", "translate": "translate"}  # by their keys in an identity

Identity = dict[str, Any]


class StoredAs(NamedTuple):
    """These are the settings and the identity under which a finished run is stored."""

    settings: Settings
    identity: Identity


def stored_otherwise(settings: Settings, identity: Identity, output_dir: Path) -> StoredAs | None:
    """Return how this run is stored, if it is finished and right, but under another identity.

    Chat replies that were cached under such an identity are taken over on the way.
    """
    serverless = identity | {key: _without_server(identity[key]) for key in CHAT_GROUPS}
    candidates = list(_with_former_defaults(settings, serverless))
    if serverless != identity:
        _take_over_replies(serverless, identity, output_dir)
        candidates.insert(0, StoredAs(settings, serverless))
    if not candidates or any(_results_of(identity, output_dir)):
        return None
    for candidate in candidates:
        for path in _results_of(candidate.identity, output_dir):
            with suppress(UserError):
                result = read_result(path)
                is_former = result.is_early or candidate.identity is serverless
                if is_former and all(_had_server(result, identity, key) for key in CHAT_GROUPS):
                    return candidate
    return None


def _results_of(identity: Identity, output_dir: Path) -> Iterator[Path]:
    return output_dir.glob(f"*-{digest(identity)}/result.json")


def _with_former_defaults(settings: Settings, identity: Identity) -> Iterator[StoredAs]:
    if identity["training"].get("windows") == "in training" and "windows" not in identity:
        # It cut long training texts, but was scored on none.
        training = {key: value for key, value in identity["training"].items() if key != "windows"}
        settings = replace(settings, model=replace(settings.model, windows=False))
        identity = identity | {"training": training}
        yield StoredAs(settings, identity)
    is_default = (
        settings.translate.get("model") == parts.shipped_part("translate", "openai")["model"]
    )
    if identity["translate"] and is_default and "translate.model" not in settings.given:
        model = {"model": FIRST_TRANSLATOR}
        yield StoredAs(
            replace(settings, translate=settings.translate | model),
            identity | {"translate": identity["translate"] | model},
        )


def _without_server(chat: Identity | None) -> Identity | None:
    return chat and {key: value for key, value in chat.items() if key != SERVER}


def _take_over_replies(serverless: Identity, identity: Identity, output_dir: Path) -> None:
    """Copy the replies that were cached without a server to one which an earlier run had asked."""
    for key in (key for key in CHAT_GROUPS if SERVER in (identity[key] or {})):
        earlier, current = _cache_folder(serverless, key), _cache_folder(identity, key)
        for path in output_dir.glob("*/result.json") if earlier.is_dir() else ():
            with suppress(UserError, OSError, KeyError, TypeError):
                if current.exists():
                    break
                result = read_result(path)
                filled_it = _cache_folder(result.identity, key) == earlier
                if filled_it and _had_server(result, identity, key):
                    with atomic(current) as scratch:
                        shutil.copytree(earlier, scratch)


def _cache_folder(identity: Identity, key: str) -> Path:
    if key == "translate":
        return TextCache("translations", identity[key]).folder
    chat, server = identity[key]["chat"], identity[key].get(SERVER)
    return cache_dir() / "replies" / (digest([chat, server]) if server else chat)


def _had_server(result: Result, identity: Identity, key: str) -> bool:
    """Return whether the run asked the server that the identity names there, if it names one."""
    if not (server := (identity[key] or {}).get(SERVER)):
        return True
    if url := getattr(result.settings, CHAT_GROUPS[key]).get("base_url"):
        return bool(server_of(url) == server)
    claims = TextCache("servers", key)
    if claims.get(result.stamp) is None:
        claims.put(result.stamp, server)
    return bool(claims.get(result.stamp) == server)
