"""This module downloads a corpus's missing files, and checks all of them by their hashes."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from persuasion.base.console import log, pluralize, progress
from persuasion.base.errors import UserError
from persuasion.base.files import sha256_of

AT_ONCE = 8


def listed_hashes(listing: Path) -> dict[str, str]:
    """Return each file's SHA-256 from the output of `sha256sum`."""
    lines = map(str.split, listing.read_text(encoding="utf-8").splitlines())
    return {name: sha256 for sha256, name in lines}


def ensure_files(
    hashes: Mapping[str, str],
    folder: Path,
    url: str,
    mirror_variable: str,
    remote: Callable[[str], str] = str,
) -> None:
    """Download the files that `folder` lacks, and refuse any that differs from its makers'.

    `hashes` has the SHA-256 of each path under `folder`, and `remote` gives its path under `url`.
    """
    missing = [name for name in hashes if not (folder / name).exists()]
    for name in sorted(hashes.keys() - missing):
        if sha256_of(folder / name) != hashes[name]:
            raise UserError(
                f"{folder / name} differs from its makers' file. Move it away to download "
                "that one, or train on your version with data=custom."
            )
    if not missing:
        return
    import pooch

    def fetch(name: str) -> None:
        path, mirror = folder / name, os.environ.get(mirror_variable, url)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            pooch.retrieve(f"{mirror}/{remote(name)}", hashes[name], path.name, path.parent)
        except (OSError, ValueError) as error:
            fault = error if isinstance(error, OSError) else "what came has the wrong hash"
            raise UserError(
                f"Cannot download {path.name} ({fault}). Try again, or save {url}/{remote(name)} "
                f"in {path.parent} yourself."
            ) from error

    log.info("Downloading %s to %s", pluralize(len(missing), "file"), folder)
    pooch.get_logger().setLevel("WARNING")
    with ThreadPoolExecutor(AT_ONCE) as pool, progress("downloading", len(missing), "file") as bar:
        for _ in pool.map(fetch, missing):  # after a failure, it drops those that are waiting
            bar.update()
