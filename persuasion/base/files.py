"""Files are written whole or not at all, and are found, measured, linked and hashed here."""

import hashlib
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain
from operator import methodcaller
from pathlib import Path
from typing import Any

from persuasion.base.errors import UserError

PACKAGE = Path(__file__).parents[1]
RESOURCES = PACKAGE / "resources"
# A wheel carries conf/ and sweeps/ inside the package. A checkout has them beside it.
_CONFIGS = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
CONF, SWEEPS = _CONFIGS / "conf", _CONFIGS / "sweeps"
LONGEST_WRITE_SECONDS = 24 * 3600  # of a process on another machine, which we cannot look at
# The first release did not name the writer.
_PARTIAL = re.compile(r"\.(?P<name>.+)\.((?P<host>\w{6})-(?P<pid>\d+)-\w{6}|[0-9a-f]{8})\.partial")
_HOST = hashlib.sha256(socket.gethostname().encode()).hexdigest()[:6]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a new folder, that becomes `path` if all goes well."""
    with scratch_beside(path) as scratch:
        yield scratch
        if scratch.is_file():
            with scratch.open("rb+") as stream:
                os.fsync(stream.fileno())
            copy_access(path, scratch)
        scratch.replace(path)


def atomic_through_link(path: Path) -> AbstractContextManager[Path]:
    """Do as `atomic`, for a file that the user has named. If that is a link, it stays one."""
    return atomic(path.resolve() if path.is_symlink() else path)


def copy_access(old: Path, new: Path) -> None:
    """Give a file the group and the permissions of the one that it is to replace."""
    with suppress(OSError):  # there may be none, or the disk may know of no such thing
        shutil.copymode(old, new)
        os.chown(new, -1, old.stat().st_gid)


@contextmanager
def private_folder() -> Iterator[Path]:
    """Yield a temporary folder for users' texts, which goes also if this process is killed."""
    with (
        tempfile.TemporaryDirectory(prefix="persuasion-") as folder,
        subprocess.Popen(
            ["/bin/sh", "-c", 'read _ || /bin/rm -rf -- "$0"', folder],  # it reads until our end
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as guard,
    ):
        try:
            yield Path(folder)
        finally:
            guard.kill()


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a new path on the same disk as `path`, and remove what is left there.

    What a killed process left is removed by the next call for that path.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(path.parent, path.name)
    # A folder of its own, since libraries put their temporary files beside what they write.
    holder = path.with_name(f".{path.name}.{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:6]}.partial")
    holder.mkdir()
    try:
        yield holder / "unfinished"
    finally:
        remove(holder)


def remove_abandoned(folder: Path, name: str | None = None) -> None:
    """Remove what `atomic` left, for that name or for any, in a process that was killed."""
    import psutil

    for entry in os.listdir(folder):  # noqa: PTH208 (every write comes here, and this is quicker)
        if (match := _PARTIAL.fullmatch(entry)) and name in (None, match["name"]):
            with suppress(OSError):
                if match["host"] == _HOST:
                    is_in_use = psutil.pid_exists(int(match["pid"]))
                else:
                    age = time.time() - (folder / entry).stat().st_mtime
                    is_in_use = bool(match["host"]) and age < LONGEST_WRITE_SECONDS
                if not is_in_use:
                    remove(folder / entry)


def remove(path: Path) -> None:
    """Remove a file, a link or a whole folder, if it is there."""
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def files_under(folder: Path) -> Iterator[Path]:
    """Yield a folder's files in the order of their names, without those that systems hide.

    A link is followed unless it leads to what is, or was, found anyway.
    """
    root, visited = folder.resolve(), set[Path]()

    def is_visible_inside(target: Path) -> bool:
        return target.is_relative_to(root) and not any(
            part.startswith(".") for part in target.relative_to(root).parts
        )

    def is_new(path: Path) -> bool:
        if path.name.startswith((".", "__MACOSX")):
            return False
        is_a_link = path.is_symlink()
        target = path.resolve() if is_a_link else real_parent / path.name
        if (
            (is_a_link and is_visible_inside(target))
            or target in visited
            or root.is_relative_to(target)
        ):
            return False
        visited.add(target)
        return True

    for parent, folders, names in os.walk(folder, followlinks=True):
        real_parent = Path(parent).resolve()
        folders[:] = [name for name in sorted(folders) if is_new(Path(parent, name))]
        yield from filter(is_new, (Path(parent, name) for name in sorted(names)))


def nearest_existing(path: Path) -> Path:
    """Return the path itself if it exists, or else its nearest parent that does."""
    return next(place for place in (path.resolve(), *path.resolve().parents) if place.exists())


def free_space(path: Path) -> int:
    return shutil.disk_usage(nearest_existing(path)).free


def disk_use(folders: Iterable[Path], unshared: bool = False) -> int:
    """Return the bytes in these folders. `unshared` leaves out files with a link from elsewhere."""
    links: dict[tuple[int, int], list[os.stat_result]] = {}
    for parent, _, names in chain.from_iterable(map(os.walk, folders)):
        for name in names:
            with suppress(OSError):  # a job may be writing here
                stat = os.lstat(f"{parent}/{name}")
                links.setdefault((stat.st_dev, stat.st_ino), []).append(stat)
    return sum(
        stats[0].st_size
        for stats in links.values()
        if not unshared or len(stats) >= stats[0].st_nlink
    )


def link_tree(source: Path, target: Path) -> None:
    """Copy a folder of files that never change, by hard links where the disk allows."""
    shutil.copytree(source, target, copy_function=_link)


def link_files(source: Path, names: Iterable[str], target: Path) -> None:
    """Copy the named files of a folder, by hard links where the disk allows."""
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        _link(source / name, target / name)


def _link(old: Path | str, new: Path | str) -> None:
    try:
        os.link(old, new)
    except OSError:
        shutil.copy2(old, new)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    """Write a value as JSON, with NumPy's arrays and numbers as plain ones."""
    text = json.dumps(value, indent=indent, ensure_ascii=False, default=methodcaller("tolist"))
    write_text(path, text + "\n")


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
    """Refuse a file whose format is from a later release."""
    if version > newest:
        raise UserError(
            f"{path} has format {version}, and this release reads up to {newest}. "
            "Upgrade persuasion."
        )


def digest(value: Any) -> str:
    """Return a short hash of plain data that is the same in every process and release."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
