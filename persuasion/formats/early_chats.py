"""Runs and cached replies from before 0.3.0, whose hashes do not say which chat server was asked.

A run's settings name its server, unless that came from OPENAI_BASE_URL. Then it is taken to be the
first server with which the run's command is repeated.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from persuasion.base.cache import TextCache, cache_dir
from persuasion.base.errors import UserError
from persuasion.base.files import atomic, digest
from persuasion.data.chat_client import server_of
from persuasion.formats.result import Result, read_result

SERVER = "server"
GROUPS = {"training": "system", "translate": "translate"}  # by their keys in an identity

Identity = dict[str, Any]


def without_servers(identity: Identity) -> Identity:
    def without(chat: Identity | None) -> Identity | None:
        return chat and {key: value for key, value in chat.items() if key != SERVER}

    return identity | {key: without(identity[key]) for key in GROUPS}


def had_these_servers(result: Result, identity: Identity) -> bool:
    servers = {key: (identity[key] or {}).get(SERVER) for key in GROUPS}
    return all(_had(result, key, server) for key, server in servers.items() if server)


def take_over_replies(identity: Identity, output_dir: Path) -> None:
    """Copy the replies that were cached without a server to one which an earlier run had asked."""
    for key in (key for key in GROUPS if SERVER in (identity[key] or {})):
        earlier, current = (_cache(one, key) for one in (without_servers(identity), identity))
        for path in output_dir.glob("*/result.json") if earlier.is_dir() else ():
            with suppress(UserError, OSError, KeyError, TypeError):
                if current.exists():
                    break
                result = read_result(path)
                filled_it = _cache(result.identity, key) == earlier
                if filled_it and _had(result, key, identity[key][SERVER]):
                    with atomic(current) as scratch:
                        shutil.copytree(earlier, scratch)


def _cache(identity: Identity, key: str) -> Path:
    if key == "translate":
        return TextCache("translations", identity[key]).folder
    chat, server = identity[key]["chat"], identity[key].get(SERVER)
    return cache_dir() / "replies" / (digest([chat, server]) if server else chat)


def _had(result: Result, key: str, server: str) -> bool:
    if url := getattr(result.settings, GROUPS[key]).get("base_url"):
        return server_of(url) == server
    claims, run = TextCache("servers", key), f"{result.hash} {result.finished_at}"
    if claims.get(run) is None:
        claims.put(run, server)
    return claims.get(run) == server
