"""Files that are whole or absent, stored formats and their versions, and content hashes."""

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
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            keep_access(path, scratch)
        scratch.replace(path)


def replacing(path: Path) -> AbstractContextManager[Path]:
    """As `atomic`, for a file that the user has named. If that is a link, it stays one."""
    return atomic(path.resolve() if path.is_symlink() else path)


def keep_access(old: Path, new: Path) -> None:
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
    """Yield a new path on the same disk. What is left there goes, after a kill at the next call."""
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
        if (found := _PARTIAL.fullmatch(entry)) and name in (None, found["name"]):
            with suppress(OSError):
                age = time.time() - (folder / entry).stat().st_mtime
                elsewhere = found["host"] and age < LONGEST_WRITE_SECONDS
                if not (
                    psutil.pid_exists(int(found["pid"])) if found["host"] == _HOST else elsewhere
                ):
                    remove(folder / entry)


def remove(path: Path) -> None:
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def files_under(folder: Path) -> Iterator[Path]:
    """In the order of their names, without what systems hide there.

    A link is followed unless it leads to what is, or was, found anyway.
    """
    root, reached = folder.resolve(), set[Path]()

    def is_shown_inside(real: Path) -> bool:
        return real.is_relative_to(root) and not any(
            part.startswith(".") for part in real.relative_to(root).parts
        )

    def is_new(path: Path) -> bool:
        if path.name.startswith((".", "__MACOSX")):
            return False
        is_a_link = path.is_symlink()
        real = path.resolve() if is_a_link else here / path.name
        if (is_a_link and is_shown_inside(real)) or real in reached or root.is_relative_to(real):
            return False
        reached.add(real)
        return True

    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        folders[:] = [name for name in sorted(folders) if is_new(Path(parent, name))]
        yield from filter(is_new, (Path(parent, name) for name in sorted(names)))


def nearest_existing(path: Path) -> Path:
    return next(one for one in (path.resolve(), *path.resolve().parents) if one.exists())


def free_space(path: Path) -> int:
    return shutil.disk_usage(nearest_existing(path)).free


def disk_use(folders: Iterable[Path], unshared: bool = False) -> int:
    """In bytes. With `unshared`, only of files that have no hard link from elsewhere."""
    links: dict[tuple[int, int], list[os.stat_result]] = {}
    for parent, _, names in chain.from_iterable(map(os.walk, folders)):
        for name in names:
            with suppress(OSError):  # a job may be writing here
                found = os.lstat(f"{parent}/{name}")
                links.setdefault((found.st_dev, found.st_ino), []).append(found)
    return sum(
        one[0].st_size for one in links.values() if not unshared or len(one) >= one[0].st_nlink
    )


def link_tree(source: Path, target: Path) -> None:
    """Copy a folder of files that never change, by hard links where the disk allows."""
    shutil.copytree(source, target, copy_function=_link)


def link_files(source: Path, names: Iterable[str], target: Path) -> None:
    """Copy only those files of a folder, as `link_tree` does."""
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
    text = json.dumps(
        value, indent=indent, ensure_ascii=False, default=lambda numpy: numpy.tolist()
    )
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
    if version > newest:
        raise UserError(
            f"{path} has format {version}, and this release reads up to {newest}. "
            "Upgrade persuasion."
        )


def digest(value: Any) -> str:
    """A hash of plain data that is the same in every process and release."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
