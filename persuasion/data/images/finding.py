"""This module finds the image files that a table's cells name."""

import os
import re
import unicodedata
from functools import cached_property
from pathlib import Path

from persuasion.base.errors import UserError, did_you_mean
from persuasion.base.files import files_under, sha256_of
from persuasion.data.images.picture import Picture


class ImageFinder:
    """An image finder turns a table's cell into a picture.

    A path counts from the table's folder. In a `folder` that was given, a name is enough.
    """

    def __init__(self, table: Path, folder: str | None) -> None:
        self.by_name = folder is not None
        self.folder = Path(folder).expanduser() if folder else table.parent
        self.elsewhere: dict[Picture, Path] = {}  # found by name, against the cell's folders
        self._in_place: dict[Picture, Path] = {}

    def __call__(self, cell: str) -> Picture:
        if re.match(r"\w+://|data:", cell):
            raise UserError(f"{cell[:60]!r} is a URL, and none is fetched. Name the saved file.")
        path = Path(os.path.expanduser(cell.replace("\\", "/")))  # noqa: PTH111 (it never fails)
        exists = os.path.isfile(self.folder / path)  # noqa: PTH113 (nor does this)
        picture = Picture.at(self.folder / path if exists else self._by_name(path))
        tail = _composed(picture.name).parts[-len(path.parts) :]
        if exists or tail == _composed(path).parts:
            self._in_place[picture] = path
        else:
            self.elsewhere.setdefault(picture, path)
        if stray := self.elsewhere.get(picture):
            rival = self._in_place.get(picture, path)
            if rival != stray and len(rival.parts) > 1:
                raise UserError(
                    f"'{rival}' and '{stray}' both lead to {picture.name}. One image is missing: "
                    "check `image_folder`."
                )
        return picture

    def _by_name(self, path: Path) -> Path:
        if not self.folder.is_dir():
            raise UserError(f"there is no folder {self.folder}. Mend `image_folder`.")
        matches = self._paths_by_name.get(_composed(path).name, []) if self.by_name else []
        if len(matches) > 1 and len(set(map(sha256_of, matches))) > 1:
            raise UserError(f"{matches[0]} and {matches[-1]} differ. Give the image's path.")
        if not matches:
            hint = did_you_mean(path.name, self._paths_by_name) if self.by_name else ""
            raise UserError(
                f"there is no image {str(path)[:200]!r} in {self.folder.absolute()}.{hint} Mend "
                "the name, or set `image_folder` to where the images are."
            )
        return matches[0]

    @cached_property
    def _paths_by_name(self) -> dict[str, list[Path]]:
        paths: dict[str, list[Path]] = {}
        for path in files_under(self.folder):
            paths.setdefault(_composed(path).name, []).append(path)
        return paths


def _composed(path: Path | str) -> Path:
    """Join accents to their letters, since a Mac stores them apart in a name."""
    return Path(unicodedata.normalize("NFC", str(path)))
