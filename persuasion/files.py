"""Files that are whole or absent, stored formats and their versions, and content hashes."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from persuasion.errors import UserError

PACKAGE = Path(__file__).parent
RESOURCES = PACKAGE / "resources"
# A wheel carries conf/ and sweeps/ inside the package. A checkout has them beside it.
_CONFIGS = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
CONF, SWEEPS = _CONFIGS / "conf", _CONFIGS / "sweeps"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a new folder, that becomes `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        if scratch.is_file():
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        remove(scratch)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def link_tree(source: Path, target: Path) -> None:
    """Copy a folder of files that never change, by hard links where the disk allows."""

    def link(old: str, new: str) -> None:
        try:
            os.link(old, new)
        except OSError:
            shutil.copy2(old, new)

    shutil.copytree(source, target, copy_function=link)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False) + "\n")


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Read one of our own JSON files, refusing a format from a later release."""
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        version = int(stored["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged, or is not ours. Restore it or remove it.") from error
    check_format(path, version, newest)
    return stored


def check_format(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise UserError(
            f"{path} has format {version}, and this release reads up to {newest}. "
            "Upgrade persuasion."
        )


def digest(value: Any) -> str:
    """A hash of plain data that is the same in every process and release."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:12]
