"""A command replaces only what it wrote and nobody has changed since, unless it is told to."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from persuasion.base.cache import TextCache
from persuasion.base.errors import UserError
from persuasion.base.files import copy_access, sha256_of

FILE_INDEX, FILE_INDEX_FORMAT = (
    ".files.json",
    1,
)  # it lists our files in the folder of a report or an export
TABLES = (".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet", ".tex")


@contextmanager
def guarded_output(
    path: Path | None, command: str, overwrite: bool, *inputs: object
) -> Iterator[None]:
    """Check before the block that `path` may be written, and remember what the block writes."""
    if path is None:
        yield
        return
    records, name = TextCache("outputs", command), ascii(str(path.resolve()))
    if inode := _inode(path):
        if not path.is_file():
            kind = "a folder" if path.is_dir() else "no plain file"
            raise UserError(f"{path} is {kind}. Give -o a file's name.")
        is_ours = records.get(name) == sha256_of(path)
        refuse_inputs(path, *inputs, in_folders=not is_ours)
        if not overwrite and path.stat().st_size and not is_ours:
            raise overwrite_error(path, command)
    try:
        yield
    finally:
        with suppress(OSError):  # without the record, the next command only asks first
            if _inode(path) != inode:
                records.put(name, content := sha256_of(path))
                records.put(content, True)


def is_as_written(path: Path, command: str) -> bool:
    """Return whether that command wrote this file, or one of which it is a copy."""
    records, content = TextCache("outputs", command), sha256_of(path) if path.is_file() else ""
    return bool(records.get(content)) or records.get(ascii(str(path.resolve()))) == content


def move_into(
    folder: Path,
    scratch: Path,
    our_files: Collection[str],
    refusal: Callable[[Path], UserError] | None,
) -> dict[str, str]:
    """Put the files of `scratch` in the place of `our_files`, and return their hashes.

    Any other file stays. If one is in the way, nothing is touched and its `refusal` is raised.
    """
    files = sorted(path for path in scratch.rglob("*") if path.is_file())
    hashes = {path.relative_to(scratch).as_posix(): sha256_of(path) for path in files}
    for name in hashes.keys() - our_files:
        if refusal and (path := folder / name).exists() and sha256_of(path) != hashes[name]:
            raise refusal(path)
    for name in hashes:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if (scratch / name).stat().st_nlink == 1:  # else another folder has it too
            copy_access(folder / name, scratch / name)
        (scratch / name).replace(folder / name)
    for name in set(our_files) - hashes.keys():
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):  # it stops at the first folder that still holds something
            os.removedirs((folder / name).parent)
    return hashes


def refuse_inputs(path: Path, *inputs: object, in_folders: bool = True) -> None:
    """Stop if writing `path` would replace one of the inputs.

    With `in_folders`, any file but a table counts as an input if its folder is one, since it may be
    a document or a picture.
    """
    files = [
        file for source in inputs if source and (file := Path(str(source)).expanduser()).exists()
    ]
    places = [path, *(path.resolve().parents if in_folders and path.suffix not in TABLES else ())]
    if path.exists() and any(place.samefile(source) for place in places for source in files):
        raise UserError(f"{path} is the input, and would be lost. Give -o another name.")


def overwrite_error(path: Path, command: str) -> UserError:
    """Return the error for an output that exists and is not as the command wrote it."""
    return UserError(
        f"{path} exists, and is not as `persuasion {command}` wrote it. Give -o another name, or "
        "add --overwrite to replace it."
    )


def _inode(path: Path) -> int | None:
    """Return what changes when we write a file, by renaming a new one, but not in an edit."""
    return path.stat().st_ino if path.exists() else None
