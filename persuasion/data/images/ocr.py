"""The words in a picture and their places, by RapidOCR, cached by the picture's content."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from persuasion.base.cache import TextCache
from persuasion.base.console import explain
from persuasion.base.errors import UserError, import_extra
from persuasion.data.images.picture import Picture

READING = 3  # raise it when a change here changes what is read
# The recogniser in RapidOCR's package reads Latin, Greek, Chinese and Japanese.
FETCHED_SCRIPTS = {
    "arabic": "arabic",
    "cyrillic": "cyrillic",
    "devanagari": "devanagari",
    "korean": "korean",
    "tamil": "ta",
    "telugu": "te",
    "thai": "th",
}
RIGHT_TO_LEFT = re.compile(r"[\u0590-\u06ff]")
ADDRESS = re.compile(r"@\w+|(https?://|www\.)\S+|\S+\.(com|org|net)\S*", re.IGNORECASE)
SMALL_PRINT = 2 / 3  # of the tallest line
LEAST_CONFIDENCE = 0.8  # below it, a line is mostly a logo or a pattern
LEAST_SIDE = 320
LONGEST_SHAPE = 2  # the detector enlarges the shorter side, and breaks up lines that grow too large

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the picture


class TextLine(NamedTuple):
    text: str
    box: Box
    words: Sequence[tuple[str, Box]]


class Ocr:
    """`script` is one of the fetched ones, the .onnx file of a recogniser, or None."""

    def __init__(self, script: str | None = None, remember: bool = True) -> None:
        self.script = None if script == "latin" else script
        own = Path(script).expanduser() if script and script.endswith(".onnx") else None
        if self.script and script not in FETCHED_SCRIPTS and not (own and own.is_file()):
            raise UserError(
                f"`ocr_script` is {script!r}. Give latin, {', '.join(FETCHED_SCRIPTS)}, or the "
                ".onnx file of a PaddleOCR recogniser."
            )
        self._recogniser, self._remember = Picture.at(own).digest if own else self.script, remember
        self._recent = lru_cache(maxsize=4)(self._lines)

    def text(self, picture: Picture) -> str:
        return "\n".join(line.text for line in self._recent(picture))

    def words(self, picture: Picture) -> list[tuple[str, Box]]:
        return [word for line in self._recent(picture) for word in line.words]

    def _lines(self, picture: Picture) -> list[TextLine]:
        known = TextCache("ocr", [READING, _version(), self._recogniser], self._remember)
        if (stored := known.get(picture.digest)) is None:
            known.put(picture.digest, stored := _read(picture.open(), self.script))
        return [TextLine(*line) for line in stored]


def without_watermarks(lines: Sequence[TextLine]) -> list[TextLine]:
    """A watermark is a line in small print that is only a web address or a handle."""
    heights = [line.box[3] - line.box[1] for line in lines]
    return [
        line
        for line, height in zip(lines, heights, strict=True)
        if height >= SMALL_PRINT * max(heights) or not ADDRESS.fullmatch(line.text.strip())
    ]


def in_reading_order(lines: Sequence[TextLine]) -> list[TextLine]:
    """Bands from the top, and in each its columns, so that two speech bubbles are not mixed."""
    if len(lines) < 2:
        return list(lines)
    height = median(line.box[3] - line.box[1] for line in lines)
    leftward = 2 * sum(bool(RIGHT_TO_LEFT.search(line.text)) for line in lines) > len(lines)
    for axis, gap in ((1, height), (0, 0), (1, -height / 3)):
        if len(parts := _parted(lines, axis, gap)) > 1:
            ordered = reversed(parts) if leftward and axis == 0 else parts
            return [line for part in ordered for line in in_reading_order(part)]
    across = -1 if leftward else 1
    return sorted(lines, key=lambda line: line.box[1] / height + across * line.box[0])


def _parted(lines: Sequence[TextLine], axis: int, gap: float) -> list[list[TextLine]]:
    parts: list[list[TextLine]] = []
    end = -np.inf
    for line in sorted(lines, key=lambda line: line.box[axis]):
        if line.box[axis] - end > gap:
            parts.append([])
        parts[-1].append(line)
        end = max(end, line.box[axis + 2])
    return parts


def _read(image: Image.Image, script: str | None) -> list[TextLine]:
    def box(corners: Any) -> Any:
        shares = np.clip(np.array(corners, float) / image.size, 0, 1).round(4)
        return (*shares.min(axis=0).tolist(), *shares.max(axis=0).tolist())

    least = max(LEAST_SIDE, max(image.size) // LONGEST_SHAPE)
    padded = image.crop((0, 0, max(image.width, least), max(image.height, least)))
    found = _engine(script)(padded, return_word_box=True)
    if not getattr(found, "txts", None):
        return []
    lines = [
        TextLine(text, box(corners), [(word, box(place)) for word, _, place in words if place])
        for text, corners, words in zip(found.txts, found.boxes, found.word_results, strict=False)
    ]
    return in_reading_order(without_watermarks([one for one in lines if one.box[3] > one.box[1]]))


@cache
def _engine(script: str | None) -> Any:
    rapid = import_extra("rapidocr", "ocr")
    options: dict[str, Any] = {
        "Global.log_level": "critical",
        "Global.text_score": LEAST_CONFIDENCE,
    }
    if script in FETCHED_SCRIPTS:
        options |= {
            "Rec.lang_type": rapid.LangRec(FETCHED_SCRIPTS[script]),
            "Rec.ocr_version": rapid.OCRVersion.PPOCRV5,
            "Rec.model_type": rapid.ModelType.MOBILE,
        }
    elif script:
        options["Rec.model_path"] = str(Path(script).expanduser())
    engine = rapid.RapidOCR(params=options)
    try:
        engine(Image.new("RGB", (48, 48)), use_det=False)  # it loads its models late
    except Exception as error:
        raise UserError(
            f"OCR cannot load the recogniser for {script or 'latin'} ({explain(error)[:150]}). "
            "Check the network, or set `ocr_script` to the .onnx file of a PaddleOCR recogniser."
        ) from None
    engine.use_det = True
    return engine


@cache
def _version() -> str:
    try:
        return metadata.version("rapidocr")
    except metadata.PackageNotFoundError:
        return import_extra("rapidocr", "ocr").__version__
