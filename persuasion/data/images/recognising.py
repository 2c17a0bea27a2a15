"""This module runs RapidOCR on a picture of ordinary size and shape."""

import re
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from persuasion.base.cache import cache_dir
from persuasion.base.console import explain
from persuasion.base.errors import UserError, import_extra
from persuasion.data.images.lines import RIGHT_TO_LEFT, Box, TextLine, around

# The recogniser in RapidOCR's package reads Chinese, Japanese and most Latin alphabets.
FETCHED_SCRIPTS = {
    "arabic": "arabic",
    "cyrillic": "cyrillic",
    "devanagari": "devanagari",
    "greek": "el",
    "korean": "korean",
    "tamil": "ta",
    "telugu": "te",
    "thai": "th",
}
LEAST_CONFIDENCE = 0.8  # below it, a line is mostly a logo or a pattern
LEAST_SIDE = 320
LONGEST_SHAPE = 2  # the detector enlarges the shorter side, and breaks up lines that grow too large
UPRIGHT = 1.5  # a line that is so many times as high as wide stands on its side
LINES_ASKED = 8
LARGEST_LINE = 0.45  # of a picture. The detector takes a plain colour for one line that fills it


def recognised(image: Image.Image, script: str | None) -> list[TextLine]:
    """Return the lines of text in the picture, in no order."""

    def box(corners: Any) -> Any:
        shares = np.clip(np.array(corners, float) / image.size, 0, 1).round(4)
        return (*shares.min(axis=0).tolist(), *shares.max(axis=0).tolist())

    result = _engine(script)(_padded(image), return_word_box=True)
    if not getattr(result, "txts", None):
        return []
    lines = []
    for text, corners, pieces in zip(result.txts, result.boxes, result.word_results, strict=False):
        boxed = [(piece, box(place)) for piece, _, place in pieces if place]
        lines.append(_as_written(text, box(corners), boxed))
    return [line for line in lines if line.box[3] > line.box[1]]


def written_area(image: Image.Image, script: str | None) -> float:
    """Return the share of the picture that looks like lines of writing, in whatever alphabet."""
    engine, (right, below) = _engine(script), np.subtract(_padded(image).size, image.size)
    # The edge of a black margin would be taken for a line.
    padded = Image.fromarray(np.pad(np.asarray(image), [(0, below), (0, right), (0, 0)], "edge"))
    try:
        boxes = getattr(engine(padded, use_cls=False, use_rec=False), "boxes", None)
    finally:  # it would keep these options
        engine.use_cls = engine.use_rec = True
    if boxes is None:
        return 0.0
    is_a_line = np.ptp(boxes, axis=1).prod(axis=1) < LARGEST_LINE * padded.width * padded.height
    sizes = np.ptp(np.clip(boxes[is_a_line] / image.size, 0, 1), axis=1)
    return float(sizes.prod(axis=1).sum())


def _padded(image: Image.Image) -> Image.Image:
    least = max(LEAST_SIDE, max(image.size) // LONGEST_SHAPE)
    return image.crop((0, 0, max(image.width, least), max(image.height, least)))


def quarter_turns(image: Image.Image, lines: list[TextLine], script: str | None) -> int:
    """Return how many left turns make the picture's longest lines stand upright."""
    longest = sorted(lines, key=lambda line: -len(line.text))[:LINES_ASKED]
    crops = [
        image.crop((np.reshape(line.box, (2, 2)) * image.size).ravel().tolist()) for line in longest
    ]
    votes = [0] * 4
    for line, crop in zip(longest, crops, strict=True):
        if min(crop.size):
            turns = int(crop.height >= UPRIGHT * crop.width and len(line.text) > 2)
            pixels = np.asarray(crop.rotate(90 * turns, expand=True))[:, :, ::-1]
            (upright,) = _engine(script).cls_and_rotate([pixels])[0]
            votes[turns + 2 * (upright is not pixels)] += len(line.text)
    return votes.index(max(votes))


def _as_written(text: str, box: Box, pieces: list[tuple[str, Box]]) -> TextLine:
    """Build a line's words, since a recogniser reads left to right and may box each letter."""
    letters = iter(
        [(letter, place) for piece, place in pieces for letter in "".join(piece.split())]
    )
    words = []
    for word in re.findall(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+", text):
        if places := [place for _, place in islice(letters, len(word))]:
            words.append((word, around(places)))
    if not RIGHT_TO_LEFT.search(text):
        return TextLine(text, box, words)
    reordered = import_extra("bidi", "ocr").get_display  # it is its own inverse
    words = [(reordered(word, base_dir="R"), place) for word, place in reversed(words)]
    return TextLine(reordered(text, base_dir="R"), box, words)


def _turned_if_better(engine: Any, turn: Any, lines: list[Any]) -> tuple[list[Any], Any]:
    """Turn a line over only if it then reads better.

    RapidOCR takes some upright lines in capitals to stand on their head, and then loses them.
    """
    turned, angles = turn(lines)
    upright = list(lines)
    for at, (angle, _) in enumerate(angles.cls_res):
        if angle == "180" and not np.array_equal(lines[at], turned[at]):
            as_it_is, the_other_way = engine.recognize_txt([lines[at], turned[at]]).scores
            upright[at] = turned[at] if the_other_way > as_it_is else lines[at]
    return upright, angles


@cache
def _engine(script: str | None) -> Any:
    rapid = import_extra("rapidocr", "ocr")
    options: dict[str, Any] = {
        "Global.log_level": "critical",
        "Global.text_score": LEAST_CONFIDENCE,
    }
    if script in FETCHED_SCRIPTS:
        bundled = Path(str(rapid.__file__)).with_name("models")
        options |= {
            "Global.model_root_dir": str(cache_dir() / "recognisers"),
            "Det.model_path": str(next(bundled.glob("*_det_*.onnx"))),
            "Cls.model_path": str(next(bundled.glob("*_cls_*.onnx"))),
            "Rec.lang_type": rapid.LangRec(FETCHED_SCRIPTS[script]),
            "Rec.ocr_version": rapid.OCRVersion.PPOCRV5,
            "Rec.model_type": rapid.ModelType.MOBILE,
        }
    elif script:
        options["Rec.model_path"] = str(Path(script).expanduser())
    engine = rapid.RapidOCR(params=options)
    engine.cls_and_rotate = partial(_turned_if_better, engine, engine.cls_and_rotate)
    try:
        engine(Image.new("RGB", (48, 48)), use_det=False)  # it loads its models late
    except Exception as error:
        raise UserError(
            f"OCR cannot load the recogniser for {script or 'latin'} ({explain(error)[:150]}). "
            "Check the network, or set `ocr_script` to the .onnx file of a PaddleOCR recogniser."
        ) from None
    engine.use_det = True
    engine.text_rec.cfg.lang_type = rapid.LangRec.CH  # or it reorders Arabic lines, but no words
    return engine
