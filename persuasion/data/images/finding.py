"""Which files are the images: those of a folder, or those that a table names."""

import os
import re
import unicodedata
from functools import cached_property
from pathlib import Path

from persuasion.base.errors import UserError, did_you_mean
from persuasion.base.files import files_under, sha256_of
from persuasion.data.images.picture import Picture


class ImageFinder:
    """A path counts from the table's folder. In a `folder` that was given, a name is enough."""

    def __init__(self, table: Path, folder: str | None) -> None:
        self.by_name = folder is not None
        self.folder = Path(folder).expanduser() if folder else table.parent
        self.elsewhere: dict[Picture, Path] = {}  # found by name, against the cell's folders
        self._in_place: dict[Picture, Path] = {}

    def __call__(self, cell: str) -> Picture:
        if re.match(r"\w+://|data:", cell):
            raise UserError(f"{cell[:60]!r} is a URL, and none is fetched. Name the saved file.")
        written = Path(os.path.expanduser(cell.replace("\\", "/")))  # noqa: PTH111 (it never fails)
        is_there = os.path.isfile(self.folder / written)  # noqa: PTH113 (nor does this)
        picture = Picture.at(self.folder / written if is_there else self._by_name(written))
        tail = _composed(picture.name).parts[-len(written.parts) :]
        if is_there or tail == _composed(written).parts:
            self._in_place[picture] = written
        else:
            self.elsewhere.setdefault(picture, written)
        if stray := self.elsewhere.get(picture):
            other = self._in_place.get(picture, written)
            if other != stray and len(other.parts) > 1:
                raise UserError(
                    f"'{other}' and '{stray}' both lead to {picture.name}. One image is missing: "
                    "check `image_folder`."
                )
        return picture

    def _by_name(self, written: Path) -> Path:
        if not self.folder.is_dir():
            raise UserError(f"there is no folder {self.folder}. Mend `image_folder`.")
        found = self._named.get(_composed(written).name, []) if self.by_name else []
        if len(found) > 1 and len(set(map(sha256_of, found))) > 1:
            raise UserError(f"{found[0]} and {found[-1]} differ. Give the image's path.")
        if not found:
            hint = did_you_mean(written.name, self._named) if self.by_name else ""
            raise UserError(
                f"there is no image {str(written)[:200]!r} in {self.folder.absolute()}.{hint} Mend "
                "the name, or set `image_folder` to where the images are."
            )
        return found[0]

    @cached_property
    def _named(self) -> dict[str, list[Path]]:
        named: dict[str, list[Path]] = {}
        for path in files_under(self.folder):
            named.setdefault(_composed(path).name, []).append(path)
        return named


def _composed(path: Path | str) -> Path:
    """A Mac stores the accents of a name apart from their letters."""
    return Path(unicodedata.normalize("NFC", str(path)))
