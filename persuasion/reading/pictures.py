"""This module reads rows with images: from a table's `image_column`, a folder or one file."""

from collections.abc import Callable, Iterator
from pathlib import Path

from persuasion.base.console import pluralize, progress
from persuasion.base.errors import UserError, first_few
from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Example
from persuasion.data.images.finding import ImageFinder
from persuasion.data.images.ocr import Ocr
from persuasion.data.images.picture import Picture, check_all
from persuasion.reading.columns import Record, cell_at
from persuasion.reading.data_file import BadCell, DataFile, Row, TypedCell, is_image
from persuasion.reading.folders import users_files
from persuasion.reading.joining import Entry

COLUMN = "image"


def as_rows(source: DataFile, labelled: bool, needs_labels: bool, skips_bad: bool) -> Iterator[Row]:
    """Yield a row for each image. If each lies right inside a subfolder, that is its label."""
    root = source.path
    files = list(users_files(root)) if root.is_dir() else [root]
    if not (images := [path for path in files if is_image(path)]):
        raise source.error("this is a folder without images or documents. Give a file.")
    if other_files := sorted(set(files) - set(images)):
        source.note(
            f"leaving out what is no image: {first_few([path.name for path in other_files])}."
        )
    source.formats.append("images")
    names = [path.relative_to(root) if root.is_dir() else Path(path.name) for path in images]
    depths = {len(name.parts) for name in names}
    if needs_labels and depths != {1} and depths != {2}:
        stray = next(name for name in names if len(name.parts) != 2)
        raise source.error(
            "for labels, put each image right inside a folder with its label's name. Or give a "
            "table, with `image_column`.",
            stray,
        )
    if not (skips_bad and root.is_dir()):
        check_all(map(Picture.at, images))  # before the slow reading
    for path, name in zip(images, names, strict=True):
        labels = {"labels": [name.parts[0]]} if labelled and depths == {2} else {}
        yield Row(name, {"id": name.as_posix(), COLUMN: str(path.absolute()), **labels})


class Pictures:
    """A file's pictures are found row by row, and read where a row has no text."""

    def __init__(
        self,
        table: Path,
        column: str,
        layout: FileLayout,
        has_ids: bool,
        skipped: dict[str, str] | None,
    ) -> None:
        """With `skipped`, a damaged picture stops nothing, and its reason is noted there by id."""
        self.column, self.when = column, layout.ocr
        self.has_ids, self.skipped = has_ids, skipped
        self.find, self.ocr = ImageFinder(table, layout.image_folder), Ocr(layout.ocr_script)
        self.by_example: dict[tuple[str, str], Picture] = {}  # by id and text
        self.wordless: list[str] = []
        self.misread: set[str] = set()
        self.bar = progress("reading images", None, "image")

    def with_words(self, record: Record, entry: Entry) -> Entry:
        """Return the entry, with the words in its picture if it needs them."""
        row_id, text, votes = entry
        cell = cell_at(record, self.column) if self.column.partition(".")[0] in record else None
        if not isinstance(cell := record.get(self.column, cell), str | TypedCell | None):
            raise BadCell(f"{self.column!r} must hold the name of an image file.")
        if not (cell := str(cell or "").strip()):
            if not text.strip() or self.when == "always":
                raise BadCell(f"{self.column!r} is empty, so there is nothing to read. Fill it.")
            return entry
        try:
            picture = self.find(cell)
        except UserError as error:
            raise BadCell(str(error)) from None
        row_id = row_id if self.has_ids else cell
        if self.skipped is not None and (_needs_ocr(text, self.when) or not text.strip()):
            try:
                picture.open()
            except UserError as error:
                reason = str(error).removeprefix(f"{picture.name}: ").removesuffix(".")
                self.skipped[row_id] = reason
                return row_id, "", votes
        if _needs_ocr(text, self.when):
            text, votes = self.ocr.text(picture), votes and dict(votes)  # spans fit another text
            self.bar.update()
            self.misread.update(self.ocr.lacks_letters_for(text))
        if not any(map(str.isalnum, text)):
            self.wordless.append(row_id)
        if self.by_example.setdefault((row_id, text), picture) != picture:
            raise BadCell(f"the id {row_id!r} has two images. Give each its own.")
        return row_id, text, votes

    def review(self, note: Callable[[str], None]) -> None:
        self.bar.close()
        if cells := list(map(str, self.find.elsewhere.values())):
            note(f"these images are taken by name from other folders: {first_few(cells)}.")
        for advice in sorted(self.misread):
            note(advice)
        if self.wordless and self.when != "never":
            note(
                f"no words were read in {pluralize(len(self.wordless), 'image')}: "
                f"{first_few(self.wordless)}. For another script, set `ocr_script`."
            )

    def read(self, example: Example, when: str) -> Example:
        """Return the example with its picture's words, for a file that was read without OCR."""
        if not (example.image and _needs_ocr(example.text, when)):
            return example
        return Example(example.id, self.ocr.text(example.image), example.labels)


def _needs_ocr(text: str, when: str) -> bool:
    return when == "always" or (when == "auto" and not text.strip())
