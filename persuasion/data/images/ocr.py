"""This module reads a picture's words and their places, cached by the picture's content."""

import re
from functools import cache, lru_cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from PIL import Image

from persuasion.base.cache import TextCache
from persuasion.base.errors import UserError, import_extra
from persuasion.data.images import tiles
from persuasion.data.images.lines import (
    RIGHT_TO_LEFT,
    Box,
    TextLine,
    in_reading_order,
    without_watermarks,
)
from persuasion.data.images.picture import Picture
from persuasion.data.images.recognising import (
    FETCHED_SCRIPTS,
    quarter_turns,
    recognised,
    written_area,
)

READING = 3  # raise it when a change here changes what is read of any picture
ONLY_LOOK_ALIKES = r"\A[\W\d]*(?:[ABCEHIKMOPTXY][\W\d]*){12,}\Z"
# Signs of the alphabets that the recogniser in RapidOCR's package has only in part.
LACKING = {
    "[α-ω]{3}": "Greek is read without its accents. Set `ocr_script` to greek.",
    "[ươƯƠ]": "Vietnamese is read without most of its vowels' marks. Set `ocr_script` to the "
    ".onnx file of a PaddleOCR recogniser for it.",
    ONLY_LOOK_ALIKES: "Cyrillic capitals are read as the Latin ones that look alike. If these are "
    "Cyrillic, set `ocr_script` to cyrillic.",
}
NEARLY = 0.9
MOSTLY_READ = 0.6  # of the area of a picture's writing
LEAST_WRITING = 0.01  # of a picture's area. Less is a logo or a pattern


class Ocr:
    """OCR reads pictures with RapidOCR.

    `script` is one of the fetched ones, the .onnx file of a recogniser, or None.
    """

    def __init__(self, script: str | None = None, remember: bool = True) -> None:
        self.script = None if script == "latin" else script
        file = Path(script).expanduser() if script and script.endswith(".onnx") else None
        if self.script and script not in FETCHED_SCRIPTS and not (file and file.is_file()):
            raise UserError(
                f"`ocr_script` is {script!r}. Give latin, {', '.join(FETCHED_SCRIPTS)}, or the "
                ".onnx file of a PaddleOCR recogniser."
            )
        self._recogniser = Picture.at(file).digest if file else self.script
        self._remember = remember
        self._recent = lru_cache(maxsize=4)(self._lines)

    def text(self, picture: Picture) -> str:
        return "\n".join(line.text for line in self._recent(picture))

    def words(self, picture: Picture) -> list[tuple[str, Box]]:
        return [word for line in self._recent(picture) for word in line.words]

    def lacks_letters_for(self, text: str) -> list[str]:
        """Return advice for each alphabet in the text that it reads only in part."""
        return [fix for sign, fix in LACKING.items() if not self.script and re.search(sign, text)]

    def has_unread_writing(self, picture: Picture) -> bool:
        """Return whether much of the picture's writing was not read, as in another alphabet."""
        boxes = (line.box for line in self._recent(picture))
        read = sum((right - left) * (bottom - top) for left, top, right, bottom in boxes)
        written = written_area(picture.open(), self.script)
        return written > LEAST_WRITING and read < MOSTLY_READ * written

    def _lines(self, picture: Picture) -> list[TextLine]:
        readings = TextCache("ocr", [READING, _version(), self._recogniser], self._remember)
        if not isinstance(stored := readings.get(picture.digest), dict):
            image = picture.open(longest_side=None)
            if stored is None or not _still_holds(image, stored, self.script):
                stored = _read(image, self.script)
            readings.put(picture.digest, stored := {"lines": stored})
        return [TextLine(*line) for line in stored["lines"]]


def _read(image: Image.Image, script: str | None) -> list[TextLine]:
    """Return a picture's lines in order. One on its side or its head is read again, upright."""
    recognise = partial(recognised, script=script)
    lines = tiles.read_whole(image, recognise)
    if turns := quarter_turns(image, lines, script):
        upright = tiles.read_whole(image.rotate(90 * turns, expand=True), recognise)
        if _letters(upright) >= NEARLY * _letters(lines):
            ordered = in_reading_order(without_watermarks(upright))
            return [line.moved(partial(_turned_back, turns=turns)) for line in ordered]
    return in_reading_order(without_watermarks(lines))


def _still_holds(image: Image.Image, stored: list[Any], script: str | None) -> bool:
    """Return whether a reading that was cached as a bare list of lines is still right.

    Such a list was read in one piece, as the picture lay, and from left to right.
    """
    lines = [TextLine(*line) for line in stored]
    if tiles.is_long(image.size) or any(RIGHT_TO_LEFT.search(line.text) for line in lines):
        return False
    return not quarter_turns(image, lines, script)


def _letters(lines: list[TextLine]) -> int:
    return sum(len(line.text) for line in lines)


def _turned_back(box: Box, turns: int) -> Box:
    for _ in range(turns):
        box = (1 - box[3], box[0], 1 - box[1], box[2])
    return box


@cache
def _version() -> str:
    try:
        return metadata.version("rapidocr")
    except metadata.PackageNotFoundError:
        return import_extra("rapidocr", "ocr").__version__
